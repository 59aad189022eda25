"""One agent, from its start until none of its processes is left."""

import signal
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from enqueue.records import Run
from enqueue.settings import Settings
from enqueue.times import span
from worker.agent import keeper
from worker.agent.account import Account
from worker.agent.command import claude_variables, command, skill_of
from worker.agent.processes import KeptProcess, end_processes, kept_process
from worker.agent.transcript import Tail, transcript_of

LINGER = 10  # How long an agent may stay after its result.
LARGEST_TRANSCRIPT = 2**30
_GULP = 2**22  # How much to read between looks at the clock.


def run_agent(
    run: Run, pr: int, settings: Settings, environment: Mapping[str, str], called_off: Callable[[], str | None]
) -> tuple[str, Account]:
    """The outcome by the agent's account, and that account. `called_off` gives an outcome to end it with."""
    transcript = transcript_of(run.id, settings.home)
    tail, account = Tail(transcript), Account(skill_of(run.action, settings))
    words, environment = command(run, pr, settings), {**environment, **claude_variables(settings)}
    with kept_process(words, Path(run.folder), environment, transcript) as process:
        ending, status = _watch(process, tail, account, settings, called_off)
        # Claude Code still reports its cost after SIGINT, and a run with no cost counts as its whole budget.
        process.first_signal = signal.SIGINT if account.skill_missing else signal.SIGTERM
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


def _watch(
    process: KeptProcess, tail: Tail, account: Account, settings: Settings, called_off: Callable[[], str | None]
) -> tuple[str | None, int | None]:
    """Wait until the agent exits or must be ended. The monotonic clock stands still while a laptop sleeps."""
    started = active = time.monotonic()
    size, behind = 0, False
    finished_at: float | None = None
    while not process.has_exited(patience=0 if behind else 0.2):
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
    return None, process.exit_status()
