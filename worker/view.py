"""The one view of the ledger that the command line and the page both show."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from heapq import nsmallest
from typing import Any, Literal

from redis import RedisError

from enqueue.ledger import outbox, words
from enqueue.ledger.records import Merging, Queued, Record, Run, Step
from enqueue.ledger.reports import RemedyKind, Report
from enqueue.ledger.states import AWAITS_MERGE, Blocker, Idle, Outcome, Reason, TaskKind
from enqueue.ledger.storage import UnreadableRecord
from enqueue.ledger.store import Ledger
from enqueue.ledger.transitions import apply
from enqueue.settings import Settings
from enqueue.targets import Target
from enqueue.times import DAY, iso, soon, span
from worker.pauses import load_pauses
from worker.policy.tasks import TASKS
from worker.spend import charges_by_day
from worker.workspace.pool import all_workspaces

Tone = Literal["trouble", "working", "ready", "waiting", "over"]
_TONES: dict[Tone, str] = {
    "trouble": "for you",
    "working": "with an agent",
    "ready": "ready",
    "waiting": "waiting",
    "over": "over",
}
_RANK = {tone: rank for rank, tone in enumerate(_TONES)}
SHOW_STOPPED_FOR = 3 * DAY
OVERDUE_TICK = 60
CHARTED_DAYS = 14
_LONG_REMEDIES = (RemedyKind.TRANSCRIPT, RemedyKind.TAKE_OVER)
_STORE_AWAY = "The service is down, so only the outbox can be shown. Start it with: pr-monitor up"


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
    def stages(self) -> list[Stage]:
        steps, stages = list(self.steps), []
        for run in self.record.runs:
            ended = run.ended_at or self.now
            alike = [
                step for step in steps if (step.name == "fix") == (run.kind == TaskKind.FIX) and step.name != "ship"
            ]
            has_a_block = run.outcome == Outcome.DONE and run.kind != TaskKind.REPAIR
            step = min(alike, key=lambda step: abs(step.at - ended), default=None) if has_a_block else None
            if step:
                steps.remove(step)
            tone: Tone = "working" if not run.outcome else "ready" if run.outcome == Outcome.DONE else "trouble"
            result = step.verdict if step else run.outcome or "running"
            stages.append(
                Stage(run.kind, step.at if step else run.started_at, tone, result, run.cost_usd, ended - run.started_at)
            )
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


@dataclass(frozen=True)
class KeptWorkspace:
    """One that is neither reused nor deleted, because of what it holds."""

    path: str
    pr: str
    holds: str

    def __str__(self) -> str:
        return f"{self.path} is kept, since it has {self.holds} from {self.pr}. Push or delete that work."


@dataclass
class View:
    fault: str | None  # Why the service is not doing its job, if it is not.
    budget: float
    spent: float | None = None
    limited_until: float = 0
    pauses: list[str] = field(default_factory=list)
    spend_by_day: list[tuple[date, float]] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)  # What needs a person comes first.
    total: int = 0  # With those that `rows` leaves out.
    tones: Counter[Tone] = field(default_factory=Counter)
    kept: list[KeptWorkspace] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # The keys of records.

    def count(self, rows: Iterable[Row], old: bool) -> Iterator[Row]:
        for row in rows:
            self.total += 1
            if old or row.record.pending or row.now - row.changed_at < SHOW_STOPPED_FOR:
                self.tones[row.standing[0]] += 1
                yield row

    @property
    def counts(self) -> list[str]:
        return [f"{self.tones[tone]} {name}" for tone, name in _TONES.items() if self.tones[tone]]

    @property
    def notes(self) -> list[str]:
        """What needs a person, and belongs to no row."""
        return [*map(str, self.kept), *(f"Left alone: {UnreadableRecord(key)}" for key in self.unreadable)]

    @property
    def spend(self) -> list[str]:
        facts = []
        if self.spent is not None:
            facts.append(f"${self.spent:.2f}{f' of ${self.budget:g}' if self.budget else ''} spent or held today")
        if self.limited_until:
            facts.append(f"usage limit resets in {span(self.limited_until - time.time())}")
        return facts


def load_view(
    ledger: Ledger,
    settings: Settings,
    only: Target | None = None,
    old: bool = True,
    most: int = sys.maxsize,
    repo: str = "",
) -> View:
    """`old` keeps the PRs that stopped days ago. With the store away, the view holds only what is in the outbox."""

    def fill(view: View, stored: Iterable[Record]) -> View:
        now = time.time()
        records = _with_outbox(stored, settings, only)
        rows = (Row(record, now) for record in records if not repo or record.target.checkout.repo.is_called(repo))
        view.pauses = list(load_pauses(settings.home).sentences(now).values())
        view.rows = nsmallest(most, view.count(rows, old), key=lambda row: (_RANK[row.standing[0]], -row.changed_at))
        states = ((workspace.path, workspace.state) for workspace in all_workspaces(settings.home))
        kept = (KeptWorkspace(str(path), state.key, state.holds) for path, state in states if state.holds)
        view.kept = [each for each in kept if not only or each.pr == only.key]
        return view

    try:
        view = View(health(ledger), settings.daily_budget_usd, ledger.spent_today(), ledger.usage_limit_until())
        view.spend_by_day = [(day, sum(runs.values())) for day, runs in charges_by_day(ledger, CHARTED_DAYS).items()]
        return fill(
            view, filter(None, [ledger.find(only.key)]) if only else ledger.records(ledger.all_keys(), view.unreadable)
        )
    except RedisError:
        return fill(View(_STORE_AWAY, settings.daily_budget_usd), [])


def _with_outbox(stored: Iterable[Record], settings: Settings, only: Target | None) -> Iterator[Record]:
    """The records as they will be once the outbox is delivered."""
    orders = [order for order in outbox.waiting(settings.home).values() if order]
    orders = [order for order in orders if not only or order.target.key == only.key]
    touched = {order.target.key: Record(key=order.target.key, target=order.target) for order in orders}
    for record in stored:
        if touched and record.target.key in touched:
            touched[record.target.key] = record
        else:
            yield record
    for order in orders:
        key, now = order.target.key, time.time()
        if not order.is_outdated(touched[key], now):
            touched[key] = apply(touched[key], order, settings, now)
    yield from touched.values()


def health(ledger: Ledger) -> str | None:
    try:
        if not ledger.pulse("ticks"):
            return "The service is down. Start it with: pr-monitor up"
        if not ledger.pulse("runs"):
            return "The service's run workers are down. See its log, or restart it."
        late = ledger.due("ticks", time.time() - OVERDUE_TICK)
        if any(ledger.records(late.values())):  # The tick of a record that cannot be read is no fault of the service.
            return f"{len(late)} tick(s) are over a minute late. See the service's log, or restart it."
    except RedisError:
        return _STORE_AWAY
    return None
