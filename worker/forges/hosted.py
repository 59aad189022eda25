"""What the forges with an HTTP API share: a client with a token, writing, and knowing a repository after a rename."""

import re
import time
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import ClassVar, NamedTuple
from urllib.parse import quote

from enqueue.config import Config
from enqueue.targets import Checkout
from worker.forges.base import Forge, with_names
from worker.forges.errors import BadRequest, NotFound, Rejected, TokenRefused
from worker.forges.http import Credentials, Http
from worker.forges.tokens import Token, TokenSources, find_token
from worker.policy.pull import CiCheck, PullRequest, Thread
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


class PullLabel(NamedTuple):
    name: str
    key: str  # What the forge removes it by.


class _NameCheck(NamedTuple):
    is_same: bool
    expires: float  # On the monotonic clock.


class HttpForge(Forge):
    tokens: ClassVar[TokenSources]
    headers: ClassVar[dict[str, str]] = {}
    slug_pattern: ClassVar[str] = r"[\w.-]{1,100}/[\w.-]{1,100}"
    comment_limit: ClassVar[int]  # In characters.
    description_limit: ClassVar[int]
    labels_ignore_case: ClassVar[bool] = False

    def __init__(self, checkout: Checkout, config: Config) -> None:
        super().__init__(checkout, config)
        self._name_checks: dict[tuple[str, str], _NameCheck] = {}
        self._last_token = ""

    @abstractmethod
    def default_api(self) -> str: ...

    @abstractmethod
    def _ask_tool(self) -> Token | None:
        """The login that the forge's own command-line tool has for this host."""

    @abstractmethod
    def _identify(self, slug: str, number: int) -> RepoIdentity:
        """The repository that the forge finds under this name, when asked for that pull request."""

    @abstractmethod
    def add_comment(self, pull: PullRequest, text: str) -> None: ...

    @abstractmethod
    def reply(self, pull: PullRequest, thread: Thread, text: str) -> None: ...

    @abstractmethod
    def resolve(self, pull: PullRequest, thread: Thread) -> None: ...

    @abstractmethod
    def find_pull(self, branch: str) -> int | None:
        """The open PR from that branch of this repository. A fork's branch of the same name does not count."""

    @abstractmethod
    def default_branch(self) -> str: ...

    @abstractmethod
    def _open_pull(self, branch: str, base: str, title: str, description: str) -> int: ...

    @abstractmethod
    def _labels(self, pull: PullRequest) -> list[PullLabel]:
        """As they are now, which may not be as `pull` has them."""

    @abstractmethod
    def _add_label(self, pull: PullRequest, name: str) -> None: ...

    @abstractmethod
    def _remove_label(self, pull: PullRequest, label: PullLabel) -> None: ...

    def rerun(self, pull: PullRequest, check: CiCheck) -> None:
        """Start a new attempt of a check that `can_rerun`."""
        raise Rejected(f"{self.http.host} cannot start {check.name} again.")

    def open_pull(self, branch: str, base: str, title: str, description: str) -> int:
        return self._open_pull(branch, base, title, _cut(description, self.description_limit))

    def set_status(self, pull: PullRequest, label: str) -> None:
        """Make `label` the only `pr-status/` label. It is added first, so the PR is never without one."""
        present = self._labels(pull)
        if not self._find_label(present, label):
            self._add_label(pull, label)
            present = self._labels(pull)
        wanted = self._find_label(present, label)
        if not wanted:
            raise Rejected(f"{self.http.host} did not add the label {label}. Check that the token may set labels.")
        for other in present:
            if other != wanted and other.name.lower().startswith("pr-status/"):
                with suppress(NotFound):  # Somebody else removed it first.
                    self._remove_label(pull, other)

    def _find_label(self, labels: list[PullLabel], name: str) -> PullLabel | None:
        spelling = str.lower if self.labels_ignore_case else str
        return next((label for label in labels if spelling(label.name) == spelling(name)), None)

    def write_gap(self, api: str) -> float:
        """The seconds to leave between two writes."""
        return 0

    def token(self) -> Token:
        return find_token(self.tokens, self.repo, self.config, self._ask_tool)

    def headers_for(self, token: Token) -> dict[str, str]:
        return {"Authorization": f"Bearer {token.value}"}

    def require_access(self) -> None:
        self.glance([])

    @cached_property
    def http(self) -> Http:
        api = (self.settings.api_url or self.default_api()).rstrip("/")
        return Http(api, self.headers, self._credentials, self.write_gap(api))

    def read(self, number: int, known_names: Iterable[str] = ()) -> PullRequest:
        pull = super().read(number, [self.repo.slug, *known_names])
        return with_names(pull, self._confirmed_names(pull))

    def pace(self) -> float:
        return self.http.pace

    def _credentials(self) -> Credentials:
        token = self.token()
        if token.value != self._last_token:
            self._last_token = token.value
            vars(self).pop("_me", None)  # Each adapter caches the token's account there, and it may be another now.
        return Credentials(self.headers_for(token), token.source)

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
        except NotFound, TokenRefused, BadRequest:
            is_same = False
        return _NameCheck(is_same, time.monotonic() + REMEMBER_NAMES_FOR)

    def _is_slug(self, name: str) -> bool:
        """A block's `repo` may be any text. Only what can name a repository goes into a URL."""
        return bool(re.fullmatch(self.slug_pattern, name)) and {".", ".."}.isdisjoint(name.split("/"))


def _cut(text: str, limit: int) -> str:
    """Azure DevOps counts an emoji as two characters, so count that way for all."""
    return text.encode("utf-16-le", "replace")[: 2 * limit].decode("utf-16-le", "ignore")
