"""Running `setup_command`. Like an agent, it can be called off, and leaves no process behind."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path

from enqueue.times import span
from worker.agent.processes import kept_process
from worker.agent.transcript import Tail

_LINES_SHOWN = 8


def run_setup(
    words: list[str],
    folder: Path,
    environment: Mapping[str, str],
    log: Path,
    timeout: float,
    called_off: Callable[[], object],
) -> str | None:
    """Returns None if it succeeded. Otherwise the words for how it ended, with its last lines."""
    deadline = time.monotonic() + timeout
    with kept_process(words, folder, environment, log) as process:
        while not process.has_exited(patience=0.2):
            if called_off():
                return "was called off."
            if time.monotonic() > deadline:
                return f"was ended after {span(timeout)}. {_last_lines(log)}"
    if process.status == 0:
        log.unlink()
        return None
    return f"ended with status {process.status}. {_last_lines(log)}"


def _last_lines(log: Path) -> str:
    lines = deque((str(event.get("text", event))[:300] for event in Tail(log).events(final=True)), _LINES_SHOWN)
    return f"Its output is in {log}, and ends: {' | '.join(lines)}"
