"""The ticks part: the scheduler loop, the watch, adoption, and the workers of ticks and notifications."""

import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from enqueue.ledger import outbox
from enqueue.ledger.events import ClockSetBack
from enqueue.ledger.storage import UnreadableRecord
from enqueue.ledger.transitions import Superseded
from enqueue.targets import repo_of
from worker.context import context, log
from worker.service.adopter import Adopter
from worker.service.cores import Cores
from worker.service.looks import Looks
from worker.service.pool import WorkerPool
from worker.service.rq_adapter import Scheduler
from worker.service.serve import serve
from worker.service.watcher import Watcher

_CLOCK_SLACK = 5


class Clock:
    def __init__(self) -> None:
        self.ctx, self.ledger = context(), context().ledger
        self.scheduler = Scheduler([self.ledger.queues.named(name) for name in ("ticks", "runs")], self.ledger.box)
        self.watcher, self.adopter = Watcher(), Adopter(Looks("adopt"))
        self.cores = Cores()
        self.undeliverable: set[Path] = set()
        self.last_time: float | None = None

    def every_second(self) -> None:
        now = time.time()
        if self.last_time is None or now < self.last_time - _CLOCK_SLACK:
            self.restart_waits_from_the_future()
        if self.last_time is None:
            log.info("Ticks are running.")
        self.last_time = now
        self.empty_outbox()
        self.cores.adjust(jobs_due=len(self.ledger.due("ticks", now)))
        self.scheduler.enqueue_due_jobs()
        followed = self.followed()
        self.watcher.every_second(followed)
        self.adopter.every_second(followed)

    def restart_waits_from_the_future(self) -> None:
        """After the clock has been set back, which may also have happened while the service was down."""
        keys = {key for queue in ("ticks", "runs") for key in self.ledger.due(queue, float("inf")).values()}
        for record in self.ledger.records(keys):
            if any(work.scheduled_at > time.time() + _CLOCK_SLACK for work in record.pending):
                with suppress(Superseded, UnreadableRecord):
                    self.ledger.apply(record.key, ClockSetBack(), self.ctx.settings(record.target.checkout))

    def empty_outbox(self) -> None:
        for path, order in outbox.waiting(self.ctx.service.home).items():
            with suppress(UnreadableRecord):
                if order:
                    outbox.deliver(path, order, self.ledger, self.ctx.settings(order.target.checkout))
                    log.info("%s %s: taken from the outbox.", order.target, order.kind)
                    continue
            if path not in self.undeliverable:
                self.undeliverable.add(path)
                log.warning("This release cannot read %s, or its PR's record; it stays where it is.", path)

    def followed(self) -> dict[str, list[str]]:
        """The keys of the followed PRs, by repository."""
        followed = defaultdict(list)
        for key in self.ledger.watched():
            followed[repo_of(key)].append(key)
        return followed


def main() -> int:
    ticks = WorkerPool("ticks", 2, by_repository=True)
    jobs = ["worker.jobs.tick", "worker.jobs.judge", "worker.jobs.notify"]
    jobs += ["worker.setup.doctor_checks", "worker.setup.folder_access"]
    serve([ticks, WorkerPool("notices", 2)], jobs, Clock().every_second)
    return 0
