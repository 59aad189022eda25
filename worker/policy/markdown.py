"""Where a Markdown text shows code: its closed fences and its code spans. Both searches take linear time."""

import re
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

# A fence may be indented, or follow a list's marker. Backticks with more backticks after them open a span instead.
_FENCE = re.compile(
    r"(?<![^\r\n])(?P<lead>[-+*.)\d \t]*+)(?P<run>`{3,}+(?![^`\r\n]*+`)|~{3,}+)(?P<info>[^\r\n]*+)", re.ASCII
)
# A span cannot leave its paragraph, which ends at a blank line, an HTML comment, a heading or a list item.
_PARAGRAPH_END = re.compile(r"(?:\r\n?+|\n)[ \t]*+(?:[\r\n]\s*+|(?=<!--|(?:#++|[-+*]|\d++[.)])[ \t]))", re.ASCII)
_BACKTICKS = re.compile(r"\\\\|(?P<escape>\\?)(?P<run>`++)")
_MOST_EXTRA_INDENT = 3  # A fence that is indented further than this inside another is that one's content.


class CodeRanges:
    """`position in CodeRanges(text)` tells whether that character is shown as code."""

    def __init__(self, text: str) -> None:
        self._ranges: list[range] = []
        prose_start = 0
        for fence in _closed_fences(text):
            self._ranges += _spans(text, prose_start, fence.start)
            self._ranges.append(fence)
            prose_start = fence.stop
        self._ranges += _spans(text, prose_start, len(text))

    def __contains__(self, position: int) -> bool:
        started = bisect_right(self._ranges, position, key=lambda code: code.start)
        return started > 0 and position in self._ranges[started - 1]


class _FenceLine(NamedTuple):
    start: int
    end: int
    indent: int
    character: str
    length: int
    is_bare: bool  # Only a fence that is alone on its line can close another.

    def closes(self, opener: _FenceLine) -> bool:
        matches = self.character == opener.character and self.length >= opener.length
        return self.is_bare and matches and self.indent <= opener.indent + _MOST_EXTRA_INDENT


def _fence_lines(text: str) -> Iterator[_FenceLine]:
    if "```" not in text and "~~~" not in text:
        return
    for match in _FENCE.finditer(text):
        lead, run, info = match.groups()
        is_bare = not (lead + info).strip()
        yield _FenceLine(match.start(), match.end(), len(lead.expandtabs(4)), run[0], len(run), is_bare)


def _closed_fences(text: str) -> Iterator[range]:
    lines = list(_fence_lines(text))
    closable = _closable(lines)
    opener = None
    for line in lines:
        if opener and line.closes(opener):
            yield range(opener.start, line.end)
            opener = None
        elif not opener and line in closable:
            opener = line


def _closable(lines: list[_FenceLine]) -> set[_FenceLine]:
    """The lines that a long enough bare fence follows. Any other is unclosed, and is read as prose."""
    closable = set()
    longest = {"`": 0, "~": 0}
    for line in reversed(lines):
        if line.length <= longest[line.character]:
            closable.add(line)
        elif line.is_bare:
            longest[line.character] = line.length
    return closable


def _spans(text: str, start: int, end: int) -> Iterator[range]:
    if text.find("`", start, end) < 0:
        return
    for paragraph_end in _PARAGRAPH_END.finditer(text, start, end):
        yield from _spans_in_paragraph(text, start, paragraph_end.start())
        start = paragraph_end.end()
    yield from _spans_in_paragraph(text, start, end)


def _spans_in_paragraph(text: str, start: int, end: int) -> Iterator[range]:
    """A span runs from some backticks to the next run of exactly as many."""
    runs = [match for match in _BACKTICKS.finditer(text, start, end) if match["run"]]
    ends_by_length: defaultdict[int, deque[int]] = defaultdict(deque)
    for run in runs:
        ends_by_length[len(run["run"])].append(run.end())

    prose_start = start
    for run in runs:
        if run.end() <= prose_start:
            continue
        ends = ends_by_length[len(run["run"]) - len(run["escape"])]  # An escaped backtick opens nothing.
        while ends and ends[0] <= run.end():
            ends.popleft()
        if ends:
            prose_start = ends[0]
            yield range(run.start(), prose_start)
