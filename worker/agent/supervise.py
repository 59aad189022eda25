"""One agent, from its start until none of its processes is left."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from enqueue.records import Run
from enqueue.settings import Settings
from enqueue.times import span
from worker.agent import keeper
from worker.agent.account import Account
from worker.agent.command import command, environment, skill_of
from worker.agent.processes import end_processes
from worker.agent.transcript import Tail, transcript_of

LINGER = 10  # How long an agent may stay after its result.
LARGEST_TRANSCRIPT = 2**30
_GULP = 2**22  # How much to read between looks at the clock.


def run_agent(run: Run, pr: int, settings: Settings, called_off: Callable[[], str | None]) -> tuple[str, Account]:
    """The outcome by the agent's account, and that account. `called_off` gives an outcome to end it with."""
    transcript = transcript_of(run.id, settings.home)
    tail, account = Tail(transcript), Account(skill_of(run.action, settings))
    process, report = _start(command(run, pr, settings), run.folder, transcript, settings)
    try:
        ending, status = _watch(report, tail, account, settings, called_off)
    finally:
        # Claude Code still reports its cost after SIGINT, and a run with no cost counts as its whole budget.
        end_processes(transcript, signal.SIGINT if account.skill_missing else signal.SIGTERM)
        os.close(report)
        process.kill()
        process.wait()
    last_words = account.last_words
    for event in tail.events(final=True):
        account.add(event)
    if status is None:  # We ended it, and what it says to that explains nothing.
        account.last_words = last_words
    if status == keeper.COULD_NOT_START and account.cost is None and tail.position < 1000:
        account.cost = 0
    return ending or account.outcome(status), account


def recover(run: Run, settings: Settings) -> tuple[str, Account]:
    """The same, for a run whose worker died."""
    transcript, account = transcript_of(run.id, settings.home), Account(skill_of(run.action, settings))
    end_processes(transcript)
    for event in Tail(transcript).events(final=True):
        account.add(event)
    if not transcript.exists():
        account.cost = 0  # It never started.
    return account.outcome(None), account


def _start(words: list[str], folder: str, transcript: Path, settings: Settings) -> tuple[subprocess.Popen[bytes], int]:
    transcript.parent.mkdir(mode=0o700, exist_ok=True)
    report, to_report = os.pipe()
    with open(transcript, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output, open(to_report):
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, str(to_report), *words],
            cwd=folder,
            env=environment(transcript, folder, settings),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[to_report],
            start_new_session=True,
        )
    return process, report


def _watch(
    report: int, tail: Tail, account: Account, settings: Settings, called_off: Callable[[], str | None]
) -> tuple[str | None, int | None]:
    """Wait until the agent exits or must be ended. The monotonic clock stands still while a laptop sleeps."""
    started = active = time.monotonic()
    size, behind = 0, False
    finished_at: float | None = None
    while not select.select([report], [], [], 0 if behind else 0.2)[0]:
        position = tail.position
        for event in tail.events():
            account.add(event)
            if tail.position - position > _GULP:
                break
        behind = tail.position > position
        now, before, size = time.monotonic(), size, tail.path.stat().st_size
        active = now if size != before else active
        finished_at = (finished_at or now) if account.result else None
        if ending := called_off():
            return ending, None
        if account.skill_missing or (finished_at and now - finished_at > min(LINGER, settings.agent_idle_timeout / 2)):
            return None, None
        limits = [
            (size > LARGEST_TRANSCRIPT, "failed", "it printed over 1 GB"),
            (now - started > settings.agent_timeout, "timed-out", f"it ran for {span(settings.agent_timeout)}"),
            (now - active > settings.agent_idle_timeout, "timed-out", f"it was silent for {span(now - active)}"),
        ]
        for passed, ending, why in limits:
            if passed:
                account.last_words = f"(Ended, as {why}.) {account.last_words}"
                return ending, None
    status = os.read(report, 16)
    return None, int(status) if status else None
