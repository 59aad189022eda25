"""Keeping this process on one core while it has a backlog, on Linux.

Only one thread runs Python at a time. When many are busy, passing that turn between cores takes a fifth of the time.
"""

import os
import sys
import threading
from contextlib import suppress

BACKLOG = 50  # Jobs that are due.


class Cores:
    """A program that is started inherits the limit, so it is lifted as soon as the backlog is gone."""

    def __init__(self) -> None:
        self._has_backlog = False
        if sys.platform == "linux":
            self._every_core = os.sched_getaffinity(0)

    def adjust(self, jobs_due: int) -> None:
        had_backlog, self._has_backlog = self._has_backlog, jobs_due >= BACKLOG
        if sys.platform != "linux" or self._has_backlog == had_backlog:
            return
        cores = {min(self._every_core)} if self._has_backlog else self._every_core
        for thread in threading.enumerate():
            with suppress(OSError):  # The thread has ended, or a container forbids it.
                os.sched_setaffinity(thread.native_id or 0, cores)
