"""The ticks part: the scheduler loop, and the workers of ticks, watches and notifications."""

import time
from pathlib import Path

from rq.scheduler import RQScheduler
from rq.serializers import JSONSerializer

from enqueue import outbox
from enqueue.text import plain
from worker.jobs import watch
from worker.jobs.context import context, log
from worker.jobs.lanes import TICK_WORKERS
from worker.service.serve import serve
from worker.service.workers import Crew


class Clock:
    """In place of RQ's scheduler process, which stalls for 13 minutes after a crash or an outage."""

    def __init__(self) -> None:
        self.ctx = context()
        ledger = self.ctx.ledger
        queues = [ledger.queue("ticks"), ledger.queue("runs")]
        # Under a fixed name it takes its own lock straight back after a restart.
        self.scheduler = RQScheduler(queues, ledger.redis, serializer=JSONSerializer, name=ledger.box)
        self.locked_until = 0.0
        self.next_watch: dict[str, float] = {}
        self.unreadable: set[Path] = set()

    def every_second(self) -> None:
        if time.time() > self.locked_until:
            if not self.locked_until:
                log.info("Ticks are running.")
            self.locked_until = time.time() + (20 if len(self.scheduler.acquire_locks()) == 2 else 0)
        self.empty_outbox()
        self.scheduler.enqueue_scheduled_jobs()
        self.start_watches()

    def empty_outbox(self) -> None:
        for path, order in outbox.waiting(self.ctx.service.home).items():
            if order:
                outbox.deliver(path, order, self.ctx.ledger)
                log.info("%s %s: taken from the outbox.", order.target, order.kind)
            elif path not in self.unreadable:
                self.unreadable.add(path)
                log.warning("%s is not an order that this release can read; it stays where it is.", path)

    def start_watches(self) -> None:
        ledger, now = self.ctx.ledger, round(time.time())
        followed = {key.rpartition("#")[0]: key for key in ledger.watched()}
        for repo, key in followed.items():
            if now < max(self.next_watch.get(repo, 0), watch.not_before.get(repo, 0) - 1):
                continue
            for record in ledger.records([key]):
                checkout = record.target.checkout
                every = self.ctx.settings(checkout).watch_every if checkout.repo.forge != "script" else 0
                if every and repo in self.next_watch:  # The first look waits: a tick has only just read the PR.
                    description = plain(f"watch {checkout.repo.slug}")
                    ledger.queue("ticks").enqueue_call(
                        watch.WATCH,
                        args=[repo],
                        description=description,
                        result_ttl=0,
                        failure_ttl=3600,
                        ttl=int(every) + 1,
                        at_front=True,
                    )
                self.next_watch[repo] = now + (every or 10)


def main() -> int:
    serve([Crew("ticks", TICK_WORKERS), Crew("notices", 2)], Clock().every_second)
    return 0
