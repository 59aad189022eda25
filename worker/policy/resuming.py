"""Whether a run that was cut short is still what the PR needs."""

from dataclasses import replace

from enqueue.ledger.events import Decision, Posted
from enqueue.ledger.records import Run
from enqueue.ledger.reports import report
from enqueue.ledger.states import TaskKind
from enqueue.settings import Settings
from worker.policy.decision import decide
from worker.policy.reading import Reading
from worker.policy.repairs import is_repairable, reason_for
from worker.policy.tasks import blocks_of, claim_of, posted_by


def decision_to_resume(run: Run, reading: Reading, settings: Settings) -> Decision | None:
    """The caller has made sure that nobody but the run has moved the head."""
    if not run.baseline or posted_by(run, reading) == Posted.ALL:
        return None
    said = report(f"The {run.kind} of {run.baseline.head[:7]} was cut short, and goes on.")
    if run.kind == TaskKind.REPAIR:  # Its own push may have ended the findings that it has yet to answer.
        findings = tuple(run.baseline.findings)
        is_wanted = bool(settings.repairs) and is_repairable(reading)
        return Decision(run.kind, reason_for(findings), said, findings=findings) if is_wanted else None
    # Decide on the PR as it would be without what the run itself has done.
    pull, own_blocks = replace(reading.pull, head=run.baseline.head), blocks_of(run, reading)
    if pull.statuses == ["in-progress"]:
        pull = replace(pull, labels=[f"pr-status/{label}" for label in run.baseline.labels])
    before = replace(reading, pull=pull, counted=[found for found in reading.counted if found not in own_blocks])
    decision = decide(before, run.role, settings)
    if decision.task != run.kind or claim_of(decision, before) != run.claim:
        return None
    return replace(decision, report=said)
