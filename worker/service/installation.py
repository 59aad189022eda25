"""What is installed on disk now, in enough detail to tell that it has changed."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import enqueue
import worker

_PACKAGE_FILES = [enqueue.__file__, worker.__file__]
_STARTED_AS = os.path.abspath(sys.argv[0])


class Installation(NamedTuple):
    program: str  # The `pr-monitor` that a restart would run.
    stamps: dict[str, tuple[int, ...] | None]  # Each file's inode, size and time, or None if it is missing.


def current_installation() -> Installation:
    program = _program()
    paths = [program, sys.executable, *_package_files()]
    return Installation(program, {path: _stamp(path) for path in paths})


def _program() -> str:
    """The command that started us, or the one on PATH if this installation is gone."""
    if all(map(os.path.exists, [_STARTED_AS, sys.executable, *_PACKAGE_FILES])):
        return _STARTED_AS
    return shutil.which("pr-monitor") or _STARTED_AS


def _package_files() -> Iterator[str]:
    for package_file in _PACKAGE_FILES:
        for folder, subfolders, names in os.walk(Path(package_file).parent):
            subfolders[:] = filter(_is_source, subfolders)
            yield from (os.path.join(folder, name) for name in filter(_is_source, names))


def _is_source(name: str) -> bool:
    return name != "__pycache__" and not name.startswith(".")


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
