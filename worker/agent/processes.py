"""Starting and ending the processes of a run. They are known by a variable that they inherit, and by descent.

On macOS, an orphan whose environment is hidden is known by the keeper's mark and by its working directory.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from enqueue import RUN_VARIABLE
from enqueue.process_table import UNREADABLE, all_processes, works_in
from worker.agent import keeper

# Claude Code reports its cost after SIGINT, but not after SIGTERM. Each signal comes with the seconds that it gets.
_SIGNALS = [(signal.SIGINT, 2.5), (signal.SIGTERM, 3), (signal.SIGKILL, 3)]
LONGEST_ENDING = 5.5  # The seconds from SIGINT to SIGKILL.
# Found now, since an upgrade may take the package or its virtual environment away.
_KEEPER = Path(keeper.__file__).read_text("utf-8")
_PYTHON = os.path.realpath(sys.executable)


@dataclass
class KeptProcess:
    _status_pipe: int  # The pipe on which its keeper writes its exit status.
    exited_by_itself: bool = False
    status: int | None = None  # Stays None if we end it, or its keeper is killed.

    def has_exited(self, patience: float) -> bool:
        if not select.select([self._status_pipe], [], [], patience)[0]:
            return False
        written = os.read(self._status_pipe, 16)
        self.status = int(written) if written else None
        self.exited_by_itself = True
        return True


@contextmanager
def kept_process(words: list[str], folder: Path, environment: Mapping[str, str], log: Path) -> Iterator[KeptProcess]:
    """Run a program under a keeper, printing to `log`. On leaving, end it with all that it has started."""
    log.parent.mkdir(mode=0o700, exist_ok=True)
    read_end, write_end = os.pipe()
    with open(read_end):  # Each end is opened only so that leaving the block closes it.
        with open(write_end), open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
            try:
                keeper_process = subprocess.Popen(
                    [_PYTHON, "-I", "-S", "-c", _KEEPER, str(write_end), *words],
                    cwd=folder,
                    env={**environment, RUN_VARIABLE: str(log), "PWD": str(folder)},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[write_end],
                    start_new_session=True,
                )
            except OSError:
                log.unlink()  # A log means that the program may have started.
                raise
        process = KeptProcess(read_end)
        try:
            yield process
        finally:
            end_processes(log, folder, keeper_process.pid, interrupt=process.status is None)
            keeper_process.kill()
            keeper_process.wait()


def end_processes(
    transcripts: Path, folder: Path | None = None, keeper_pid: int | None = None, interrupt: bool = True
) -> None:
    """End the processes of one run, given its transcript, or of all runs, given the folder of transcripts.

    `folder` is where they worked. What outlasts SIGKILL belongs to another user, or is stuck in the kernel.
    """
    known: set[psutil.Process] = set()  # A descendant stays ours once its parent has ended.

    def is_ours(process: psutil.Process) -> bool:
        if process in known or process.pid == keeper_pid:
            return True
        if environment := _environment_of(process):
            return Path(environment.get(RUN_VARIABLE, "")).is_relative_to(transcripts)
        return folder is not None and _is_marked_orphan(process) and works_in(process, folder)

    for number, patience in _SIGNALS if interrupt else _SIGNALS[1:]:
        deadline = time.monotonic() + patience
        signalled: set[psutil.Process] = set()
        while time.monotonic() < deadline:
            if not (processes := _with_descendants(is_ours)):
                return
            for process in sorted(processes - signalled, key=lambda process: process.pid):
                with suppress(*UNREADABLE):
                    process.send_signal(number)
            signalled |= processes
            known |= processes
            time.sleep(0.05)


def _with_descendants(is_wanted: Callable[[psutil.Process], bool]) -> set[psutil.Process]:
    found = []
    children: dict[int, list[psutil.Process]] = {}
    for process in all_processes():
        with suppress(*UNREADABLE):
            if process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                children.setdefault(process.ppid(), []).append(process)
                if is_wanted(process):
                    found.append(process)
    for process in found:  # The list grows as it is walked.
        found += children.pop(process.pid, [])
    return set(found)


def _environment_of(process: psutil.Process) -> dict[str, str]:
    """Empty if it is hidden, as that of /bin/sh, /bin/zsh and the rest of Apple's programs is."""
    with suppress(*UNREADABLE):
        return process.environ()
    return {}


def _is_marked_orphan(process: psutil.Process) -> bool:
    """A person's shell has a terminal, and what it starts lacks the keeper's mark."""
    if sys.platform == "linux":  # There the keeper adopts orphans, and marks nothing.
        return False
    return process.ppid() == 1 and keeper.is_marked(process.nice()) and process.terminal() is None
