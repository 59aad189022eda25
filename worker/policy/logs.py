"""Cutting a CI log down to the part around its failure. Every step takes linear time."""

import re
from collections.abc import Iterable

from enqueue.text import plain

MOST_CHARACTERS = 6000
END_IS_MISSING = "The end of this log is missing:"
_FOR_THE_ENDING = 2000  # The least that the last words of the failed step get.
_LONGEST_LINE = 500
_LINES_BEFORE, _LINES_AFTER = 4, 12
_GAP = "[...]"

_CSI = r"[0-?]*[ -/]*[@-~]?"  # Such as a colour.
_OSC = r"[^\x07\x1b\x9c\n]*"  # Such as a link, up to its terminator.
_ESCAPE_SEQUENCE = re.compile(rf"\x1b\[{_CSI}|\x9b{_CSI}|\x1b[]PX^_]{_OSC}|\x9d{_OSC}|\x1b[ -/]*[0-~]")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff]")
# These two start with fixed text, which is several times quicker to look for.
# GitLab follows the time with the number and kind of the stream, as in `01O `.
_TIME_STAMP = re.compile(r"(?m)\n\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z(?: [0-9a-f]{2}[OE][ +]| |(?=\r?$))")
_SECTION_MARKER = re.compile(r"section_(?:start|end):\d+:[\w.-]+(?:\[[\w=,]*\])?\r?")

_RUNNERS_ERROR = re.compile(r"##\[error\]|::error\b|\s*❌ +Failure - ")
_CLEAN_UP = re.compile(
    r"Post job cleanup\.|Cleaning up orphan processes|##\[section\]Starting: (?:Post-job|Finalize Job)"
    r"|Running after.script|Uploading artifacts for failed job|Cleaning up (?:project directory|file based variables)"
)
_SIGN_AT_THE_START = re.compile(rf"{_RUNNERS_ERROR.pattern}|E {{3}}|\s*not ok\b|\s*[●✕✗] ")
_FAILED = re.compile(r"\bFAIL(?:ED|URES?)?\b")
_ERROR_MESSAGE = re.compile(r"(?:\b(?:error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?|Error|Exception): ")
_LAST_WORDS = ("ERROR: Job failed", END_IS_MISSING)  # GitLab gives its reason, such as a time-out, after the clean-up.


def around_the_failure(log: str) -> str:
    """How the failed step ended, and then as many of the signs of failure before that as fit, from the first on."""
    lines = _as_displayed(log)
    end, excerpt = _end_of_failed_step(lines), _Excerpt(lines)
    excerpt.add(number for number in range(len(lines))[-2:] if lines[number].startswith(_LAST_WORDS))
    excerpt.add(reversed(range(end)), up_to=_FOR_THE_ENDING)
    for number, line in enumerate(lines[:end]):
        if _shows_a_failure(line):
            before, after = range(number)[-_LINES_BEFORE:], range(number, end)[: _LINES_AFTER + 1]
            if not excerpt.add([*after, *reversed(before)]):
                break
    excerpt.add(reversed(range(end)))
    return str(excerpt)


def _shows_a_failure(line: str) -> bool:
    """Looking for plain text is several times quicker than a search by pattern, so that comes first."""
    return bool(
        _SIGN_AT_THE_START.match(line)
        or ("FAIL" in line and _FAILED.search(line))
        or (": " in line and _ERROR_MESSAGE.search(line))
        or "panicked at" in line
        or "Traceback (most recent call last)" in line
        or "Segmentation fault" in line
    )


def _as_displayed(log: str) -> list[str]:
    """The lines that are not blank. Of one that was redrawn, such as a progress bar, only its last state."""
    text = _CONTROL_CHARACTER.sub("", _ESCAPE_SEQUENCE.sub("", log))
    text = _TIME_STAMP.sub("\n", f"\n{text}")
    text = _SECTION_MARKER.sub("\n", text).replace("##[endgroup]", "\n")
    lines = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
    return [line.expandtabs(4) for line in lines if line]


def _end_of_failed_step(lines: list[str]) -> int:
    """The number of the first line after it. An error in the clean-up counts only if there was none before."""
    clean_up = next((number for number, line in enumerate(lines) if number and _CLEAN_UP.match(line)), len(lines))
    errors = [number for number, line in enumerate(lines) if _RUNNERS_ERROR.match(line)]
    if not errors:
        return clean_up
    last = max((number for number in errors if number < clean_up), default=errors[0])
    # An error may have several lines, and only its first is marked.
    following = range(last + 1, len(lines))[:_LINES_AFTER]
    next_steps = (number for number in following if number == clean_up or lines[number].startswith("##["))
    return next(next_steps, following.stop)


class _Excerpt:
    """Some of a log's lines, in the log's order."""

    def __init__(self, lines: list[str]) -> None:
        self._lines, self._chosen, self._size = lines, dict[int, str](), 0

    def add(self, numbers: Iterable[int], up_to: int = MOST_CHARACTERS) -> bool:
        """Says whether all of them fitted."""
        for number in numbers:
            if number in self._chosen:
                continue
            line = _safe_and_short(self._lines[number])
            neighbours = (number - 1 in self._chosen) + (number + 1 in self._chosen)
            size = self._size + len(line) + 1 + (1 - neighbours) * (len(_GAP) + 1)
            if size > up_to:
                return False
            self._chosen[number], self._size = line, size
        return True

    def __str__(self) -> str:
        shown = []
        for number, line in sorted(self._chosen.items()):
            if number and number - 1 not in self._chosen:
                shown.append(_GAP)
            shown.append(line)
        return "\n".join(shown)


def _safe_and_short(line: str) -> str:
    """Secrets are hidden first, as a cut could leave half of one."""
    line, half = plain(line, limit=len(line) + _LONGEST_LINE), _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]}…{line[-half:]}"
