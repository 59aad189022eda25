"""One PR as a person sees it: its state in plain words, what to do about it, and its history."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Literal

from enqueue.ledger import words
from enqueue.ledger.records import Entry, Merging, Queued, Record, Run, Step
from enqueue.ledger.reports import RemedyKind, Report
from enqueue.ledger.states import AWAITS_MERGE, Blocker, Idle, Outcome, Reason, TaskKind
from enqueue.times import iso, soon, span
from worker.policy.tasks import TASKS
from worker.view.health import OVERDUE_TICK

Tone = Literal["trouble", "working", "ready", "waiting", "over"]
_LONG_REMEDIES = (RemedyKind.TRANSCRIPT, RemedyKind.TAKE_OVER)


@dataclass(frozen=True)
class Stage:
    """One stop on a PR's way: a block, a run, or a run and the block that it posted."""

    name: str
    at: float
    tone: Tone
    result: str
    cost: float | None = None
    took: float | None = None


@dataclass(frozen=True)
class Row:
    record: Record
    now: float

    @cached_property
    def standing(self) -> tuple[Tone, str]:
        """The PR's state in plain words, and what it asks of a person."""
        record, launch = self.record, self.record.launch
        if run := record.running:
            return "working", f"{TASKS[run.kind].doing.capitalize()} {span(self.now - run.started_at)}"
        if launch:
            doing = self.activity or f"{launch.task.kind} queued"
            return "working", doing[0].upper() + doing[1:]
        if (run := self._run_in_question) and run.outcome:
            needs_retry = run.outcome != Outcome.DONE and not run.to_resume and run.claim in record.claims
            return "trouble" if needs_retry else "waiting", words.of_run(run.kind, run.outcome)
        if not (status := record.status):
            return "waiting", "Scheduled" if record.acting_ticks else "Taken over"
        if status.reason in AWAITS_MERGE and self.blockers:
            is_for_a_person = self.blockers != [Blocker.CI_PENDING] or record.notified_blockers
            first = min(self.blockers, key=lambda blocker: blocker == Blocker.CI_PENDING)
            more = f" +{len(self.blockers) - 1}" if self.blockers[1:] else ""
            return "trouble" if is_for_a_person else "waiting", words.BLOCKERS[first] + more
        if status.reason == Reason.CLOSED and record.pull and record.pull.is_merged:
            return "over", "Merged"
        if status.reason in (Reason.READY, Reason.CLOSED, Reason.CANCELLED):
            return "ready" if status.reason == Reason.READY else "over", words.REASONS[status.reason]
        return "waiting" if status.action == Idle.WAIT else "trouble", words.REASONS[status.reason]

    @property
    def path(self) -> str:
        """Of its page."""
        return self.record.target.page

    @property
    def cost(self) -> float:
        return sum(run.cost_usd or 0 for run in self.record.runs)

    @property
    def held(self) -> float:
        """What today's runs that have reported no cost take from the day's budget."""
        unreported = (run for run in self.record.runs if run.cost_usd is None)
        today = date.fromtimestamp(self.now)
        return sum(run.budget_usd for run in unreported if date.fromtimestamp(run.started_at) == today)

    @property
    def activity(self) -> str | None:
        """What a launch is doing before it has an agent, or in place of one."""
        phase = self.record.launch.phase if self.record.launch else None
        if isinstance(phase, Merging):
            return TASKS[TaskKind.MERGE].doing
        return phase.activity or None if isinstance(phase, Queued) else None

    @property
    def _run_in_question(self) -> Run | None:
        """The last run, if the PR's state is about that."""
        record, run = self.record, self.record.last_run
        if not run or record.launch:
            return None
        failed_last = run.outcome != Outcome.DONE and [run.claim] == record.claims[-1:]
        return run if record.action == run.kind or (record.reason == Reason.ALREADY_TRIED and failed_last) else None

    @property
    def title(self) -> str:
        return self.record.pull.title if self.record.pull else ""

    @property
    def url(self) -> str:
        return self.record.pull.url if self.record.pull else ""

    @property
    def round(self) -> int | None:
        return self.record.pull.round if self.record.pull else None

    @property
    def blockers(self) -> list[Blocker]:
        return self.record.pull.blockers if self.record.pull else []

    @property
    def steps(self) -> list[Step]:
        return self.record.pull.steps if self.record.pull else []

    @property
    def report(self) -> Report:
        """A row leaves a run's long paths to the PR's timeline."""
        source = self._run_in_question or self.record.status
        if not source:
            return Report(text="")
        short = [remedy for remedy in source.report.remedies if remedy.kind not in _LONG_REMEDIES]
        return source.report.model_copy(update={"remedies": short})

    @property
    def next_tick_at(self) -> float | None:
        return min((tick.due for tick in self.record.acting_ticks), default=None)

    @property
    def next_tick(self) -> str:
        if self.next_tick_at is None:
            return ""
        wait = self.next_tick_at - self.now
        return soon(wait) if wait > -OVERDUE_TICK else f"{span(-wait)} late"

    @property
    def changed_at(self) -> float:
        return self.record.timeline[-1].at if self.record.timeline else 0

    @property
    def timeline(self) -> list[Entry]:
        """What pr-monitor did, with what was posted on the forge."""
        posts = []
        for step in self.steps:
            verdict = f": {step.verdict.replace('-', ' ')}" if step.name in ("review", "check") else ""
            posts.append(Entry(at=step.at, what=f"{step.name} posted{verdict}", report=Report(text="")))
        return sorted([*self.record.timeline, *posts], key=lambda entry: entry.at)

    @property
    def stages(self) -> list[Stage]:
        """A run and the block that it posted make one stage."""
        steps, stages = list(self.steps), []
        for run in self.record.runs:
            step = _step_posted_by(run, steps)
            if step:
                steps.remove(step)
            stages.append(_stage_of(run, step, self.now))
        stages += [Stage(step.name, step.at, "ready", step.verdict) for step in steps]
        return sorted(stages, key=lambda stage: stage.at)

    def as_json(self) -> dict[str, Any]:
        record = self.record
        return {
            "repo": record.target.checkout.repo.slug,
            "host": record.target.checkout.repo.host,
            "pr": record.target.pr,
            "title": self.title or None,
            "action": record.action,
            "reason": record.reason,
            "message": record.message,
            "blockers": self.blockers,
            "activity": self.activity,
            "round": self.round,
            "next_tick_at": self.next_tick_at and iso(self.next_tick_at),
            "runs": [
                {
                    "number": run.number,
                    "action": run.kind,
                    "outcome": run.outcome,
                    "started_at": iso(run.started_at),
                    "cost_usd": run.cost_usd,
                    "message": str(run.report) if run.outcome else None,
                    "commits": [commit.sha for commit in run.commits],
                }
                for run in record.runs
            ],
        }


def _step_posted_by(run: Run, steps: list[Step]) -> Step | None:
    """The block of the run's kind that is nearest to its end."""
    if run.outcome != Outcome.DONE or run.kind == TaskKind.REPAIR:
        return None
    names = ["fix"] if run.kind == TaskKind.FIX else ["review", "check"]
    ended_at = run.ended_at or run.started_at
    return min((step for step in steps if step.name in names), key=lambda step: abs(step.at - ended_at), default=None)


def _stage_of(run: Run, step: Step | None, now: float) -> Stage:
    took = (run.ended_at or now) - run.started_at
    if step:
        return Stage(run.kind, step.at, "ready", step.verdict, run.cost_usd, took)
    if not run.outcome:
        return Stage(run.kind, run.started_at, "working", "running", run.cost_usd, took)
    tone: Tone = "ready" if run.outcome == Outcome.DONE else "trouble"
    return Stage(run.kind, run.started_at, tone, run.outcome, run.cost_usd, took)
