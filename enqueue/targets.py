"""Which repository, checkout and pull request something is about."""

import shlex
from urllib.parse import quote, unquote, urlsplit

from pydantic import BaseModel, ConfigDict

from enqueue.settings import ForgeName


class Stored(BaseModel):
    """A field that this release does not know is kept, so a write loses nothing that a later release added."""

    model_config = ConfigDict(defer_build=True, extra="allow")


class Repo(Stored):
    address: str  # As the remote spells it. This chooses the [repos] tables.
    forge: ForgeName
    site: str  # The URL that the slug follows; on Azure, the organisation's.
    slug: str

    @property
    def host(self) -> str:
        return urlsplit(self.site).hostname or ""

    @property
    def prefix(self) -> str:
        return f"{self.host}{unquote(urlsplit(self.site).path)}/".lower()

    @property
    def name(self) -> str:
        return self.prefix + self.slug.lower()

    def is_called(self, name: str) -> bool:
        return name.lower() in (self.name, self.address.lower(), self.slug.lower())


class Checkout(Stored):
    repo: Repo
    git_dir: str
    remote: str
    box: str
    worktree: str = ""  # Where the order was given. git does not know where a worktree is once it has been moved.


class Target(Stored):
    checkout: Checkout
    pr: int

    @property
    def key(self) -> str:
        """The ledger finds the PR's record by this, under whichever name it keeps the repository."""
        return f"{self.checkout.repo.name}#{self.pr}"

    @property
    def quoted(self) -> str:
        """For a command that is right from any folder."""
        return shlex.quote(self.key)

    @property
    def page(self) -> str:
        """The path of its page on the dashboard."""
        return f"/pr/{quote(self.checkout.repo.name)}/{self.pr}"

    def __str__(self) -> str:
        return f"{self.checkout.repo.slug}#{self.pr}"


class Branch(Stored):
    """A PR's branch, as the forge reports it."""

    name: str
    base: str
    head: str
    earlier_heads: list[str] = []  # Those that its blocks name, so they were pushed once.


def repo_of(key: str) -> str:
    return key.partition("#")[0]


def number_of(key: str) -> int:
    return int(key.rpartition("#")[2])
