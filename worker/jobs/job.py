"""What the jobs of a record share."""

import functools
from collections.abc import Callable

from rq import get_current_job

from enqueue.ledger.events import Event
from enqueue.ledger.records import Launch, Record, Tick
from enqueue.ledger.transitions import Superseded
from enqueue.targets import Repo, Target
from enqueue.text import plain
from worker.assess import require_checkout
from worker.context import context, log
from worker.policy.pull import PullRequest
from worker.policy.reading import Reading
from worker.reader import read


class Job[Work: (Tick, Launch)]:
    """One piece of a record's pending work. Each step takes effect only while the record still names it."""

    def __init__(self, record: Record, work: Work) -> None:
        self.record, self.id = record, work.id
        self.target: Target = work.target
        self.work: Work = work
        self.settings = context().settings(work.target.checkout)

    def apply(self, event: Event, check: Callable[[Record], None] | None = None) -> Record:
        self.record = context().ledger.apply(self.record.key, event, self.settings, check)
        return self.record

    def read_pull(self) -> Reading:
        """Also learns what the forge calls the repository, so that the PR keeps one record under any name."""
        require_checkout(self.target)
        reading = read(self.target)
        pull: PullRequest = reading.pull
        ledger = context().ledger
        repo: Repo = self.target.checkout.repo
        names = {repo.name, *(repo.prefix + name.lower() for name in (pull.repo, *pull.other_names))}
        if ledger.unite(self.record.key, names, pull.repo_id, self.settings):
            record = ledger.find(self.target.key)
            if not record or not record.work(self.id):
                raise Superseded
            self.record = record
        return reading

    def say(self, what: object) -> str:
        """The job's one line: in the log, as its result, and as its name on the dashboard."""
        line = plain(f"{self.target} {what}")
        log.info("%s", line)
        if job := get_current_job():
            job.description = line  # RQ saves the job again when it finishes.
        return line


def rq_job[Work: (Tick, Launch)](kind: type[Work]) -> Callable[[Callable[[Job[Work]], str]], Callable[[str, str], str]]:
    """Makes the function that RQ calls, with a record's key and a job's id."""

    def decorate(function: Callable[[Job[Work]], str]) -> Callable[[str, str], str]:
        @functools.wraps(function)
        def called_by_rq(key: str, job_id: str) -> str:
            try:
                record = context().ledger.find(key)
                if not record or not isinstance(work := record.work(job_id), kind):
                    raise Superseded
                return function(Job(record, work))
            except Superseded:
                return "superseded by a later order"

        return called_by_rq

    return decorate
