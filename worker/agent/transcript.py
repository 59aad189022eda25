"""A run's transcript: the file that the agent writes to, read back in bounded memory."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from enqueue.times import DAY

KEEP_TRANSCRIPTS = 30 * DAY
LONGEST_LINE = 4 * 2**20
Event = dict[str, Any]


def transcripts(home: Path) -> Path:
    return home / "transcripts"


def transcript_of(run_id: str, home: Path) -> Path:
    return transcripts(home) / f"{run_id}.jsonl"


def patch_of(run_id: str, home: Path) -> Path:
    """What the run pushed, as `git log --patch` shows it."""
    return transcripts(home) / f"{run_id}.patch"


class Tail:
    """Reads on from where it stopped. A line that is not a JSON object comes as `{"type": "text"}`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.position = 0
        self._is_mid_line = False  # In a line that is too long, and is being skipped.

    def events(self, final: bool = False) -> Iterator[Event]:
        """The new events. An unfinished last line is left for the next call, unless this one is `final`."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self.position)
            while line := file.readline(LONGEST_LINE):
                whole = line.endswith(b"\n")
                if not whole and len(line) < LONGEST_LINE and not final:
                    return
                self.position += len(line)
                skip = self._is_mid_line or len(line) == LONGEST_LINE
                self._is_mid_line = not whole
                if not skip and line.strip():
                    yield _parse(line)


def parts(event: Event) -> list[Event]:
    """The text, tool calls and tool results of an assistant or user event."""
    message = event.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    return [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []


def _parse(line: bytes) -> Event:
    if line.startswith(b"{"):
        try:
            return dict(json.loads(line))
        except ValueError, RecursionError:
            pass
    return {"type": "text", "text": line.decode(errors="replace").strip()}
