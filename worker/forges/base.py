"""What every forge offers, and the checks that every forge's answer goes through."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from enqueue.config import Config
from enqueue.records import Checkout
from worker.policy.obstacles import Obstacle
from worker.policy.pull import Comment, Glance, PullRequest

MOST_COMMENTS = 5000
MOST_BYTES = 64 * 2**20


class Forge(ABC):
    """Every failure is an `Obstacle`, so a failed read can never pass for a PR with no comments."""

    def __init__(self, checkout: Checkout, config: Config) -> None:
        self.checkout, self.repo, self.config = checkout, checkout.repo, config
        self.settings = config.for_repo(self.repo.address)

    def read(self, number: int) -> PullRequest:
        with self._understood():
            pull = self._read(number)
            texts = [pull.repo, pull.title, pull.url, pull.branch, pull.base, *pull.labels]
            if not all(isinstance(text, str) for text in texts):
                raise TypeError("a field is not text")
            if pull.state == "open" and not re.fullmatch("[0-9a-f]{40}", pull.head):
                raise ValueError("an open PR has no head commit")
            return pull

    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        """One cheap look at the repository. A PR that is left out has not changed lately."""
        with self._understood():
            return self._glance(numbers)

    def account(self) -> str:
        """Whose token this is."""
        with self._understood():
            return self._account()

    def remote(self) -> str:
        return self.checkout.remote

    def pace(self) -> float:
        """The fewest seconds between glances that the forge's quota allows."""
        return 0

    @abstractmethod
    def _read(self, number: int) -> PullRequest: ...

    @abstractmethod
    def _glance(self, numbers: Collection[int]) -> dict[int, Glance]: ...

    @abstractmethod
    def _account(self) -> str: ...

    def _comment(self, created_at: str, body: str, names: list[str | None], trusted: bool) -> Comment:
        """`names` are the author's, the one to show first. `trusted` is the forge's own word on them."""
        if not isinstance(body, str):
            raise TypeError("a comment has no text")
        known = [name for name in names if name]
        listed = {name.lower() for name in self.settings.trusted_authors} & {name.lower() for name in known}
        moment = datetime.fromisoformat(created_at)
        author = known[0] if known else "a deleted account"
        return Comment(moment if moment.tzinfo else moment.replace(tzinfo=UTC), author, trusted or bool(listed), body)

    @contextmanager
    def _understood(self) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            message = f"{self.repo.host} gave an answer of an unexpected shape ({type(error).__name__}: {error})."
            raise Obstacle("forge-unreachable", message) from error


def listed(value: object) -> list[Any]:
    """An object or a string where a list belongs would otherwise iterate as if it were one."""
    if not isinstance(value, list):
        raise TypeError("a list is missing")
    return value


def bounded(comments: Iterable[Comment]) -> list[Comment]:
    kept, size = [], 0
    for comment in islice(comments, MOST_COMMENTS + 1):
        kept.append(comment)
        size += len(comment.body)
        if size > MOST_BYTES or len(kept) > MOST_COMMENTS:
            raise too_large()
    return kept


def too_large() -> Obstacle:
    return Obstacle("too-large", "It has over 5,000 comments, or 64 MB of them. Open a new pull request.")
