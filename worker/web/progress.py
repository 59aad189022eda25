"""A running agent's latest steps: its own words, and which tools it calls.

A tool's output may hold secrets, and so may a command or the text of an edit. None of these is taken.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path

from enqueue.text import plain
from worker.agent.transcript import Event, Tail, parts
from worker.web.formats import prose

MOST_STEPS = 12
_MOST_BYTES_AT_ONCE = 2 * 2**20


@dataclass(frozen=True)
class AgentStep:
    number: int
    tool: str  # Empty for the agent's words.
    text: str


class Progress:
    def __init__(self, transcript: Path) -> None:
        self._tail, self._lock, self._numbers = Tail(transcript), threading.Lock(), count(1)
        self._steps: deque[tuple[int, str, str]] = deque(maxlen=MOST_STEPS)

    def latest(self) -> list[AgentStep]:
        """Reads only what is new, and of that only the end."""
        with self._lock, suppress(FileNotFoundError):
            self._tail.position = max(self._tail.position, self._tail.path.stat().st_size - _MOST_BYTES_AT_ONCE)
            for event in self._tail.events():
                self._steps.extend((next(self._numbers), tool, text) for tool, text in _steps_in(event))
            return [AgentStep(number, plain(tool, 60), prose(text)) for number, tool, text in self._steps]
        return []


@lru_cache(maxsize=64)
def progress_of(transcript: Path) -> Progress:
    return Progress(transcript)


def _steps_in(event: Event) -> Iterator[tuple[str, str]]:
    for part in parts(event) if event.get("type") == "assistant" else []:
        if part.get("type") == "text" and part.get("text"):
            yield "", str(part["text"])
        elif part.get("type") == "tool_use":
            given = part["input"] if isinstance(part.get("input"), dict) else {}
            yield str(part.get("name")), str(given.get("description") or Path(str(given.get("file_path", ""))).name)
