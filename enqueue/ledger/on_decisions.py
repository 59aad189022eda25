"""What a decision does to a record: its status, its notification, and the launch that it asks for."""

from dataclasses import replace

from enqueue.ledger.edits import add_to_timeline, call_off_launch, change_last_run, note_pull
from enqueue.ledger.events import Decided, Decision, JobFailed, Posted, PullChanged, busy, holds_during_a_launch
from enqueue.ledger.notices import set_merge_status, set_status
from enqueue.ledger.records import Launch, Merging, Record, Task, Tick, Trigger
from enqueue.ledger.reports import RemedyKind, follow_again, report
from enqueue.ledger.states import AWAITS_MERGE, LOCAL_WORK, TEMPORARY, Idle, Outcome, Reason, Role
from enqueue.settings import Settings
from enqueue.times import DAY, span

MOST_LOOKS = 5
FORGET_AFTER = 30 * DAY  # Without a change.
FEWEST_RETRIES = 10  # Before giving up. A laptop that wakes after days has no network at first.
# What a wait becomes once it has been retried so many times.
ESCALATION = {
    Reason.INTERNAL_ERROR: (2, Idle.HOLD),
    Reason.GIT_FAILED: (6, Idle.HOLD),
    Reason.NOT_FOUND: (FEWEST_RETRIES, Idle.STOP),
}
_ONLY_DELAY_RESUMING = TEMPORARY | LOCAL_WORK | {Reason.CI_PENDING, Reason.QUIET_PERIOD, Reason.CONFLICTING}


def enter(record: Record, work: Tick | Launch, event: Decided, settings: Settings, now: float) -> None:
    decision = effective(record, work, event)
    has_progressed = bool(event.pull and record.pull and event.pull.progress != record.pull.progress)
    note_pull(record, event.pull, now)
    if isinstance(work, Tick):
        record.ticked_at = record.ticked_at | {work.role: now}
    else:
        record.launch = None
        if isinstance(work.phase, Merging) and decision.is_temporary:  # If it was pushed, no merge is due.
            record.claims = [claim for claim in record.claims if claim != work.phase.claim]
        if work.cancelled:
            add_to_timeline(record, decision.status.name, decision.report, now, decision.reason == Reason.BASE_MERGED)
            return
    if _credit_late_block(record, event.last_run_posted, now) and _was_only_for_that_run(work, decision):
        return

    if isinstance(work, Tick) and work.only_observes:
        is_as_given_up = record.reason == Reason.GAVE_UP and not has_progressed
        if not event.pull or (decision.action != Idle.STOP and (record.launch or is_as_given_up)):
            return
        decision = decision if decision.action == Idle.STOP else _changed_after_a_stop(record, decision)
    decision = _with_patience(record, work, decision, was_read=bool(event.pull), settings=settings, now=now)
    is_final = not looks_again(work, decision)
    if decision.reason in AWAITS_MERGE and event.pull:
        is_overdue = now - record.waiting_since >= settings.overdue_after
        set_merge_status(record, decision, event.pull.blockers, now, is_final, is_overdue)
    else:
        set_status(record, decision, now, is_final)
    if event.pull and not event.pull.is_open:
        call_off_launch(record, now)
    if decision.task:
        same = {name: getattr(work, name) for name in ("target", "role", "once", "retries")}
        task = Task(kind=decision.task, reason=decision.reason)
        record.launch = Launch(**same, due=now, task=task, expires=now + settings.agent_timeout)
    elif _rules_out_resuming(record, work, event, decision):
        change_last_run(record, to_resume=False)


def effective(record: Record, work: Tick | Launch, event: Decided) -> Decision:
    """The label `ready` outlasts the merge. And a launch may have been queued while the tick was reading the forge."""
    decision = event.decision
    if decision.reason == Reason.READY and event.pull and not event.pull.is_open:
        decision = replace(decision, reason=Reason.CLOSED)
    overtaken = isinstance(work, Tick) and record.launch and event.pull and not holds_during_a_launch(decision, record)
    return busy(record) if overtaken else decision


def is_forgotten(record: Record, now: float) -> bool:
    return now - max(record.changed_at, record.active_at) >= FORGET_AFTER


def as_decided(failure: JobFailed) -> Decided:
    said = report(f"{failure.cause}. The service's log has more.")
    return Decided(failure.job_id, Decision(Idle.WAIT, Reason.INTERNAL_ERROR, said), pull=None)


def backs_off(record: Record, work: Tick | Launch, decision: Decision) -> bool:
    """Back off on temporary obstacles. If someone is working on a followed PR, wait for the regular tick."""
    is_being_worked_on = decision.reason == Reason.TAKEN_OVER or (decision.reason == Reason.BUSY and record.launch)
    return decision.is_temporary and not (is_being_worked_on and work.follows)


def looks_again(work: Tick | Launch, decision: Decision) -> bool:
    return decision.unsure and not decision.task and (work.looks if isinstance(work, Tick) else 0) < MOST_LOOKS


def note_change(record: Record, event: PullChanged) -> None:
    if wakes(record, event):
        record.woken_by = event.digest


def wakes(record: Record, event: PullChanged) -> Role | None:
    """The role whose tick the watch's news makes due now."""
    if event.digest in (record.pull and record.pull.digest, record.woken_by):
        return None
    tick = record.ticks.get(Role.FIX)
    if tick and tick.trigger == Trigger.ROUTINE:
        return Role.FIX
    if record.launch and not event.is_open:  # The tick that sees this for itself ends the run.
        return next((role for role in Role if role not in record.ticks), None)
    return None


def _credit_late_block(record: Record, posted: Posted, now: float) -> bool:
    """A run's block makes it done, whenever it appears."""
    run = record.last_run
    if not run or not run.baseline or not run.outcome or posted == Posted.NOTHING:
        return False
    if run.to_resume and posted != Posted.ALL:
        return False
    remedies = [remedy for remedy in run.report.remedies if remedy.kind != RemedyKind.RETRY]
    said = report("Its report has appeared.", *remedies)
    change_last_run(record, outcome=Outcome.DONE, report=said, baseline=None, to_resume=False)
    add_to_timeline(record, f"{run.kind} {Outcome.DONE}", said, now)
    if record.status and record.action == run.kind:
        record.status = record.status.model_copy(update={"report": said})
    return True


def _changed_after_a_stop(record: Record, decision: Decision) -> Decision:
    said = f"It has changed since pr-monitor stopped acting on it. {decision.report.text}"
    return Decision(Idle.STOP, Reason.CHANGED, report(said, follow_again(record.target.key)))


def _was_only_for_that_run(work: Tick | Launch, decision: Decision) -> bool:
    """A review tick always asks for a review. One that came to resume a review must not start a second."""
    is_ordered = isinstance(work, Tick) and work.trigger == Trigger.ORDER
    return decision.reason == Reason.REQUESTED and not is_ordered


def _rules_out_resuming(record: Record, work: Tick | Launch, event: Decided, decision: Decision) -> bool:
    run = record.last_run
    if not run or not run.to_resume:
        return False
    may_pass = not event.pull or decision.reason in _ONLY_DELAY_RESUMING
    return decision.action == Idle.STOP or (run.role == work.role and not may_pass)


def _with_patience(
    record: Record, work: Tick | Launch, decision: Decision, was_read: bool, settings: Settings, now: float
) -> Decision:
    """No wait is silent for ever. It becomes a hold, and in the end we give up."""
    if was_read and record.pull and (waiting_on := f"{decision.reason} {record.pull.progress}") != record.waiting_on:
        record.waiting_on, record.waiting_since = waiting_on, now
    retries = work.retries.made_for(decision.reason)

    may_pass = decision.reason == Reason.PAUSED or (backs_off(record, work, decision) and retries < FEWEST_RETRIES)
    is_idle = decision.action in (Idle.WAIT, Idle.HOLD) and not record.launch and not may_pass
    has_waited_enough = now - record.active_at >= settings.follow_for
    if is_idle and has_waited_enough and (is_forgotten(record, now) or not settings.acts_after_a_stop):
        said = f"Nothing to do for {span(now - record.active_at)} (last seen: {decision.reason})."
        return Decision(Idle.STOP, Reason.GAVE_UP, report(said, follow_again(record.target.key)))

    if decision.action == Idle.WAIT and decision.reason in ESCALATION:
        patience, action = ESCALATION[decision.reason]
        return replace(decision, action=action) if retries >= patience else decision

    waited = now - record.waiting_since
    if was_read and (missing := decision.if_overdue) and waited >= settings.overdue_after:
        said = f"No change for {span(waited)}. {missing.text}"
        return replace(decision, action=Idle.HOLD, reason=Reason.OVERDUE, report=report(said, *missing.remedies))
    return decision
