"""Asking psutil about other processes, any of which may be gone, or closed to us."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# On macOS, psutil also lets the last three through when a system call fails for one process.
UNREADABLE = (psutil.Error, OSError, SystemError, RuntimeError)


def all_processes() -> Iterator[psutil.Process]:
    """Not `psutil.process_iter`, whose cache is shared between threads, and which stops at such an error."""
    for pid in psutil.pids():
        with suppress(*UNREADABLE):
            yield psutil.Process(pid)


def works_in(process: psutil.Process, folder: Path) -> bool:
    """Whether its working directory is in this folder, which a Mac's disk may know by another spelling."""
    with suppress(*UNREADABLE):
        folder = folder.resolve()
        theirs = Path(*Path(process.cwd()).parts[: len(folder.parts)])
        # The names come first, since touching a stranger's folder can hang, or make macOS ask for permission.
        return _folded(theirs) == _folded(folder) and theirs.samefile(folder)
    return False


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFD", str(path)).casefold()
