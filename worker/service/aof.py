"""Repairs the end of the store's append-only file (AOF), as a power loss or a full disk can leave it.

`redis-check-aof --fix` cuts at the first damage wherever it is, and so can drop acknowledged claims. We cut only
if no whole command follows the damage.
"""

import logging
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from enqueue.errors import Problem

# A command is `*COUNT`, then `$LENGTH` and the bytes of each word. Each of these ends with CRLF.
_COMMAND_HEADER = re.compile(rb"\*([1-9][0-9]{0,9})\r\n")
_WORD_HEADER = re.compile(rb"\$([0-9]{1,10})\r\n")
_CRLF = b"\r\n"

log = logging.getLogger("pr-monitor")


class _Command(NamedTuple):
    name: bytes
    end: int


def repair_end(folder: Path, check_program: str) -> None:
    """The store of `folder` must not be running. `check_program` is named in the remedy for other damage."""
    manifest = folder / "appendonlydir" / "appendonly.aof.manifest"
    if not (path := _newest_file(manifest)):
        return
    data = path.read_bytes()
    committed, readable = _scan(data)
    if committed == len(data):
        return
    if _has_command_after(data, readable):
        raise Problem(
            f"{path} is damaged at byte {readable} of {len(data)}, and cutting it there would drop the claims that "
            f"follow; restore {folder} from a backup, or accept that a review may be fixed twice, copy the file "
            f"and run: {check_program} --fix {manifest}"
        )
    copy = folder / f"{path.name}.damaged-{time.time_ns()}"
    _write_durably(copy, data)
    os.truncate(path, committed)
    log.warning("The end of %s was damaged, and is cut at byte %d of %d. A copy: %s", path, committed, len(data), copy)


def _newest_file(manifest: Path) -> Path | None:
    """The file that was being appended to. The manifest lists such incremental files oldest first."""
    if not manifest.exists():
        return None
    names = re.findall(r"(?m)^file (\S+) .*\btype i\b", manifest.read_text(errors="replace"))
    return manifest.with_name(names[-1]) if names else None


def _scan(data: bytes) -> tuple[int, int]:
    """Where the last whole transaction ends, and where the last whole command ends."""
    committed = readable = 0
    in_transaction = False
    while command := _command_at(data, readable):
        readable = command.end
        if command.name in (b"MULTI", b"EXEC"):
            in_transaction = command.name == b"MULTI"
        if not in_transaction:
            committed = readable
    return committed, readable


def _has_command_after(data: bytes, position: int) -> bool:
    return any(_command_at(data, header.start()) for header in _COMMAND_HEADER.finditer(data, position))


def _command_at(data: bytes, position: int) -> _Command | None:
    if not (header := _COMMAND_HEADER.match(data, position)):
        return None
    name = b""
    position = header.end()
    for index in range(int(header[1])):
        if not (word := _WORD_HEADER.match(data, position)):
            return None
        word_end = word.end() + int(word[1])
        if not data.startswith(_CRLF, word_end):
            return None
        if index == 0:
            name = data[word.end() : word_end].upper()
        position = word_end + len(_CRLF)
    return _Command(name, position) if name.isalpha() else None


def _write_durably(path: Path, data: bytes) -> None:
    try:
        with path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        path.unlink(missing_ok=True)
        raise
