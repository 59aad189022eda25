"""All the PRs, with the state of the service and of the day's budget."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from heapq import nsmallest

from redis import RedisError

from enqueue.ledger import outbox
from enqueue.ledger.records import Record
from enqueue.ledger.storage import UnreadableRecord
from enqueue.ledger.store import Ledger
from enqueue.ledger.transitions import apply
from enqueue.settings import Settings
from enqueue.targets import Target
from enqueue.times import DAY, span
from worker.pauses import load_pauses
from worker.spend import charges_by_day
from worker.view.health import STORE_IS_AWAY, health
from worker.view.row import Row, Tone
from worker.workspace.pool import all_workspaces

_TONES: dict[Tone, str] = {
    "trouble": "for you",
    "working": "with an agent",
    "ready": "ready",
    "waiting": "waiting",
    "over": "over",
}
_RANK = {tone: rank for rank, tone in enumerate(_TONES)}
SHOW_STOPPED_FOR = 3 * DAY
CHARTED_DAYS = 14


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
    repo: str = "",
    old: bool = True,
    most: int = sys.maxsize,
) -> View:
    """`old` keeps the PRs that stopped days ago. With the store away, the view holds only what is in the outbox."""

    def with_rows(view: View, stored: Iterable[Record]) -> View:
        now = time.time()
        records = _with_outbox(stored, settings, only)
        rows = (Row(record, now) for record in records if not repo or record.target.checkout.repo.is_called(repo))
        view.rows = nsmallest(most, _counted(rows, view, old), key=_most_urgent_first)
        view.pauses = list(load_pauses(settings.home).sentences(now).values())
        view.kept = [each for each in _kept_workspaces(settings) if not only or each.pr == only.key]
        return view

    try:
        view = View(health(ledger), settings.daily_budget_usd, ledger.spent_today(), ledger.usage_limit_until())
        view.spend_by_day = [(day, sum(runs.values())) for day, runs in charges_by_day(ledger, CHARTED_DAYS).items()]
        if only:
            return with_rows(view, filter(None, [ledger.find(only.key)]))
        return with_rows(view, ledger.records(ledger.all_keys(), view.unreadable))
    except RedisError:
        return with_rows(View(STORE_IS_AWAY, settings.daily_budget_usd), [])


def _counted(rows: Iterable[Row], view: View, old: bool) -> Iterator[Row]:
    """Those that are to be shown. They are counted as they pass, so that not all are in memory at once."""
    for row in rows:
        view.total += 1
        if old or row.record.pending or row.now - row.changed_at < SHOW_STOPPED_FOR:
            view.tones[row.standing[0]] += 1
            yield row


def _most_urgent_first(row: Row) -> tuple[int, float]:
    return _RANK[row.standing[0]], -row.changed_at


def _kept_workspaces(settings: Settings) -> Iterator[KeptWorkspace]:
    for workspace in all_workspaces(settings.home):
        state = workspace.state
        if state.holds:
            yield KeptWorkspace(str(workspace.path), state.key, state.holds)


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
