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
_READ_AT_ONCE = 2**22  # How many bytes to read before checking the limits again.
_FULL_DISK = 2**16  # The disk counts as full with fewer bytes free than this.

CalledOff = Callable[[], Outcome | None]  # Gives an outcome if the agent is to be ended with it.
Ending = tuple[Outcome, AgentReport]


def run_agent(run: Run, pr: int, settings: Settings, harness: Harness, called_off: CalledOff) -> Ending:
    transcript = transcript_of(run.id, settings.home)
    tail = Tail(transcript)
    report = AgentReport(skill_of(run.kind, settings))
    watcher = _Watcher(tail, report, settings, called_off)
    words = command(run, pr, settings, harness)
    environment = harness.environment | claude_variables(settings)
    with staying_awake(), kept_process(words, Path(run.folder), environment, transcript) as process:
        outcome = watcher.wait_for(process)

    # An agent that we end prints its cost, which we want, and complaints about being ended, which explain nothing.
    earlier_words = report.last_words
    earlier_outcome = report.outcome(None)
    for event in tail.events(final=True):
        report.add(event)
    if not process.exited_by_itself:
        report.last_words = earlier_words
        outcome = outcome or earlier_outcome

    # An agent can give that status too, but would have printed more than the keeper's one line.
    never_started = process.status == keeper.COULD_NOT_START and tail.position < 1000
    if never_started and report.cost is None:
        report.cost = 0
    outcome = outcome or report.outcome(process.status)
    if watcher.saw_a_full_disk and outcome in (Outcome.FAILED, Outcome.NO_PROGRESS):
        return Outcome.INTERRUPTED, report
    return outcome, report


def recover(run: Run, settings: Settings) -> Ending:
    """End what is left of a run whose worker died, and read its report from the transcript."""
    transcript = transcript_of(run.id, settings.home)
    report = AgentReport(skill_of(run.kind, settings))
    end_processes(transcript, Path(run.folder))
    for event in Tail(transcript).events(final=True):
        # Claude Code prints only JSON. Plain text is what its commands said when they were ended.
        if event.get("type") != "text" or not report.has_started:
            report.add(event)
    return report.outcome(None), report


class _Watcher:
    def __init__(self, tail: Tail, report: AgentReport, settings: Settings, called_off: CalledOff) -> None:
        self.tail = tail
        self.report = report
        self.settings = settings
        self.called_off = called_off
        self.saw_a_full_disk = False

    def wait_for(self, process: KeptProcess) -> Outcome | None:
        """Return when the agent exits or must be ended, with the outcome if it was called off or passed a limit."""
        started = last_output = time.monotonic()  # This clock stands still while a laptop sleeps.
        last_size = 0
        is_behind = False
        finished_at: float | None = None
        linger = min(LINGER, self.settings.agent_idle_timeout / 2)
        while True:
            has_exited = process.has_exited(patience=0 if is_behind else 0.2)
            self.saw_a_full_disk |= shutil.disk_usage(self.settings.home).free < _FULL_DISK
            if has_exited:
                return None
            is_behind = self._read_on()
            now = time.monotonic()
            size = self.tail.path.stat().st_size
            if size != last_size:
                last_size = size
                last_output = now
            finished_at = (finished_at or now) if self.report.result else None
            if self.report.skill_missing or (finished_at and now - finished_at > linger):
                return None
            if ending := self.called_off() or self._limit_passed(size, now - started, now - last_output):
                return ending

    def _read_on(self) -> bool:
        """Add the new events to the report. Returns whether there was anything to read."""
        position = self.tail.position
        for event in self.tail.events():
            self.report.add(event)
            if self.tail.position - position > _READ_AT_ONCE:
                break
        return self.tail.position > position

    def _limit_passed(self, size: int, running: float, silent: float) -> Outcome | None:
        if size > LARGEST_TRANSCRIPT:
            return self._end(Outcome.FAILED, "it printed over 1 GB")
        if running > self.settings.agent_timeout:
            return self._end(Outcome.TIMED_OUT, f"it ran for {span(self.settings.agent_timeout)}")
        if silent > self.settings.agent_idle_timeout:
            return self._end(Outcome.TIMED_OUT, f"it was silent for {span(silent)}")
        return None

    def _end(self, outcome: Outcome, why: str) -> Outcome:
        self.report.last_words = f"(Ended, as {why}.) {self.report.last_words}"
        return outcome
