"""One agent, from its start until none of its processes is left."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from enqueue.ledger.records import Run
from enqueue.ledger.states import Outcome
from enqueue.settings import Settings
from enqueue.times import span
from worker.agent import keeper
from worker.agent.awake import staying_awake
from worker.agent.built_in import Harness
from worker.agent.command import claude_variables, command, skill_of
from worker.agent.processes import KeptProcess, end_processes, kept_process
from worker.agent.report import AgentReport
from worker.agent.transcript import Tail, transcript_of

LINGER = 10  # How long an agent may stay after its result.
LARGEST_TRANSCRIPT = 2**30
_GULP = 2**22  # How much to read between looks at the clock.
_FULL_DISK = 2**16  # With fewer bytes free than this.

CalledOff = Callable[[], Outcome | None]  # Gives an outcome if the agent is to be ended with it.
Ending = tuple[Outcome, AgentReport]


def run_agent(run: Run, pr: int, settings: Settings, harness: Harness, called_off: CalledOff) -> Ending:
    transcript = transcript_of(run.id, settings.home)
    watcher = _Watcher(Tail(transcript), AgentReport(skill_of(run.kind, settings)), settings, called_off)
    words, environment = command(run, pr, settings, harness), harness.environment | claude_variables(settings)
    with staying_awake(), kept_process(words, Path(run.folder), environment, transcript) as process:
        ending = watcher.wait_for(process)
    report, status = watcher.report, process.status
    last_words, before_we_ended_it = report.last_words, report.outcome(None)
    for event in watcher.tail.events(final=True):
        report.add(event)
    if process.was_ended:  # What it says to that explains nothing, but it gives the cost.
        report.last_words, ending = last_words, ending or before_we_ended_it
    if status == keeper.COULD_NOT_START and report.cost is None and watcher.tail.position < 1000:
        report.cost = 0
    ending = ending or report.outcome(status)
    could_not_work = watcher.saw_a_full_disk and ending in (Outcome.FAILED, Outcome.NO_PROGRESS)
    return Outcome.INTERRUPTED if could_not_work else ending, report


def recover(run: Run, settings: Settings) -> Ending:
    """The same, for a run whose worker died."""
    transcript, report = transcript_of(run.id, settings.home), AgentReport(skill_of(run.kind, settings))
    end_processes(transcript, Path(run.folder))
    for event in Tail(transcript).events(final=True):
        # Claude Code prints only JSON. Plain text is what its commands said when they were ended.
        if event.get("type") != "text" or not report.has_started:
            report.add(event)
    return report.outcome(None), report


class _Watcher:
    def __init__(self, tail: Tail, report: AgentReport, settings: Settings, called_off: CalledOff) -> None:
        self.tail, self.report, self.settings, self.called_off = tail, report, settings, called_off
        self.saw_a_full_disk = False

    def wait_for(self, process: KeptProcess) -> Outcome | None:
        """Until the agent exits or must be ended. The monotonic clock stands still while a laptop sleeps."""
        started = active = time.monotonic()
        size, is_behind = 0, False
        finished_at: float | None = None
        linger = min(LINGER, self.settings.agent_idle_timeout / 2)
        while True:
            has_exited = process.has_exited(patience=0 if is_behind else 0.2)
            self.saw_a_full_disk |= shutil.disk_usage(self.settings.home).free < _FULL_DISK
            if has_exited:
                return None
            is_behind = self._read_on()
            now, size_before, size = time.monotonic(), size, self.tail.path.stat().st_size
            active = now if size != size_before else active
            finished_at = (finished_at or now) if self.report.result else None
            if self.report.skill_missing or (finished_at and now - finished_at > linger):
                return None
            if ending := self.called_off() or self._limit_passed(size, now - started, now - active):
                return ending

    def _read_on(self) -> bool:
        """Says whether there was anything to read."""
        position = self.tail.position
        for event in self.tail.events():
            self.report.add(event)
            if self.tail.position - position > _GULP:
                break
        return self.tail.position > position

    def _limit_passed(self, size: int, running: float, silent: float) -> Outcome | None:
        limits = [
            (size > LARGEST_TRANSCRIPT, Outcome.FAILED, "it printed over 1 GB"),
            (
                running > self.settings.agent_timeout,
                Outcome.TIMED_OUT,
                f"it ran for {span(self.settings.agent_timeout)}",
            ),
            (silent > self.settings.agent_idle_timeout, Outcome.TIMED_OUT, f"it was silent for {span(silent)}"),
        ]
        for passed, ending, why in limits:
            if passed:
                self.report.last_words = f"(Ended, as {why}.) {self.report.last_words}"
                return ending
        return None
