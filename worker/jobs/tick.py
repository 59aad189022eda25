"""A tick: read the pull request, decide, and queue the task if one is due."""

import time

from enqueue.ledger.events import Decided, LaunchExpired, StillHeld
from enqueue.ledger.records import Recheck, Tick
from worker.assess import assess, local_work
from worker.context import context
from worker.faults import FORESEEN, decision_for
from worker.jobs.job import Job, rq_job


@rq_job(Tick)
def tick(job: Job[Tick]) -> str:
    launch = job.record.launch
    if launch and launch.has_expired(context().ledger.box, time.time()):
        job.apply(LaunchExpired(launch.id))
    if job.work.recheck and _is_still_held(job, job.work.recheck):
        return f"still {job.apply(StillHeld(job.id)).reason}"
    try:
        reading = job.read_pull()
        guarded = None if job.work.only_observes else job.record
        decided = assess(job.target, job.work.role, reading, guarded).as_event(job.id, job.record)
    except FORESEEN as error:
        decided = Decided(job.id, decision_for(error, job.record), pull=None)
    return job.say(job.apply(decided).status)


def _is_still_held(job: Job[Tick], recheck: Recheck) -> bool:
    """By the same work of the person's. This asks nothing of the forge."""
    try:
        local_work(job.target, recheck.branch, job.record).require_none()
    except FORESEEN as error:
        return decision_for(error, job.record).reason == job.record.reason and time.time() < recheck.until
    return False
