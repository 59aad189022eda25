"""What the forges with an HTTP API share: a client with a token, and knowing a repository after a rename."""

import re
import time
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar, NamedTuple
from urllib.parse import quote

from enqueue.config import Config
from enqueue.targets import Checkout
from worker.forges.base import Forge, with_names
from worker.forges.errors import NotFound, TokenRefused
from worker.forges.http import Http
from worker.forges.tokens import Token, TokenSources, find_token
from worker.policy.pull import PullRequest
from worker.policy.reading import unknown_names

MOST_NAMES_ASKED = 3
REMEMBER_NAMES_FOR = 3600


class RepoIdentity(NamedTuple):
    name: str
    id: str

    def holds(self, pull: PullRequest) -> bool:
        if self.id and pull.repo_id:
            return self.id == pull.repo_id
        return self.name.lower() == pull.repo.lower()


class _NameCheck(NamedTuple):
    is_same: bool
    expires: float  # On the monotonic clock.


class HttpForge(Forge):
    tokens: ClassVar[TokenSources]
    headers: ClassVar[dict[str, str]] = {}
    slug_pattern: ClassVar[str] = r"[\w.-]{1,100}/[\w.-]{1,100}"

    def __init__(self, checkout: Checkout, config: Config) -> None:
        super().__init__(checkout, config)
        self._name_checks: dict[tuple[str, str], _NameCheck] = {}

    @abstractmethod
    def default_api(self) -> str: ...

    @abstractmethod
    def _identify(self, slug: str, number: int) -> RepoIdentity:
        """The repository that the forge finds under this name, when asked for that pull request."""

    def authorization(self, token: Token) -> str:
        return f"Bearer {token.value}"

    @cached_property
    def http(self) -> Http:
        api = (self.settings.api_url or self.default_api()).rstrip("/")
        return Http(api, self.headers, self._credentials)

    def read(self, number: int, known_names: Iterable[str] = ()) -> PullRequest:
        pull = super().read(number, [self.repo.slug, *known_names])
        return with_names(pull, self._confirmed_names(pull))

    def pace(self) -> float:
        return self.http.pace

    def _credentials(self) -> tuple[str, str]:
        token = find_token(self.tokens, self.repo, self.config)
        return self.authorization(token), token.source

    def _identity(self, name: str, forge_id: int | str | None) -> RepoIdentity:
        """The id gets the server's name, as two servers may give out the same one."""
        return RepoIdentity(name, f"{self.http.host}/{quote(str(forge_id), safe='+/=')}" if forge_id else "")

    def _confirmed_names(self, pull: PullRequest) -> list[str]:
        """Those of the other names in the PR's blocks that lead to this same repository."""
        confirmed, asked = [], 0
        for name in filter(self._is_slug, unknown_names(pull)):
            key = name, pull.repo_id or pull.repo
            check = self._name_checks.get(key)
            if not check or check.expires <= time.monotonic():
                if asked == MOST_NAMES_ASKED:
                    continue
                asked += 1
                check = self._name_checks[key] = self._check_name(name, pull)
            if check.is_same:
                confirmed.append(name)
        return confirmed

    def _check_name(self, name: str, pull: PullRequest) -> _NameCheck:
        try:
            is_same = self._identify(name, pull.number).holds(pull)
        except (NotFound, TokenRefused):
            is_same = False
        return _NameCheck(is_same, time.monotonic() + REMEMBER_NAMES_FOR)

    def _is_slug(self, name: str) -> bool:
        """A block's `repo` may be any text. Only what can name a repository goes into a URL."""
        return bool(re.fullmatch(self.slug_pattern, name)) and {".", ".."}.isdisjoint(name.split("/"))
