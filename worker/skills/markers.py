"""Refusing to push the markers of a conflict."""

from collections import Counter
from dataclasses import dataclass

from enqueue.errors import Problem
from worker.workspace.git import Git, split

_MARKER = r"^(<{7,}|>{7,}|\|{7,}) "
_DIVIDER = "^={7}\r?$"  # It may also underline a heading, so it is looked for only where there was a conflict.


@dataclass(frozen=True)
class MarkerCheck:
    git: Git
    base: str  # The tracking ref of the PR's base.
    conflicted: list[str]  # The files that conflict with it.

    def require_none_since(self, pushed: str) -> None:
        """Refuse new markers. A file may keep as many as it has on the branch or the base, as in a test's sample."""
        changed = split(self.git("diff", "--name-only", "-z", "--no-textconv", f"-G{_MARKER}", pushed, "HEAD"))
        base = self.git.resolve(self.base)
        parents = [pushed, base] if base else [pushed]
        left: set[str] = set()
        for pattern, files in ((_MARKER, changed), (_DIVIDER, self.conflicted)):
            allowed = Counter[str]()
            for parent in parents:
                allowed |= self._count(pattern, parent, files)  # This keeps the larger count.
            left.update(self._count(pattern, "HEAD", files) - allowed)
        if left:
            raise Problem(
                f"conflict markers are left in {', '.join(sorted(left))}; take them out, commit, and run this again"
            )

    def _count(self, pattern: str, commit: str, files: list[str]) -> Counter[str]:
        """How many lines of each file match."""
        if not files:
            return Counter()
        found = self.git.ask("grep", "-czE", pattern, commit, "--", *(f":(literal){name}" for name in files)) or ""
        pairs = (line.partition("\0") for line in found.split("\n"))
        return Counter({name.removeprefix(f"{commit}:"): int(count) for name, _, count in pairs if count})
