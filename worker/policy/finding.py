"""Something on a PR that an agent could be asked to deal with."""

from dataclasses import dataclass
from typing import Literal

from worker.policy.answers import PostedAnswer

Source = Literal["review", "thread", "request", "ci", "conflict"]


@dataclass(frozen=True)
class Finding:
    id: str
    source: Source
    author: str
    text: str
    path: str | None = None
    line: int | None = None
    blocking: bool = True

    @property
    def origin(self) -> str:
        others = {"ci": f"check {self.author}", "conflict": "conflict"}
        return others.get(self.source, f"{self.source} by {self.author}")


@dataclass(frozen=True)
class Candidate:
    """A finding from outside the protocol, with all that decides whether it counts."""

    finding: Finding
    at: float = 0  # When it arose.
    skipped: str = ""  # Why it does not count. Then it has no text, since an outsider may have written that.
    answer: PostedAnswer | None = None
    is_by_a_person: bool = False
    is_a_verdict: bool = False  # A formal request for changes, which only its author can take back.

    @property
    def is_open(self) -> bool:
        return not self.skipped and not self.answer

    @property
    def why(self) -> str:
        if self.answer:
            return f"it was answered: {self.answer.outcome}"
        return self.skipped or "it is open"
