"""What the ledger stores about one pull request. Times are seconds since the epoch."""

import math
import os
import time
from typing import Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field

from enqueue.settings import ForgeName
from enqueue.text import plain

Role = Literal["fix", "review"]
HISTORY = 40


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Repo(Stored):
    address: str  # As the remote spells it. This chooses the [repos] tables.
    forge: ForgeName
    site: str  # The URL that the slug follows; on Azure, the organisation's.
    slug: str

    @property
    def host(self) -> str:
        return urlsplit(self.site).hostname or ""

    @property
    def name(self) -> str:
        return f"{self.host}{unquote(urlsplit(self.site).path)}/{self.slug}".lower()


class Checkout(Stored):
    repo: Repo
    git_dir: str
    remote: str
    box: str
    worktree: str = ""  # Where the order was given. git does not know where a worktree is once it has been moved.


class Branch(Stored):
    """A PR's branch, as the forge reports it."""

    name: str
    base: str
    head: str
    earlier_heads: list[str] = []  # Those that its blocks name, so they were pushed once.


class Target(Stored):
    checkout: Checkout
    pr: int

    @property
    def key(self) -> str:
        return f"{self.checkout.repo.name}#{self.pr}"

    def __str__(self) -> str:
        return f"{self.checkout.repo.slug}#{self.pr}"


def _job_id() -> str:
    return os.urandom(12).hex()


class Pending(Stored):
    """Work that the record is owed. The ledger keeps one RQ job for each."""

    id: str = Field(default_factory=_job_id)
    due: float = 0
    target: Target
    role: Role
    once: bool = False
    tries: int = 0

    def at(self, due: float) -> Self:
        """The same work as a new job; RQ cannot safely reuse an id.

        RQ keeps whole seconds and rounds down, so a time to come is rounded up: nothing fires early.
        """
        now = time.time()
        return self.model_copy(update={"id": _job_id(), "due": math.ceil(due) if due > now else now})

    @property
    def follows(self) -> bool:
        return self.role == "fix" and not self.once


class Recheck(Stored):
    """Has a tick look only at the person's checkout, for as long as their work holds the PR."""

    branch: Branch
    until: float  # When the forge is to be read again in any case.


class Tick(Pending):
    routine: bool = False  # Set by `follow_every`, so the watch may pull it forward.
    recheck: Recheck | None = None
    looks: int = 0


class Baseline(Stored):
    """How things stood at a launch, to tell afterwards what the agent changed."""

    head: str
    labels: list[str]
    blocks: list[str]
    tree: str


class Launch(Pending):
    """An action, from the tick that asks for it until its outcome is known."""

    action: str
    reason: str
    expires: float  # When other machines stop waiting for it.
    activity: str = ""  # What is being done before the claim, such as "making a workspace".
    baseline: Baseline | None = None  # Set with the claim. From then on it is the record's last run.
    cancelled: bool = False
    ending: str | None = None  # The outcome by the agent's own account, until the forge is asked.


class Run(Stored):
    id: str
    action: str
    role: Role
    box: str
    claim: str
    folder: str
    started_at: float
    budget_usd: float
    cost_usd: float | None = None
    ended_at: float | None = None
    outcome: str | None = None
    message: str = ""
    counts: bool = True  # False after `retry`.


class Step(Stored):
    """A block that counts, for the picture of the PR's way."""

    name: str
    verdict: str
    at: float


class Event(Stored):
    at: float
    what: str
    message: str
    notify: bool = False


class Record(Stored):
    format: Literal[1] = 1
    target: Target

    title: str = ""
    url: str = ""
    round: int | None = None
    steps: list[Step] = []

    action: str | None = None
    reason: str | None = None
    message: str | None = None

    ticks: dict[Role, Tick] = {}
    launch: Launch | None = None
    runs: list[Run] = []
    claims: list[str] = []
    events: list[Event] = []

    ordered_at: dict[str, float] = {}  # The last order of each kind.
    ticked_at: dict[Role, float] = {}
    active_at: float = 0  # The last enqueue or run.
    taken_over_at: float | None = None
    situation: str = ""  # What a wait is waiting on,
    situation_at: float = 0  # and since when.
    glance: str = ""  # The PR as the last tick saw it,
    woken_by: str = ""  # and as the watch did when it last woke one.
    told: str = ""  # The hold or stop that was last notified.

    @property
    def pending(self) -> list[Tick | Launch]:
        return [*self.ticks.values(), *filter(None, [self.launch])]

    @property
    def running(self) -> Run | None:
        return self.runs[-1] if self.launch and self.launch.baseline else None

    def note(self, what: str, message: str, notify: bool = False) -> None:
        event = Event(at=time.time(), what=what, message=plain(message), notify=notify)
        self.events = [*self.events, event][-HISTORY:]

    def end_launch(self) -> None:
        """Drop a launch that is still queued, or have the worker end the run."""
        if self.launch and self.running:
            self.launch.cancelled = True
        else:
            self.launch = None
