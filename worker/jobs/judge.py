"""Judging a run: only the forge can say whether it is done."""

from enqueue.ledger.events import Judged, Posted
from enqueue.ledger.records import Launch, Run
from worker.context import context
from worker.faults import FORESEEN, decision_for
from worker.jobs.job import Job, rq_job
from worker.policy.messages import PULL
from worker.policy.reading import Reading
from worker.policy.summary import summary_of
from worker.policy.tasks import posted_by
from worker.reader import read
from worker.workspace.pool import workspace_at


@rq_job(Launch)
def judge(job: Job[Launch]) -> str:
    run = job.record.runs[-1]
    try:
        reading = read(job.target)
    except FORESEEN as error:
        verdict = Judged(job.id, Posted.NOTHING, pull=None, retry_at=decision_for(error, job.record).retry_at)
    else:
        posted = posted_by(run, reading)
        verdict = Judged(job.id, posted, summary_of(reading), _tidy_up(run, reading, posted))
    run = job.apply(verdict).runs[-1]
    if not run.outcome:
        return job.say(f"{run.kind}: its outcome waits for the forge")
    return job.say(f"{run.kind} {run.outcome}: {run.report}")


def _tidy_up(run: Run, reading: Reading, posted: Posted) -> list[str]:
    """Free the workspace of a run that is done, and say what the person should know of it."""
    home, remarks = context().service.home, []
    if workspace := workspace_at(home, run.folder):
        leftovers = home / "leftovers" / run.id
        if posted == Posted.ALL and workspace.set_aside_leftovers(leftovers):
            remarks.append(f"What it left uncommitted is set aside in {leftovers}.")
        if run.baseline and reading.pull.head != run.baseline.head:
            remarks.append(PULL)
    return remarks
