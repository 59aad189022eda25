"""A job's one line: in the log, as its result, and as its name on the dashboard."""

from rq import get_current_job

from enqueue.records import Target
from enqueue.text import plain
from worker.jobs.context import log

SUPERSEDED = "superseded by a later order"


class Superseded(Exception):
    """The record no longer names this job."""


def report(target: Target, what: object) -> str:
    line = plain(f"{target} {what}")
    log.info("%s", line)
    if job := get_current_job():
        job.description = line  # RQ saves the job again when it finishes.
    return line
