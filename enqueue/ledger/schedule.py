"""When a PR's next tick is due. `next_tick` is the only code that says."""

import math

from enqueue.ledger import events
from enqueue.ledger.events import Decided, Event
from enqueue.ledger.on_decisions import as_decided, backs_off, effective, is_forgotten, looks_again, wakes
from enqueue.ledger.orders import Order, OrderKind
from enqueue.ledger.records import Judging, Launch, Pending, Queued, Recheck, Record, Tick, Trigger
from enqueue.ledger.states import LOCAL_WORK, Idle, Outcome, Reason, Role
from enqueue.settings import Settings

FIRST_BACKOFF = 5
LOOK_AGAIN_AFTER = 10
RECHECK_EVERY = 30
_LAST_STOPS = {Reason.CLOSED, Reason.CANCELLED, Reason.NOT_FOUND}  # After any other, the row is kept true.


def next_tick(role: Role, before: Record, after: Record, event: Event, settings: Settings, now: float) -> Tick | None:
    """`after` has had the event applied, in all but its ticks. A tick without an id needs a new job."""
    tick, earlier = _after_event(role, before, after, event, settings, now), before.ticks.get(role)
    has_stopped = after.action == Idle.STOP or (earlier and earlier.only_observes)
    if not tick or tick.trigger == Trigger.ORDER or not has_stopped:
        return tick
    is_over = not after.pull or after.reason in _LAST_STOPS or is_forgotten(after, now)
    if is_over or not (tick.follows or tick.looks or tick.trigger == Trigger.CHANGE):
        return None
    return tick.model_copy(update={"only_observes": not settings.acts_after_a_stop})


def _after_event(
    role: Role, before: Record, after: Record, event: Event, settings: Settings, now: float
) -> Tick | None:
    tick = before.ticks.get(role)
    match event:
        case Order(kind=OrderKind.CANCEL):
            return None
        case Order(kind=OrderKind.ENQUEUE | OrderKind.RETRY) if event.role == role:
            due = min(event.at, now) + event.delay
            return Tick(target=event.target, role=role, once=event.once, trigger=Trigger.ORDER, due=due)
        case events.PullChanged() if wakes(before, event) == role:
            target = (tick or before.pending[-1]).target
            return Tick(target=target, role=role, once=tick.once if tick else True, trigger=Trigger.CHANGE, due=now)
        case events.ClockSetBack():
            return tick and restarted(tick, now)
        case events.Resumed() if tick and tick.waits_for_a_pause:
            return _moved(tick, now)
        case events.Duplicate(other):
            candidates = filter(None, [tick, other.ticks.get(role)])
            return max(candidates, key=lambda each: (each.trigger == Trigger.ORDER, each.scheduled_at), default=None)
        case events.JobLost() if tick and tick.id == event.job_id:
            return _moved(tick, tick.due)
        case events.StillHeld() if tick and tick.id == event.job_id:
            return _moved(tick, now + RECHECK_EVERY)
        case events.JobEvent() if work := before.work(event.job_id):
            return _after_job(role, work, before, after, event, settings, now)
    return tick


def backoff(retries: int, settings: Settings) -> float:
    return min(FIRST_BACKOFF * 2.0 ** min(retries, 20), settings.follow_every)


def restarted[Work: Pending](work: Work, now: float) -> Work:
    """Work that was scheduled in what is now the future starts its wait again."""
    return _moved(work, now + work.due - work.scheduled_at) if work.scheduled_at > now else work


def _after_job(
    role: Role, work: Tick | Launch, before: Record, after: Record, event: Event, settings: Settings, now: float
) -> Tick | None:
    tick = before.ticks.get(role)
    if tick is work:
        tick = None  # It has been served.
    if tick and tick.trigger == Trigger.ORDER:  # The newest enqueue keeps its time.
        return tick
    if isinstance(event, events.JobFailed) and (isinstance(work, Tick) or isinstance(work.phase, Queued)):
        event = as_decided(event)
    if isinstance(event, Decided):
        is_cancelled = isinstance(work, Launch) and work.cancelled
        if work.role != role or is_cancelled or (tick and tick.trigger != Trigger.ROUTINE):
            return tick
        if tick:  # The PR is followed, even if this launch was ordered with --once.
            work = work.model_copy(update={"once": False})
        return _after_decision(work, event, before, after, settings, now)
    if isinstance(event, events.Judged) and isinstance(work, Launch) and not after.launch:
        return _after_run(role, tick, work, after, settings, now)
    return tick


def _after_decision(
    work: Tick | Launch, event: Decided, before: Record, after: Record, settings: Settings, now: float
) -> Tick | None:
    decision = effective(before, work, event)

    def tick(trigger: Trigger, due: float) -> Tick:
        return Tick(target=work.target, role=work.role, once=work.once, trigger=trigger, due=due)

    if looks_again(work, decision):
        again = tick(Trigger.ROUTINE if work.follows else Trigger.RETRY, now + LOOK_AGAIN_AFTER)
        return again.model_copy(update={"looks": work.looks + 1 if isinstance(work, Tick) else 1})
    if decision.reason == Reason.PAUSED:  # The routine goes on, so that the PR's row stays true.
        due = min(now + settings.follow_every, decision.retry_at)
        routine = tick(Trigger.ROUTINE if work.follows else Trigger.RETRY, due)
        return routine.model_copy(update={"retries": work.retries.one_more(Reason.PAUSED)})
    if backs_off(after, work, decision):
        due = max(now + backoff(work.retries.made_for(decision.reason), settings), decision.retry_at)
        return tick(Trigger.RETRY, due).model_copy(update={"retries": work.retries.one_more(decision.reason)})
    if not work.follows:
        return None
    if decision.reason in LOCAL_WORK and event.pull and event.pull.branch:
        recheck = Recheck(branch=event.pull.branch, until=now + settings.follow_every)
        soon = tick(Trigger.ROUTINE, now + min(RECHECK_EVERY, settings.follow_every))
        return soon.model_copy(update={"recheck": recheck})
    return tick(Trigger.ROUTINE, min(now + settings.follow_every, decision.retry_at or math.inf))


def _after_run(
    role: Role, tick: Tick | None, launch: Launch, after: Record, settings: Settings, now: float
) -> Tick | None:
    run = after.runs[-1]
    if run.to_resume and role == launch.role and isinstance(launch.phase, Judging):
        if run.outcome == Outcome.INTERRUPTED:
            due = now + min(FIRST_BACKOFF, settings.forge_lag)  # Time for a block that it had just posted to show.
        elif launch.phase.resets_at > now:
            due = launch.phase.resets_at
        else:
            due = now + _wait_after_a_refusal(after, settings)
        once = tick.once if tick else launch.once
        return Tick(target=(tick or launch).target, role=role, once=once, trigger=Trigger.RUN_ENDED, due=due)
    if not tick or role != Role.FIX:
        return tick
    due = now if run.outcome == Outcome.DONE and settings.auto_review else now + settings.delay
    return Tick(target=tick.target, role=role, once=tick.once, trigger=Trigger.RUN_ENDED, due=due)


def _wait_after_a_refusal(record: Record, settings: Settings) -> float:
    """It grows, or a provider's outage of a few minutes would use up all of a run's attempts."""
    attempts = record.runs[-record.runs[-1].attempt :]
    earlier_refusals = sum(run.outcome == Outcome.DEFERRED for run in attempts[:-1])
    return max(settings.delay, settings.follow_every * earlier_refusals**2)


def _moved[Work: Pending](work: Work, due: float) -> Work:
    return work.model_copy(update={"id": "", "due": due})
