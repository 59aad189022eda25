"""What every forge offers, and the checks that every forge's answer goes through."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import ClassVar, Literal

from enqueue.config import Config
from enqueue.targets import Checkout
from worker.forges.answers import unexpected
from worker.forges.errors import TooLarge
from worker.policy.pull import CiCheck, Comment, Feedback, Glance, OwnPull, PullRequest

MOST_COMMENTS = 5000
MOST_BYTES = 64 * 2**20
DELETED_ACCOUNT = "a deleted account"
Permission = Literal["read-checks", "read-logs", "rerun", "post"]


class Forge(ABC):
    """Every failure is a `ForgeError`, so a failed read can never pass for a PR with no comments."""

    unchanged_is_free: ClassVar[bool] = False  # Whether an answer of "not modified" costs no quota.

    def __init__(self, checkout: Checkout, config: Config) -> None:
        self.checkout, self.repo, self.config = checkout, checkout.repo, config
        self.settings = config.for_repo(self.repo.address)
        self._trusted_authors = {name.lower() for name in self.settings.trusted_authors}

    def read(self, number: int, known_names: Iterable[str] = ()) -> PullRequest:
        """`known_names` are names that the caller knows this repository to have had."""
        pull = self._read(number)
        if pull.state == "open" and not re.fullmatch("[0-9a-f]{40}", pull.head):
            raise unexpected(self.repo.host, "an open PR has no head commit")
        return with_names(pull, known_names)

    @abstractmethod
    def feedback(self, pull: PullRequest) -> Feedback:
        """Its review threads and requests for changes. This takes requests that `read` does not send."""

    def checks(self, number: int, head: str) -> list[CiCheck]:
        """Those of a PR's head. `TokenRefused` means that the token may not read them."""
        return []

    def base_checks(self, base: str) -> list[CiCheck]:
        """Those of a branch's tip, named as the same checks of a PR are."""
        return []

    def check_log(self, check: CiCheck) -> str:
        """The end of its log as it was sent, or nothing if the forge has no log of it."""
        return ""

    def own_pulls(self) -> list[OwnPull]:
        return []

    def missing_permissions(self, needs: Collection[Permission]) -> list[str]:
        """Those that the token is seen to lack, in the forge's own words. It finds out without writing."""
        return []

    @abstractmethod
    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        """One cheap look at the repository. A PR that is left out has not changed lately.

        If the forge answers "not modified", this gives the very same dict as last time.
        """

    @abstractmethod
    def account(self) -> str:
        """Whose token this is."""

    def require_access(self) -> None:
        """Fails unless the token can list this repository's PRs."""
        return

    def remote(self) -> str:
        return self.checkout.remote

    def pace(self) -> float:
        """The fewest seconds between glances that the forge allows."""
        return 0

    @abstractmethod
    def _read(self, number: int) -> PullRequest: ...

    def _comment(
        self,
        body: str,
        names: Sequence[str | None],
        trusted: bool,
        created_at: datetime,
        edited_at: datetime | None = None,
        *,
        id: str = "",
        is_mine: bool = False,
    ) -> Comment:
        """`names` are the author's, the one to show first. `trusted` is the forge's own word on them."""
        known = [name for name in names if name]
        is_listed = not self._trusted_authors.isdisjoint(map(str.lower, known))
        author = known[0] if known else DELETED_ACCOUNT
        return Comment(created_at, author, trusted or is_mine or is_listed, body, edited_at, id, is_mine, is_listed)


def with_names(pull: PullRequest, names: Iterable[str]) -> PullRequest:
    new = {name.lower() for name in names if not pull.is_in(name)}
    return replace(pull, other_names=pull.other_names | new)


def bounded(comments: Iterable[Comment]) -> list[Comment]:
    kept, size = [], 0
    for comment in comments:
        kept.append(comment)
        size += len(comment.body)
        if size > MOST_BYTES or len(kept) > MOST_COMMENTS:
            raise too_large()
    return kept


def too_large() -> TooLarge:
    return TooLarge("It has over 5,000 comments, or 64 MB of them. Open a new pull request.")
