"""Ending every process of a run. They are known by a variable that they inherit, and by their descent."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

from enqueue import RUN_VARIABLE

GRACE = 3


def end_processes(transcripts: Path, first: signal.Signals = signal.SIGTERM) -> None:
    """End the run that has this transcript, or every run that has one in this folder."""
    started, warned = time.monotonic(), set[psutil.Process]()
    while processes := _find(transcripts, warned):
        waited = time.monotonic() - started
        if waited > 3 * GRACE:
            return  # What SIGKILL does not end belongs to another user, or is stuck in the kernel.
        for process in processes if waited > GRACE else processes - warned:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL if waited > GRACE else first)
        warned |= processes
        time.sleep(0.05)


def _find(transcripts: Path, known: set[psutil.Process]) -> set[psutil.Process]:
    found, children = [], dict[int, list[psutil.Process]]()
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                children.setdefault(process.ppid(), []).append(process)
                if process in known or Path(process.environ().get(RUN_VARIABLE, "")).is_relative_to(transcripts):
                    found.append(process)
    for process in found:  # The list grows as it is walked.
        found += children.pop(process.pid, [])
    return set(found)
