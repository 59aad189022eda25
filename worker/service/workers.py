"""RQ workers as threads of one process."""

import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

from redis import RedisError
from rq import Queue, SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.timeouts import BaseDeathPenalty

from enqueue.ledger import QueueName
from enqueue.records import Record
from enqueue.store import connect
from worker.jobs.context import context, log

KEEP_FINISHED = 500


class _NoDeathPenalty(BaseDeathPenalty):
    """Jobs keep their own time. RQ's alarm works in the main thread only, and would leave an agent running."""

    def setup_death_penalty(self) -> None: ...

    def cancel_death_penalty(self) -> None: ...


class _ThreadWorker(SimpleWorker):
    death_penalty_class = _NoDeathPenalty
    max_connection_wait_time = 1.0
    working: set[str]

    def _install_signal_handlers(self) -> None: ...

    def subscribe(self) -> None:
        """RQ's remote commands are not taken: stopping a job that way would miss the agent's processes."""

    def execute_job(self, job: Job, queue: Queue) -> None:
        self.working.add(job.id)
        try:
            super().execute_job(job, queue)
        finally:
            self.working.discard(job.id)

    def handle_exception(self, job: Job, *exc_info: Any) -> None:
        if not isinstance(exc_info[1], RedisError):
            log.error("%s failed:", job.description, exc_info=exc_info)


class Crew:
    """The workers of one queue."""

    def __init__(self, name: QueueName, size: int) -> None:
        self.name, self.size, self.ledger = name, size, context().ledger
        self.queue = self.ledger.queue(name)
        self.working: set[str] = set()
        self.missed: dict[str, float] = {}
        self.next_full_check = 0.0

    def start(self) -> None:
        """We hold the part's lock, so whatever RQ has as under way was left by a process that died."""
        self.ledger.redis.delete(self.queue.started_job_registry.key, self.queue.intermediate_queue_key)
        self.mend(float("inf"), patience=0)
        for number in range(1, self.size + 1):
            threading.Thread(target=self._work, args=[f"{self.queue.name}-{number}"], daemon=True).start()

    def keep_house(self) -> None:
        """Every second for the jobs that are due, and now and then for those still to come."""
        full = time.monotonic() > self.next_full_check
        self.mend(float("inf") if full else time.time())
        if full and not self.missed:
            self.next_full_check = time.monotonic() + 30
        self.trim()

    def mend(self, until: float, patience: float = 1.5) -> None:
        """Make again each job that the ledger is owed by `until`, and that RQ has lost."""
        owed, now = self.ledger.owed(self.name, until), time.monotonic()
        lost = owed.keys() - self.working
        if lost:
            with self.ledger.redis.pipeline() as pipe:
                pipe.zrangebyscore(self.queue.scheduled_job_registry.key, 0, until).lrange(self.queue.key, 0, -1)
                lost -= {job_id.decode() for job_ids in pipe.execute() for job_id in job_ids}
        # For a moment between the queue and a worker a job is nowhere, so it must be missed twice.
        self.missed = {job_id: self.missed.get(job_id, now) for job_id in lost - self.working}
        for job_id in [job_id for job_id, since in self.missed.items() if now - since >= patience]:
            for record in self.ledger.records([owed[job_id]]):
                self.ledger.update(record.target, partial(_make_again, job_id))

    def trim(self) -> None:
        for registry in (self.queue.finished_job_registry, self.queue.failed_job_registry):
            if job_ids := [i.decode() for i in self.ledger.redis.zrange(registry.key, 0, -KEEP_FINISHED - 1)]:
                keys = [key for job_id in job_ids for key in (Job.key_for(job_id), f"rq:results:{job_id}")]
                self.ledger.redis.pipeline().zrem(registry.key, *job_ids).delete(*keys).execute()

    def _work(self, name: str) -> None:
        # RQ lengthens the time-out of the client that it is given, but not of a socket that is already open.
        connection = connect(context().service)
        while not context().stopping:
            with suppress(RedisError):
                self.ledger.redis.delete(SimpleWorker.redis_worker_namespace_prefix + name)
                worker = _ThreadWorker(
                    [self.queue.name], name, connection=connection, serializer=JSONSerializer, worker_ttl=60
                )
                worker.working = self.working
                worker.work()
            time.sleep(0.5)


def _make_again(job_id: str, record: Record) -> None:
    record.ticks = {role: tick.at(tick.due) if tick.id == job_id else tick for role, tick in record.ticks.items()}
    if record.launch and record.launch.id == job_id:
        record.launch = record.launch.at(record.launch.due)
