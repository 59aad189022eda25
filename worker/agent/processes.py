"""Starting and ending the processes of a run. They are known by a variable that they inherit, and by descent."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from enqueue import RUN_VARIABLE
from worker.agent import keeper

GRACE = 3


@dataclass
class KeptProcess:
    _report: int  # The pipe on which its keeper writes its exit status.
    first_signal: signal.Signals = signal.SIGTERM

    def has_exited(self, patience: float) -> bool:
        return bool(select.select([self._report], [], [], patience)[0])

    def exit_status(self) -> int | None:
        """None if its keeper was killed."""
        status = os.read(self._report, 16)
        return int(status) if status else None


@contextmanager
def kept_process(words: list[str], folder: Path, environment: Mapping[str, str], log: Path) -> Iterator[KeptProcess]:
    """A program that prints to `log`. On leaving, it is ended with all that it has started."""
    log.parent.mkdir(mode=0o700, exist_ok=True)
    report, to_report = os.pipe()
    with open(report):
        with open(to_report), open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
            parent = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, str(to_report), *words],
                cwd=folder,
                env={**environment, RUN_VARIABLE: str(log), "PWD": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[to_report],
                start_new_session=True,
            )
        process = KeptProcess(report)
        try:
            yield process
        finally:
            end_processes(log, process.first_signal)
            parent.kill()
            parent.wait()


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
