"""What is open on a PR, as `findings` lists it and `post` wants it answered."""

from enqueue.targets import Target
from worker.agent.assignment import Assignment
from worker.context import context
from worker.policy.finding import Finding
from worker.policy.reading import Reading
from worker.policy.repairs import of_kinds
from worker.policy.review_findings import open_review_findings
from worker.reader import read_only_blocks, with_feedback_and_ci, with_trial_merge


def open_findings(target: Target) -> tuple[Reading, list[Finding]]:
    forge = context().forge(target.checkout)
    run = Assignment.inherited()
    kinds = _kinds_for(run, set(forge.settings.repairs))
    reading = with_feedback_and_ci(read_only_blocks(target), forge, needs_ci="ci" in kinds)
    if "conflicts" in kinds and reading.pull.mergeable == "conflicting" and not reading.pull.fork:
        reading = with_trial_merge(reading, target)
    of_review = [] if run and run.kind == "repair" else open_review_findings(reading)
    return reading, of_review + [each.finding for each in of_kinds(reading, kinds) if each.is_open]


def _kinds_for(run: Assignment | None, auto_fix: set[str]) -> set[str]:
    """A person sees everything. An unattended agent gets CI and conflicts only where `auto_fix` says so."""
    if not run:
        return {"ci", "feedback", "conflicts"}
    if run.kind == "repair":
        return auto_fix
    if run.kind == "fix" and "ci" in auto_fix:
        return {"feedback", "ci"}
    return {"feedback"}
