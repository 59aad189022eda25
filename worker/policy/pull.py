"""A pull request, as any forge reports it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

State = Literal["open", "closed", "merged"]
Mergeable = Literal["mergeable", "conflicting", "unknown"]
# An `optional` check has failed, and is allowed to. One that was skipped, or is neutral, has `passed`.
CheckState = Literal["pending", "passed", "failed", "cancelled", "optional"]


@dataclass(frozen=True)
class Comment:
    """A comment, or the body of a formal review."""

    created_at: datetime
    author: str
    trusted: bool
    body: str
    edited_at: datetime | None = None
    id: str = ""  # The forge's, and unique within the PR.
    is_mine: bool = False  # By the token's own account.
    is_listed: bool = False  # Its author is in `trusted_authors`.


@dataclass(frozen=True)
class Glance:
    """As much of a PR as a forge's list of them shows. The watch compares these."""

    state: State
    draft: bool
    labels: Iterable[str]
    head: str
    updated_at: str

    @property
    def digest(self) -> str:
        facts = (self.state, self.draft, sorted(self.labels), self.head, self.updated_at)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class PullRequest(Glance):
    repo: str  # The repository's current name.
    number: int
    title: str
    url: str
    fork: bool
    mergeable: Mergeable
    branch: str
    base: str
    comments: list[Comment]  # In the forge's order, with formal reviews last.
    repo_id: str = ""  # "SERVER/ID", which outlasts a rename. Empty if the forge gives no id.
    author: str = ""  # Spelt as a comment's is.
    other_names: frozenset[str] = frozenset()  # Other names of this same repository, in lower case.

    def is_in(self, repo: str) -> bool:
        return repo.lower() == self.repo.lower() or repo.lower() in self.other_names

    @property
    def comments_by_time(self) -> list[Comment]:
        return sorted(self.comments, key=lambda comment: comment.created_at)

    @property
    def statuses(self) -> list[str]:
        """The `pr-status/` labels, without that prefix."""
        labels = {label.lower() for label in self.labels}
        return sorted(label.removeprefix("pr-status/") for label in labels if label.startswith("pr-status/"))


@dataclass(frozen=True)
class Thread:
    """A conversation that can be resolved."""

    id: str
    path: str | None
    line: int | None
    is_resolved: bool
    comments: list[Comment]  # Oldest first, and never empty.
    takes_replies: bool = True


@dataclass(frozen=True)
class Feedback:
    """What people have said in their reviews, outside the protocol."""

    threads: list[Thread] = field(default_factory=list)
    # The formal reviews that request changes and still stand. The text may be empty.
    requests: list[Comment] = field(default_factory=list)
    # Those of the authors, here and in the PR's comments, who can push to the repository.
    can_push: frozenset[str] = frozenset()
    was_refused: bool = False  # The token may not read it.


@dataclass(frozen=True)
class CiCheck:
    """The latest attempt of one check on a commit."""

    name: str  # Unique on the commit, and the same on every commit and attempt.
    state: CheckState
    attempt: str  # Differs for each attempt. The adapter finds the log by it.
    url: str = ""
    summary: str = ""  # The forge's few words on it.
    finished_at: datetime | None = None
    can_rerun: bool = False


@dataclass(frozen=True)
class Ci:
    checks: list[CiCheck] = field(default_factory=list)
    failing_on_base: frozenset[str] = frozenset()  # By name.
    was_read: bool = False
    was_refused: bool = False  # The token may not read it.

    @property
    def is_pending(self) -> bool:
        return any(check.state == "pending" for check in self.checks)


@dataclass(frozen=True)
class OwnPull:
    """An open PR that the token's account has opened."""

    number: int
    title: str
    created_at: datetime
