"""A launch's way from phase to phase: queued, then merging, or running and judging."""

from dataclasses import replace

from enqueue.ledger import events
from enqueue.ledger.costs import with_cost
from enqueue.ledger.edits import add_to_timeline, change_last_run, change_launch, note_pull, requeue_launch
from enqueue.ledger.events import Decision, JobEvent, Judged, Posted
from enqueue.ledger.notices import set_status
from enqueue.ledger.on_decisions import ESCALATION, as_decided
from enqueue.ledger.records import (
    HISTORY,
    MOST_CLAIMS,
    Judging,
    Launch,
    Merging,
    Queued,
    Record,
    Retries,
    Running,
    Status,
    Task,
)
from enqueue.ledger.reports import report, retry
from enqueue.ledger.schedule import backoff
from enqueue.ledger.states import Idle, Outcome, Reason, TaskKind
from enqueue.settings import Settings

MOST_RESUMES = 3
MOST_LOOKS = 8  # At the forge, for a run's block.
_SLACK = 120  # What other machines allow, past the time-out, for ending the agent and judging the run.
_CUT_SHORT = {Outcome.DEFERRED, Outcome.INTERRUPTED}
_BY_ITS_OWN_CHOICE = {Outcome.NO_PROGRESS, Outcome.DENIED, Outcome.NEEDS_INPUT, Outcome.FAILED}
_WHAT_HAPPENED = {
    Outcome.DONE: "It posted its report.",
    Outcome.NO_SKILL: "The skill is not installed where the agent ran. Commit it to the branch; see pr-monitor doctor.",
    Outcome.DENIED: (
        "It was denied what it needed. Unless a deny rule of yours says no, allow that with --allowedTools in "
        "agent_args, or in the skill's allowed-tools on the PR's branch."
    ),
    Outcome.NEEDS_INPUT: "It tried to ask a question.",
    Outcome.DEFERRED: "The provider refused it.",
    Outcome.FAILED: "It failed.",
    Outcome.TIMED_OUT: "It ran out of time.",
    Outcome.CANCELLED: "It was cancelled.",
    Outcome.INTERRUPTED: "It was interrupted.",
    Outcome.NO_PROGRESS: "It ended without posting a valid report on the PR.",
}


class IllegalTransition(Exception):
    """The event cannot happen in the launch's phase, or would use a claim twice."""


def advance(record: Record, launch: Launch, event: JobEvent, settings: Settings, now: float) -> None:
    match launch.phase, event:
        case Queued(), events.Preparing(activity=activity):
            change_launch(record, phase=Queued(activity=activity))
        case Queued(), events.MergeStarted() as merge:
            _claim(record, merge.claim, merge.decision, now)
            change_launch(record, phase=Merging(claim=merge.claim, commit=merge.commit))
        case Queued(), events.RunStarted() as start:
            _start(record, start, settings, now)
        case Merging() | Running(), events.NeverStarted():
            _unclaim(record, launch, now)
        case Running(), events.AgentEnded() as end:
            _end(record, end, now)
        case Judging() as phase, Judged() as verdict:
            _judge(record, launch, phase, verdict, settings, now)
        case _, events.JobLost():
            requeue_launch(record, launch.due)
        case _, events.LaunchExpired():
            _abandon(record, launch, Outcome.INTERRUPTED, "Its machine has not reported on it.", now)
        case _:
            raise IllegalTransition(f"{type(event).__name__} while {launch.phase.name}")


def retry_or_abandon(record: Record, launch: Launch, failure: events.JobFailed, settings: Settings, now: float) -> None:
    """For a launch past the queue, whose job must still end the agent, or ask the forge."""
    decision, retries = as_decided(failure).decision, launch.retries.made_for(Reason.INTERNAL_ERROR)
    patience, action = ESCALATION[Reason.INTERNAL_ERROR]
    if retries < patience:
        requeue_launch(record, now + backoff(retries, settings), retries=launch.retries.one_more(decision.reason))
        return
    _abandon(record, launch, Outcome.FAILED, decision.report.text, now)
    if record.action != Idle.STOP:
        set_status(record, replace(decision, action=action), now)


def _claim(record: Record, claim: str, decision: Decision, now: float, resumes: bool = False) -> None:
    if claim in record.claims and not resumes:
        raise IllegalTransition(f"{claim} was claimed before")
    if claim not in record.claims:
        record.claims = [*record.claims, claim][-MOST_CLAIMS:]
    set_status(record, decision, now)
    change_launch(record, task=Task(kind=TaskKind(decision.action), reason=decision.reason))


def _start(record: Record, event: events.RunStarted, settings: Settings, now: float) -> None:
    run, last = event.run, record.last_run
    resumes = bool(last and last.to_resume and last.claim == run.claim)
    _claim(record, run.claim, event.decision, now, resumes)
    change_last_run(record, baseline=None, to_resume=False)
    run = run.model_copy(update={"number": last.number + 1 if last else 1, "asked": event.decision.report.text})
    record.runs = [*record.runs, run][-HISTORY:]
    record.active_at, record.last_notified = now, ""
    change_launch(record, phase=Running(), expires=now + settings.agent_timeout + min(_SLACK, settings.agent_timeout))
    what = f"{run.kind} {'resumed' if resumes else 'started'}"
    add_to_timeline(record, what, report(" ".join([f"Run {run.number}, in {run.folder}.", *event.remarks])), now)


def _unclaim(record: Record, launch: Launch, now: float) -> None:
    """Back to the queue, as if the claim had never been taken."""
    if isinstance(launch.phase, Merging):
        record.claims = [claim for claim in record.claims if claim != launch.phase.claim]
    else:
        *record.runs, run = record.runs
        if run.attempt > 1:
            change_last_run(record, baseline=run.baseline, to_resume=not launch.cancelled)
        else:
            record.claims = [claim for claim in record.claims if claim != run.claim]
    if launch.cancelled:
        record.launch = None
    else:
        change_launch(record, phase=Queued())


def _end(record: Record, event: events.AgentEnded, now: float) -> None:
    change_last_run(record, ended_at=now, report=event.report, session=event.session, left=event.left)
    change_last_run(record, said=event.said, pushes=event.pushes, commits=event.commits)
    record.runs = with_cost(record.runs, event.usage)
    ending = Outcome.CANCELLED if record.launch and record.launch.cancelled else event.ending
    phase = Judging(ending=ending, can_resume=event.can_resume, resets_at=event.resets_at)
    requeue_launch(record, now, phase=phase, retries=Retries())


def _judge(record: Record, launch: Launch, phase: Judging, event: Judged, settings: Settings, now: float) -> None:
    run = record.runs[-1]
    taken_over = (record.taken_over_at or 0) >= run.started_at
    is_wanted = not (launch.cancelled or taken_over or record.action == Idle.STOP)
    resumes = phase.ending in _CUT_SHORT and phase.can_resume and run.attempt <= MOST_RESUMES and is_wanted
    # A run that was cut short between its block and its label is resumed, to switch the label.
    is_done = event.posted == Posted.ALL or (event.posted == Posted.BLOCK and not resumes)

    lag_ends = (run.ended_at or now) + settings.forge_lag
    may_lag = phase.ending in _BY_ITS_OWN_CHOICE and run.cost_usd != 0 and now < lag_ends
    if not is_done and (may_lag or not event.pull) and not launch.cancelled and phase.looks < MOST_LOOKS:
        due = min(now + 2**phase.looks, lag_ends) if event.pull else now + backoff(phase.looks, settings)
        requeue_launch(record, max(due, event.retry_at), phase=phase.model_copy(update={"looks": phase.looks + 1}))
        return

    note_pull(record, event.pull, now)
    remarks = [*event.remarks, *([] if event.pull else ["The forge was not read afterwards."])]
    _conclude(record, launch, Outcome.DONE if is_done else phase.ending, remarks, resumes and not is_done, now)


def _abandon(record: Record, launch: Launch, outcome: Outcome, why: str, now: float) -> None:
    """The claim stays, since the work may have been done."""
    if record.running:
        _conclude(record, launch, outcome, [why], resumes=False, now=now)
    record.launch = None


def _conclude(record: Record, launch: Launch, outcome: Outcome, remarks: list[str], resumes: bool, now: float) -> None:
    run, is_done = record.runs[-1], outcome == Outcome.DONE
    text = _WHAT_HAPPENED[outcome] + (" It will be resumed." if resumes else "")
    advice = [] if is_done or resumes else [retry(record.target.key)]
    said = report(text, *run.report.remedies, *advice, details=[*remarks, *run.report.details])
    baseline = None if is_done else run.baseline
    change_last_run(record, outcome=outcome, report=said, to_resume=resumes, baseline=baseline)
    change_last_run(record, ended_at=run.ended_at or now)
    record.launch, record.active_at = None, now
    # A restart that we recover from is no news. A refusal may need a new login, or more credit.
    notify = not is_done and not (resumes and outcome == Outcome.INTERRUPTED)
    add_to_timeline(record, f"{run.kind} {outcome}", said, now, notify)
    if record.action != Idle.STOP:
        record.status = Status(action=launch.task.kind, reason=launch.task.reason, report=said)
