"""A conversation's note of what the hook owes it: one JSON object to a line. The hook's fast path imports this."""

import json
import os
import re
import time

Entry = dict[str, str]
_KEEP_FOR = 7 * 86400


class Note:
    def __init__(self, session: str) -> None:
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._folder = os.path.join(cache, "pr-monitor", "conversations")
        self._path = os.path.join(self._folder, re.sub(r"[^\w-]", "_", session)[:100] + ".jsonl")

    def read(self) -> list[Entry]:
        """Its entries, without any line that is cut short or garbled."""
        try:
            with open(self._path, "rb") as file:
                return [entry for line in file if (entry := _parse(line))]
        except FileNotFoundError:
            return []

    def append(self, **entry: str) -> None:
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        self._sweep()
        with open(self._path, "a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps(entry)}\n")  # The first newline ends a line that was cut short.

    def remove(self) -> None:
        try:
            os.remove(self._path)
        except FileNotFoundError:
            return

    def _sweep(self) -> None:
        for note in os.scandir(self._folder):
            try:
                if note.stat().st_mtime < time.time() - _KEEP_FOR:
                    os.remove(note)
            except OSError:
                continue  # Other conversations' hooks sweep at the same time.


def _parse(line: bytes) -> Entry | None:
    try:
        entry = json.loads(line.decode())
    except ValueError:
        return None
    if not isinstance(entry, dict) or not all(isinstance(value, str) for value in entry.values()):
        return None
    return None if "pr" in entry and "folder" not in entry else entry
