"""The RQ workers of one queue, as threads of one process, and the care of the jobs that they lose or fail."""

import itertools
import threading
import time
from contextlib import suppress

from redis import RedisError
from rq.job import Job

from enqueue.ledger.connection import connect
from enqueue.ledger.events import JobEvent, JobFailed, JobLost
from enqueue.ledger.queues import QueueName
from enqueue.ledger.storage import UnreadableRecord
from enqueue.ledger.transitions import Superseded
from enqueue.targets import repo_of
from worker.context import context, log
from worker.service import rq_adapter
from worker.service.lanes import Lanes
from worker.service.rq_adapter import Handlers, ThreadWorker

MOST_WORKERS = 200
_SPARE_WORKER_IDLES = 30
_FULL_CHECK_EVERY = 30
_RECORD_JOBS = ("worker.jobs.tick.", "worker.jobs.run.", "worker.jobs.judge.")  # Their arguments: a key and an id.


class WorkerPool:
    def __init__(self, name: QueueName, size: int, by_repository: bool = False) -> None:
        """With `by_repository`, jobs keep to their repository's lane, and the pool grows so that one worker is free."""
        self.name, self._size, self._ledger = name, size, context().ledger
        self._queue, self._lock = self._ledger.queues.named(name), threading.Lock()
        self._lanes = Lanes[Job]() if by_repository else None
        self.taken: set[str] = set()  # The ids of the jobs that are running, or waiting in a lane.
        self._workers, self._busy = set[int](), 0
        self._missed: dict[str, float] = {}
        self._unreadable: set[str] = set()
        self._next_full_check = 0.0

    def start(self) -> None:
        """We hold the part's lock, so whatever RQ has as under way was left by a process that died."""
        rq_adapter.forget_jobs_under_way(self._queue)
        rq_adapter.forget_workers(self._queue)
        self._requeue_lost(float("inf"), patience=0)
        with self._lock:
            while len(self._workers) < self._size:
                self._add_worker()

    def sign_off(self) -> None:
        """The threads end with the process, and would stay on the dashboard."""
        rq_adapter.forget_workers(self._queue)

    def maintain(self) -> None:
        """Every second for the jobs that are due, and now and then for those still to come."""
        is_full = time.monotonic() > self._next_full_check
        self._requeue_lost(float("inf") if is_full else time.time())
        if is_full and not self._missed:
            self._next_full_check = time.monotonic() + _FULL_CHECK_EVERY
        rq_adapter.trim_finished_jobs(self._queue)

    def _requeue_lost(self, until: float, patience: float = 1.5) -> None:
        """Re-enqueue any job that a record lists but RQ has lost."""
        due, now = self._ledger.due(self.name, until), time.monotonic()
        if lost := due.keys() - self.taken:
            lost -= rq_adapter.waiting_jobs(self._queue, until)
        # For a moment between the queue and a worker a job is nowhere, so it must be missed twice.
        self._missed = {job_id: self._missed.get(job_id, now) for job_id in lost - self.taken}
        for job_id, since in list(self._missed.items()):
            if now - since >= patience:
                self._tell_record(due[job_id], JobLost(job_id))
                del self._missed[job_id]

    def _tell_record(self, key: str, event: JobEvent) -> None:
        try:
            record = self._ledger.find(key)
            if not record or not record.work(event.job_id):
                self._ledger.forget_job(self.name, event.job_id, key)
                return
            self._ledger.apply(key, event, context().settings(record.target.checkout))
        except Superseded:
            pass
        except UnreadableRecord as problem:
            if key not in self._unreadable:
                self._unreadable.add(key)
                log.warning("Leaving a PR alone: %s", problem)

    def _add_worker(self) -> None:
        number = next(number for number in itertools.count(1) if number not in self._workers)
        self._workers.add(number)
        threading.Thread(target=self._work, args=[number], daemon=True).start()

    def _work(self, number: int) -> None:
        # RQ lengthens the time-out of the client that it is given, but not of a socket that is already open.
        with connect(context().service) as connection:
            is_spare, handlers = number > self._size, Handlers(self._dispatch, self._failed)
            while not context().stopping:
                with suppress(RedisError):
                    worker = ThreadWorker(self._queue, f"{self._queue.name}-{number}", connection, handlers)
                    worker.work(max_idle_time=_SPARE_WORKER_IDLES if is_spare else None)
                with self._lock:
                    if is_spare and self._busy < len(self._workers) - 1:
                        self._workers.remove(number)
                        return
                time.sleep(0.5)

    def _dispatch(self, worker: ThreadWorker, job: Job) -> None:
        lane = repo_of(str(job.args[0])) if job.args else ""
        with self._lock:
            if job.id in self.taken:  # RQ can queue a job twice.
                may_run = False
            else:
                self.taken.add(job.id)
                is_a_tick = str(job.func_name).endswith(".tick")
                may_run = self._lanes.enter(lane, job, urgent=not is_a_tick) if self._lanes else True
            self._busy += may_run
            if self._lanes and self._busy >= len(self._workers) and len(self._workers) < MOST_WORKERS:
                self._add_worker()
        if not may_run:
            worker.put_aside(job)
            return
        next_job: Job | None = job
        while next_job:
            next_job = self._perform(worker, next_job, lane)

    def _perform(self, worker: ThreadWorker, job: Job, lane: str) -> Job | None:
        """Returns the next job of its lane."""
        try:
            worker.perform(job)
        except Exception as error:  # In RQ's own bookkeeping. If the job is still wanted, it will be missed.
            _log_unless_the_store_is_away(job, error)
        with self._lock:
            self.taken.discard(job.id)
            next_job = self._lanes.leave(lane) if self._lanes else None
            self._busy -= not next_job
        return next_job

    def _failed(self, job: Job, error: BaseException) -> None:
        """A failure counts against the job, unless the fault is the store's."""
        if not isinstance(error, UnreadableRecord):
            _log_unless_the_store_is_away(job, error)
        if not isinstance(error, RedisError) and str(job.func_name).startswith(_RECORD_JOBS):
            with suppress(RedisError):
                self._tell_record(str(job.args[0]), JobFailed(job.id, f"{type(error).__name__}: {error}"))


def _log_unless_the_store_is_away(job: Job, error: BaseException) -> None:
    if not isinstance(error, RedisError):
        log.error("%s failed:", job.description, exc_info=error)
