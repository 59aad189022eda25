"""Deleting what runs leave on disk, once it is of no more use."""

import time
from contextlib import suppress

from redis import RedisError

from worker.agent.transcript import KEEP_TRANSCRIPTS, transcripts
from worker.context import context
from worker.workplace import is_reserved
from worker.workspace.local_files import remove
from worker.workspace.pool import delete_unused_caches, tidy

_HOUR = 3600


class Tidier:
    def __init__(self) -> None:
        self.ctx = context()
        self.next_sweep = 0.0

    def run(self) -> None:
        """Never returns. Give it a thread of its own, since removing a large workspace takes a while."""
        while True:
            with suppress(RedisError, OSError):
                if time.monotonic() > self.next_sweep:
                    self.sweep()
                tidy(self.ctx.service.home, self.ctx.service.max_agents, is_reserved)
            time.sleep(3)

    def sweep(self) -> None:
        """The hourly part: expired records, unused caches, and old transcripts, patches and leftovers."""
        home = self.ctx.service.home
        self.ctx.ledger.forget_expired()
        self.next_sweep = time.monotonic() + _HOUR
        delete_unused_caches(home)
        for path in (*transcripts(home).glob("*.jsonl"), *transcripts(home).glob("*.patch"), *home.glob("leftovers/*")):
            if path.stat().st_mtime < time.time() - KEEP_TRANSCRIPTS:
                remove(path)
