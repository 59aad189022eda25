"""All that we know of RQ's insides. pyproject.toml pins RQ's minor version for the sake of this file."""

from collections.abc import Callable
from typing import Any, NamedTuple

from redis import Redis
from rq import Queue, SimpleWorker, worker_registration
from rq.executions import WORKER_EXECUTIONS_KEY_TEMPLATE
from rq.job import Job
from rq.scheduler import RQScheduler
from rq.serializers import JSONSerializer
from rq.timeouts import BaseDeathPenalty

KEEP_FINISHED = 500


class _NoDeathPenalty(BaseDeathPenalty):
    """Jobs keep their own time. RQ's alarm works in the main thread only, and would leave an agent running."""

    def setup_death_penalty(self) -> None: ...

    def cancel_death_penalty(self) -> None: ...


class Handlers(NamedTuple):
    dispatch: Callable[[ThreadWorker, Job], None]  # Gets each job that is taken, and calls `perform` or `put_aside`.
    failed: Callable[[Job, BaseException], None]


class ThreadWorker(SimpleWorker):
    """An RQ worker that can run in any thread, and writes nothing while it waits for a job."""

    death_penalty_class = _NoDeathPenalty
    max_connection_wait_time = 1.0

    def __init__(self, queue: Queue, name: str, connection: Redis, handlers: Handlers) -> None:
        queue.connection.delete(self.redis_worker_namespace_prefix + name)  # Left by a process that died.
        super().__init__([queue.name], name, connection=connection, serializer=JSONSerializer, worker_ttl=60)
        self._handlers = handlers

    def perform(self, job: Job) -> None:
        job.connection = self.connection  # Another worker may have taken it from the queue.
        self.perform_job(job, self.queues[0], self.prepare_execution(job))
        if super().should_run_maintenance_tasks:
            self.clean_registries()  # type: ignore[no-untyped-call]

    def put_aside(self, job: Job) -> None:
        """For a job that will be performed later. RQ would take it for abandoned."""
        self.connection.lrem(self.queues[0].intermediate_queue_key, 1, job.id)

    def execute_job(self, job: Job, queue: Queue) -> None:
        self._handlers.dispatch(self, job)

    def handle_exception(self, job: Job, *exc_info: Any) -> None:
        self._handlers.failed(job, exc_info[1])

    @property
    def should_run_maintenance_tasks(self) -> bool:
        """They take locks in the store, so `perform` does them, when there are writes anyway."""
        return False

    def heartbeat(self, timeout: int | None = None, pipeline: Any = None) -> None:
        """The part's pulse says whether it is alive. So its key never expires, and `forget_workers` removes it."""

    def set_state(self, state: str, pipeline: Any = None) -> None:
        """RQ would write it for each job, even if it is the same."""
        if state != self.get_state():
            super().set_state(state, pipeline)

    def register_birth(self) -> None:
        super().register_birth()  # type: ignore[no-untyped-call]
        self.connection.persist(self.key)

    def register_death(self) -> None:
        super().register_death()  # type: ignore[no-untyped-call]
        self.connection.delete(self.key)

    def subscribe(self) -> None:
        """RQ's remote commands are not taken: stopping a job that way would miss the agent's processes."""

    def _install_signal_handlers(self) -> None: ...


class Scheduler:
    """In place of RQ's scheduler process, which stalls for 13 minutes after a crash or an outage."""

    def __init__(self, queues: list[Queue], name: str) -> None:
        self._scheduler = RQScheduler(queues, queues[0].connection, serializer=JSONSerializer, name=name)
        # It takes no lock, which it would have to renew. The queues are one box's, and a box has one ticks part.
        self._scheduler.prepare_registries([queue.name for queue in queues])

    def enqueue_due_jobs(self) -> None:
        self._scheduler.enqueue_scheduled_jobs()


def forget_workers(queue: Queue) -> None:
    with queue.connection.pipeline() as pipe:
        for key in worker_registration.get_keys(queue):
            name = key.removeprefix(ThreadWorker.redis_worker_namespace_prefix)
            pipe.delete(key, WORKER_EXECUTIONS_KEY_TEMPLATE.format(name))
            pipe.srem(worker_registration.REDIS_WORKER_KEYS, key)
        pipe.delete(worker_registration.WORKERS_BY_QUEUE_KEY % queue.name)
        pipe.execute()


def forget_jobs_under_way(queue: Queue) -> None:
    queue.connection.delete(queue.started_job_registry.key, queue.intermediate_queue_key)


def waiting_jobs(queue: Queue, until: float) -> set[str]:
    """The ids of those that are queued, or are scheduled for no later than `until`."""
    with queue.connection.pipeline() as pipe:
        pipe.zrangebyscore(queue.scheduled_job_registry.key, 0, until)
        pipe.lrange(queue.key, 0, -1)
        return {job_id.decode() for job_ids in pipe.execute() for job_id in job_ids}


def trim_finished_jobs(queue: Queue) -> None:
    redis: Any = queue.connection
    for registry in (queue.finished_job_registry, queue.failed_job_registry):
        if job_ids := [job_id.decode() for job_id in redis.zrange(registry.key, 0, -KEEP_FINISHED - 1)]:
            keys = [key for job_id in job_ids for key in (Job.key_for(job_id), f"rq:results:{job_id}")]
            redis.pipeline().zrem(registry.key, *job_ids).delete(*keys).execute()
