"""The state machine. `apply` is the only code that changes a record, and it reads no clock and does no I/O."""

import hashlib
import math

from enqueue.ledger import events, on_decisions, on_orders, on_runs
from enqueue.ledger.events import Event, JobEvent
from enqueue.ledger.orders import Order
from enqueue.ledger.records import Launch, Pending, Queued, Record
from enqueue.ledger.schedule import next_tick, restarted
from enqueue.ledger.states import Role
from enqueue.settings import Settings


class Superseded(Exception):
    """The record no longer names this job."""


def apply(record: Record, event: Event, settings: Settings, now: float) -> Record:
    """The record as it is after the event. The one that is passed in stays as it was."""
    after = record.model_copy()  # A shallow copy: the handlers replace its fields, and never change one in place.
    if isinstance(event, JobEvent):
        _handle_job_event(after, event, settings, now)
    else:
        _handle(after, event, now)
    ticks = {role: next_tick(role, record, after, event, settings, now) for role in Role}
    after.ticks = {role: _with_job(tick, after, now) for role, tick in ticks.items() if tick}
    after.launch = after.launch and _with_job(after.launch, after, now)
    return after


def _handle(record: Record, event: Event, now: float) -> None:
    match event:
        case Order():
            on_orders.obey(record, event, now)
        case events.PullChanged():
            on_decisions.note_change(record, event)
        case events.Undone():
            on_orders.note_undone(record, event, now)
        case events.Duplicate():
            on_orders.absorb(record, event.other)
        case events.ClockSetBack():
            record.launch = record.launch and restarted(record.launch, now)
            record.active_at, record.waiting_since = min(record.active_at, now), min(record.waiting_since, now)
            record.changed_at = min(record.changed_at, now)
            record.ordered_at = {slot: at for slot, at in record.ordered_at.items() if at <= now}


def _handle_job_event(record: Record, event: JobEvent, settings: Settings, now: float) -> None:
    if not (work := record.work(event.job_id)):
        raise Superseded
    launch = work if isinstance(work, Launch) else None
    match event:
        case events.Decided() if not (launch and record.running):  # Only the judging may end a run.
            on_decisions.enter(record, work, event, settings, now)
        case events.JobFailed() if launch and not isinstance(launch.phase, Queued):
            on_runs.retry_or_abandon(record, launch, event, settings, now)
        case events.JobFailed():
            on_decisions.enter(record, work, on_decisions.as_decided(event), settings, now)
        case events.JobLost() | events.StillHeld() if not launch:
            pass  # These only move a tick, which is for `next_tick` to do.
        case _ if launch:
            on_runs.advance(record, launch, event, settings, now)
        case _:
            raise Superseded


def _with_job[Work: Pending](work: Work, record: Record, now: float) -> Work:
    """Give new work its job id. RQ keeps whole seconds and rounds down, so round up: nothing may fire early."""
    if work.id:
        return work
    record.jobs_made += 1
    job_id = hashlib.sha256(f"{record.key} {record.jobs_made} {now}".encode()).hexdigest()[:24]
    due = math.ceil(work.due) if work.due > now else now
    return work.model_copy(update={"id": job_id, "due": due, "scheduled_at": now})
