"""What an order does to a record, and how two records of one PR become one."""

from enqueue.ledger.edits import add_to_timeline, call_off_launch, change_last_run
from enqueue.ledger.events import Undone
from enqueue.ledger.orders import Order, OrderKind
from enqueue.ledger.records import HISTORY, MOST_CLAIMS, Queued, Record, Status
from enqueue.ledger.reports import follow_again, report
from enqueue.ledger.states import Idle, Reason
from enqueue.times import soon


def obey(record: Record, order: Order, now: float) -> None:
    record.ordered_at = record.ordered_at | {order.slot: order.at}
    match order.kind:
        case OrderKind.ENQUEUE:
            add_to_timeline(record, "enqueued", report(f"A {order.role} tick is due {soon(order.delay)}."), now)
            _activate(record, order, now)
        case OrderKind.RETRY:
            add_to_timeline(record, "retry", report("The claims and the run counts are cleared."), now)
            record.claims, record.taken_over_at, record.waiting_on, record.last_notified = [], None, "", ""
            record.runs = [run.model_copy(update={"counts": False}) for run in record.runs]
            _activate(record, order, now)
        case OrderKind.CANCEL:
            call_off_launch(record, now)
            said = report("Cancelled.", follow_again(order.target.key))
            record.status = Status(action=Idle.STOP, reason=Reason.CANCELLED, report=said)
            add_to_timeline(record, record.status.name, said, now)
        case OrderKind.TAKEOVER:
            add_to_timeline(record, "taken over", report("A person typed /fix."), now)
            record.taken_over_at = order.at
            change_last_run(record, to_resume=False, **({} if record.running else {"baseline": None}))


def note_undone(record: Record, event: Undone, now: float) -> None:
    for index, run in enumerate(record.runs):
        if run.id == event.run_id:
            undone = run.model_copy(update={"undone_by": event.commit})
            record.runs = [*record.runs[:index], undone, *record.runs[index + 1 :]]
            add_to_timeline(record, "undone", report(f"Run {run.number} is reverted by {event.commit[:7]}."), now)


def _activate(record: Record, order: Order, now: float) -> None:
    record.target, record.active_at = order.target, now
    if record.action == Idle.STOP:
        record.status = None


def has_claimed_launch(record: Record) -> bool:
    return bool(record.launch and not isinstance(record.launch.phase, Queued))


def absorb(record: Record, other: Record) -> None:
    """At most one of the two may have a launch that is past the queue."""
    older, newer = sorted([record.model_copy(), other], key=lambda each: each.active_at)
    at_work = older if has_claimed_launch(older) or not newer.launch else newer
    runs = sorted([*older.runs, *newer.runs], key=lambda run: (run is at_work.running, run.started_at))

    record.__pydantic_extra__ = (older.model_extra or {}) | (newer.model_extra or {})
    record.target, record.active_at, record.launch = newer.target, newer.active_at, at_work.launch
    record.pull = newer.pull or older.pull
    record.status = newer.status if older.action == Idle.STOP else newer.status or older.status
    if older.runs and newer.runs:
        runs = [run.model_copy(update={"number": number}) for number, run in enumerate(runs, start=1)]
    record.runs = runs[-HISTORY:]
    record.claims = list(dict.fromkeys([*older.claims, *newer.claims]))[-MOST_CLAIMS:]
    record.timeline = sorted([*older.timeline, *newer.timeline], key=lambda entry: entry.at)[-HISTORY:]
    record.jobs_made = older.jobs_made + newer.jobs_made
    record.ordered_at = dict(sorted([*older.ordered_at.items(), *newer.ordered_at.items()]))  # The later time wins.
    record.ticked_at = dict(sorted([*older.ticked_at.items(), *newer.ticked_at.items()]))
    record.taken_over_at = max(older.taken_over_at or 0, newer.taken_over_at or 0) or None
    seen = newer if newer.pull else older
    record.waiting_on, record.waiting_since, record.woken_by = seen.waiting_on, seen.waiting_since, seen.woken_by
    record.last_notified, record.notified_blockers = seen.last_notified, seen.notified_blockers
    record.changed_at = seen.changed_at
