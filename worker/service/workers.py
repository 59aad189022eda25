"""RQ workers as threads of one process, and the loop that the ticks and runs parts share."""

import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from redis import AuthenticationError, RedisError
from rq import Queue, SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.timeouts import BaseDeathPenalty

from enqueue.errors import Problem
from enqueue.ledger import PULSE_LASTS, QueueName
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

    def start(self) -> None:
        """We hold the part's lock, so whatever RQ has as under way was left by a process that died."""
        self.ledger.redis.delete(self.queue.started_job_registry.key, self.queue.intermediate_queue_key)
        self.mend(float("inf"), patience=0)
        for number in range(1, self.size + 1):
            threading.Thread(target=self._work, args=[f"{self.queue.name}-{number}"], daemon=True).start()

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
        connection = connect(context().service)  # RQ lengthens the time-outs of the one that it is given.
        while not context().stopping:
            with suppress(RedisError):
                connection.delete(SimpleWorker.redis_worker_namespace_prefix + name)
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


def serve(crews: list[Crew], every_second: Callable[[], None]) -> None:
    """Work until SIGTERM, through any outage of the store."""
    ctx, part = context(), crews[0].name
    signal.signal(signal.SIGTERM, lambda *_: setattr(ctx, "stopping", True))
    me, since = f"{socket.gethostname()}:{ctx.service.home}", time.monotonic()
    waiting, trouble, next_full_check = list(crews), "", 0.0
    while not ctx.stopping:
        try:
            if waiting and (other := ctx.ledger.pulse(part)) not in (None, me):
                if time.monotonic() - since > PULSE_LASTS + 2:
                    raise Problem(f"the box {ctx.service.box!r} is in use by {other}; give each service its own box")
                time.sleep(0.2)
                continue
            while waiting:
                waiting[0].start()
                del waiting[0]
            ctx.ledger.beat(part, me)
            every_second()
            full = time.monotonic() > next_full_check
            crews[0].mend(float("inf") if full else time.time())
            crews[0].trim()
            if full and not crews[0].missed:
                next_full_check = time.monotonic() + 30
            if trouble:
                log.info("The %s part has reached the store.", part)
            trouble = ""
            time.sleep(1.002 - time.time() % 1)  # Jobs fall due on whole seconds.
        except RedisError as error:
            if waiting and isinstance(error, AuthenticationError):
                raise Problem("the store refused the password; correct redis_url") from None
            if not trouble and time.monotonic() - since > 3:
                trouble = str(error)
                log.warning("The %s part is waiting for the store: %s", part, trouble)
            time.sleep(0.1 if waiting else 0.5)
    with suppress(RedisError):
        ctx.ledger.beat(part, None)
