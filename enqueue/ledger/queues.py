"""The RQ jobs that a record calls for."""

from datetime import UTC, datetime
from typing import Literal

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer

from enqueue.ledger import words
from enqueue.ledger.records import Entry, Judging, Launch, Queued, Record, Tick
from enqueue.text import plain
from enqueue.times import DAY, local

QueueName = Literal["ticks", "runs", "notices"]


class Queues:
    def __init__(self, redis: Redis, box: str) -> None:
        self._redis, self._box, self._opened = redis, box, dict[str, Queue]()

    def named(self, name: QueueName, box: str | None = None) -> Queue:
        full = f"{name}-{box or self._box}"
        if full not in self._opened:
            self._opened[full] = Queue(full, connection=self._redis, serializer=JSONSerializer)
        return self._opened[full]

    def of(self, work: Tick | Launch) -> Queue:
        """Judging needs no agent, so it does not wait for one of their workers."""
        needs_run_worker = isinstance(work, Launch) and not isinstance(work.phase, Judging)
        return self.named("runs" if needs_run_worker else "ticks", work.target.checkout.box)

    def add(self, pipe: Pipeline, key: str, work: Tick | Launch, now: float) -> None:
        if isinstance(work, Tick):
            function, what = "tick.tick", f"role {work.role}"
        elif isinstance(work.phase, Judging):
            function, what = "judge.judge", f"outcome of {work.task.kind}"
        else:
            function, what = "run.run", work.task.kind
        queue = self.of(work)
        job = queue.create_job(
            f"worker.jobs.{function}",
            args=(key, work.id),
            job_id=work.id,
            description=plain(f"{work.target} {what}, due {local(work.due)}"),
            timeout=DAY,  # Only RQ's lease. The work has its own time-outs.
            result_ttl=DAY,
            failure_ttl=DAY,
        )
        if work.due > now:
            queue.schedule_job(job, datetime.fromtimestamp(work.due, UTC), pipeline=pipe)
        else:
            is_under_way = isinstance(work, Launch) and not isinstance(work.phase, Queued)
            queue.enqueue_job(job, pipeline=pipe, at_front=is_under_way)

    def remove(self, pipe: Pipeline, job_id: str, queue: Queue) -> None:
        queue.scheduled_job_registry.remove(job_id, pipeline=pipe)
        queue.remove(job_id, pipeline=pipe)
        pipe.delete(Job.key_for(job_id))

    def add_notice(self, pipe: Pipeline, record: Record, entry: Entry) -> None:
        heading = f"{record.target}: {words.of_entry(entry.what)}"
        title, url = (record.pull.title, record.pull.url) if record.pull else ("", "")
        self.named("notices").enqueue_call(
            "worker.jobs.notify.notify",
            args=(
                record.target.checkout.repo.address,
                heading,
                "\n".join(filter(None, [title, str(entry.report), url])),
                record.target.page,
            ),
            description=plain(f"notify: {heading}"),
            result_ttl=0,
            failure_ttl=DAY,
            pipeline=pipe,
        )
