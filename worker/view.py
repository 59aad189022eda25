"""The one view of the ledger that the command line and the page both show."""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from heapq import nsmallest
from pathlib import Path
from typing import Any, Literal

from redis import RedisError

from enqueue import outbox
from enqueue.ledger import Ledger
from enqueue.records import Record, Target
from enqueue.settings import Settings
from enqueue.times import DAY, iso, soon, span
from worker.policy.outcome import APART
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
_WORKING = {"fix": "fixing", "review": "reviewing", "check": "checking"}
SHOW_STOPPED_FOR = 3 * DAY
OVERDUE_TICK = 60
# Only our own commands: what an agent or a remote said must not be offered for copying.
_COMMAND = re.compile(r"(?<=:) (?=(?:enqueue-monitor|pr-monitor) [\w -]+$)|(?<=^To take it over:) |(?<=^Transcript:) ")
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

    @property
    def standing(self) -> tuple[Tone, str]:
        record, last = self.record, self.record.runs[-1] if self.record.runs else None
        if run := record.running:
            return "working", f"{_WORKING[run.action]} {span(self.now - run.started_at)}"
        if record.launch:
            return "working", record.launch.activity or f"{record.launch.action} queued"
        if last and self._is_about_last_run:
            needs_retry = last.outcome != "done" and last.claim in record.claims
            return "trouble" if needs_retry else "waiting", f"{last.action} {last.outcome}"
        if not record.action:
            return "waiting", "scheduled" if record.ticks else "taken over"
        if record.reason in ("ready", "closed", "cancelled"):
            return "ready" if record.reason == "ready" else "over", record.reason
        return "waiting" if record.action == "wait" else "trouble", f"{record.action} {record.reason}"

    @property
    def _is_about_last_run(self) -> bool:
        record, last = self.record, self.record.runs[-1]
        failed_last = last.outcome != "done" and [last.claim] == record.claims[-1:]
        return record.action in _WORKING or (record.reason == "already-tried" and failed_last)

    @property
    def message(self) -> str:
        record = self.record
        about_run = record.runs and not record.launch and self._is_about_last_run
        message = record.runs[-1].message if about_run else record.message or ""
        # A row leaves a run's long paths to the PR's timeline.
        return APART.join(part for part in message.split(APART) if not part.startswith(("Transcript:", "To take it")))

    @property
    def next_tick_at(self) -> float | None:
        return min((tick.due for tick in self.record.ticks.values()), default=None)

    @property
    def next_tick(self) -> str:
        if self.next_tick_at is None:
            return ""
        wait = self.next_tick_at - self.now
        return soon(wait) if wait > -OVERDUE_TICK else f"{span(-wait)} late"

    @property
    def changed_at(self) -> float:
        return self.record.events[-1].at if self.record.events else 0

    @property
    def stages(self) -> list[Stage]:
        steps, stages = list(self.record.steps), []
        for run in self.record.runs:
            ended = run.ended_at or self.now
            alike = [step for step in steps if (step.name == "fix") == (run.action == "fix") and step.name != "ship"]
            step = min(alike, key=lambda step: abs(step.at - ended), default=None) if run.outcome == "done" else None
            if step:
                steps.remove(step)
            tone: Tone = "working" if not run.outcome else "ready" if run.outcome == "done" else "trouble"
            result = step.verdict if step else run.outcome or "running"
            stages.append(
                Stage(
                    run.action, step.at if step else run.started_at, tone, result, run.cost_usd, ended - run.started_at
                )
            )
        stages += [Stage(step.name, step.at, "ready", step.verdict) for step in steps]
        return sorted(stages, key=lambda stage: stage.at)

    def as_json(self) -> dict[str, Any]:
        record = self.record
        return {
            "repo": record.target.checkout.repo.slug,
            "host": record.target.checkout.repo.host,
            "pr": record.target.pr,
            "title": record.title or None,
            "action": record.action,
            "reason": record.reason,
            "message": record.message,
            "activity": (record.launch and record.launch.activity) or None,
            "round": record.round,
            "next_tick_at": self.next_tick_at and iso(self.next_tick_at),
            "runs": [
                {
                    "action": run.action,
                    "outcome": run.outcome,
                    "started_at": iso(run.started_at),
                    "cost_usd": run.cost_usd,
                    "message": run.message if run.outcome else None,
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
    paused_until: float = 0
    rows: list[Row] = field(default_factory=list)  # What needs a person comes first.
    total: int = 0  # With those that `rows` leaves out.
    tones: Counter[Tone] = field(default_factory=Counter)
    kept: list[KeptWorkspace] = field(default_factory=list)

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
    def spend(self) -> list[str]:
        facts = []
        if self.spent is not None:
            facts.append(f"${self.spent:.2f}{f' of ${self.budget:g}' if self.budget else ''} spent or held today")
        if self.paused_until:
            facts.append(f"usage limit resets in {span(self.paused_until - time.time())}")
        return facts


def load_view(
    ledger: Ledger, settings: Settings, only: Target | None = None, old: bool = True, most: int = sys.maxsize
) -> View:
    """`old` keeps the PRs that stopped days ago. With the store away, the view holds only what is in the outbox."""

    def fill(view: View, stored: Iterable[Record]) -> View:
        now, records = time.time(), _with_outbox(stored, settings.home)
        rows = (Row(record, now) for record in records if not only or record.target.key == only.key)
        view.rows = nsmallest(most, view.count(rows, old), key=lambda row: (_RANK[row.standing[0]], -row.changed_at))
        states = ((workspace.path, workspace.state) for workspace in all_workspaces(settings.home))
        kept = (KeptWorkspace(str(path), state.key, state.holds) for path, state in states if state.holds)
        view.kept = [each for each in kept if not only or each.pr == only.key]
        return view

    try:
        view = View(health(ledger), settings.daily_budget_usd, ledger.spent_today(), ledger.paused_until())
        return fill(view, ledger.records([only.key]) if only else ledger.all_records())
    except RedisError:
        return fill(View(_STORE_AWAY, settings.daily_budget_usd), [])


def _with_outbox(stored: Iterable[Record], home: Path) -> Iterator[Record]:
    """The records as they will be once the outbox is delivered."""
    orders = [order for order in outbox.waiting(home).values() if order]
    touched = {order.target.key: Record(target=order.target) for order in orders}
    for record in stored:
        if touched and record.target.key in touched:
            touched[record.target.key] = record
        else:
            yield record
    for order in orders:
        if not order.is_outdated(touched[order.target.key]):
            order.apply(touched[order.target.key])
    yield from touched.values()


def health(ledger: Ledger) -> str | None:
    try:
        if not ledger.pulse("ticks"):
            return "The service is down. Start it with: pr-monitor up"
        if not ledger.pulse("runs"):
            return "The service's run workers are down. See its log, or restart it."
        if late := len(ledger.owed("ticks", time.time() - OVERDUE_TICK)):
            return f"{late} tick(s) are over a minute late. See the service's log, or restart it."
    except RedisError:
        return _STORE_AWAY
    return None


def message_lines(message: str) -> list[tuple[str, str]]:
    """A message's parts, each as its words and the command that ends it, which must not be broken up."""
    parts = (_COMMAND.split(part, maxsplit=1) for part in message.split(APART) if part)
    return [(words, "".join(command)) for words, *command in parts]
