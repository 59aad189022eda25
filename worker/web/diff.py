"""The text of `git log -p`, taken apart for showing."""

import re
from dataclasses import dataclass
from itertools import groupby

_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
# What would hide or reorder code on the screen. Nothing else is changed: a diff must be what was pushed.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SAID_BY_THE_HEADING = ("index ", "--- ", "+++ ")


@dataclass(frozen=True)
class FileDiff:
    name: str
    lines: list[tuple[str, str]]  # Each line's kind, and its text.

    def count(self, kind: str) -> int:
        return sum(its_kind == kind for its_kind, _ in self.lines)

    @property
    def stretches(self) -> list[tuple[str, str]]:
        """Lines of one kind together, which spares the browser an element for each."""
        groups = groupby(self.lines, key=lambda line: line[0])
        return [(kind, "\n".join(text for _, text in lines)) for kind, lines in groups]


@dataclass(frozen=True)
class CommitDiff:
    header: str
    files: list[FileDiff]

    @property
    def length(self) -> int:
        return sum(len(file.lines) for file in self.files)


def parse_patch(patch: str) -> list[CommitDiff]:
    """git indents a message and marks each line of a file, so neither can pass for the start of a commit or file."""
    visible = _INVISIBLE.sub("\ufffd", patch.replace("\r\n", "\n"))
    commits = []
    for text in filter(str.strip, re.split(r"(?m)^(?=commit )", visible)):
        header, *files = re.split(r"(?m)^diff --\w+ ", text)
        commits.append(CommitDiff(header.strip(), [_file(each) for each in files]))
    return commits


def note_on_the_cut(patch: str) -> str:
    """The last line of a patch that was too large to save whole."""
    last_line = patch.rstrip().rpartition("\n")[2]
    return last_line.strip("[]") if last_line.startswith("[") else ""


def _file(text: str) -> FileDiff:
    names, *lines = text.rstrip("\n").split("\n")
    start = next((index for index, line in enumerate(lines) if line.startswith("@@")), len(lines))
    notes = [("hunk", line) for line in lines[:start] if not line.startswith(_SAID_BY_THE_HEADING)]
    changes = [(_KINDS.get(line[:1], "same"), line) for line in lines[start:]]
    return FileDiff(_name(names), notes + changes)


def _name(names: str) -> str:
    """From `a/old b/new`. Both are given for a file that was renamed."""
    same = re.fullmatch(r'"?a/(.+?)"? "?b/\1"?', names)
    return same[1] if same else names
