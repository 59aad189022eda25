"""What the ledger stores about one pull request. Only `transitions.apply` changes it. Times are Unix seconds."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from enqueue.ledger.reports import Report
from enqueue.ledger.states import Action, Blocker, Outcome, Reason, Role, TaskKind
from enqueue.targets import Branch, Stored, Target

HISTORY = 40
MOST_CLAIMS = 200


class Retries(Stored):
    """How many times in a row the work has met the same obstacle."""

    reason: Reason | None = None
    count: int = 0

    def made_for(self, reason: Reason) -> int:
        return self.count if reason == self.reason else 0

    def one_more(self, reason: Reason) -> Retries:
        return Retries(reason=reason, count=self.made_for(reason) + 1)


class Pending(Stored):
    """Work to be done. The ledger keeps one RQ job for each."""

    id: str = ""  # Empty only inside a transition, for work that needs a new job. RQ cannot safely reuse an id.
    due: float = 0
    scheduled_at: float = 0
    target: Target
    role: Role
    once: bool = False
    retries: Retries = Field(default_factory=Retries)

    @property
    def follows(self) -> bool:
        return self.role == Role.FIX and not self.once


class Trigger(StrEnum):
    """What set a tick's time."""

    ORDER = "order"  # Only a later order moves it.
    ROUTINE = "routine"  # The watch may pull it forward.
    CHANGE = "change"  # The watch has done so.
    RETRY = "retry"
    RUN_ENDED = "run-ended"


class Recheck(Stored):
    """Has a tick look only at the person's checkout, for as long as their work holds the PR."""

    branch: Branch
    until: float  # When the forge is to be read again in any case.


class Tick(Pending):
    trigger: Trigger
    looks: int = 0  # How often it has looked again, because the forge did not know whether the PR conflicts.
    recheck: Recheck | None = None
    only_observes: bool = False  # After a stop. It keeps the PR's row true, and starts nothing.

    @property
    def waits_for_a_pause(self) -> bool:
        return self.retries.reason == Reason.PAUSED


class Task(Stored):
    kind: TaskKind
    reason: Reason


class Queued(Stored):
    """Nothing has been claimed, so the launch can simply be dropped."""

    name: Literal["queued"] = "queued"
    activity: str = ""  # Such as "making a workspace".


class Merging(Stored):
    name: Literal["merging"] = "merging"
    claim: str
    commit: str  # It may or may not have reached the remote.


class Running(Stored):
    """The record's last run has its claim, and its agent may be alive."""

    name: Literal["running"] = "running"
    surely_started: bool = False  # Otherwise its transcript tells.


class Judging(Stored):
    """The agent has ended, and the forge is yet to say what it achieved."""

    name: Literal["judging"] = "judging"
    ending: Outcome  # By the agent's own report.
    can_resume: bool = False
    resets_at: float = 0  # When the provider's limit does.
    looks: int = 0


Phase = Annotated[Queued | Merging | Running | Judging, Field(discriminator="name")]


class Launch(Pending):
    """A task, from the tick that asks for it until its outcome is known."""

    task: Task
    phase: Phase = Field(default_factory=Queued)
    expires: float  # When other machines stop waiting for it.
    cancelled: bool = False

    def has_expired(self, box: str, now: float) -> bool:
        """As seen from that box. Its own machine sees every launch to its end."""
        return self.target.checkout.box != box and now > self.expires


class Baseline(Stored):
    """How things stood when a claim was taken, to tell afterwards what the agent changed."""

    head: str
    labels: list[str]
    blocks: list[str]
    tree: str = ""
    findings: list[str] = []  # Those that a repair was started for.
    repairs: list[str] = []  # The keys of earlier repairs' posts.


class Push(Stored):
    """The branch's head on either side of one push."""

    before: str
    after: str


class Commit(Stored):
    sha: str
    subject: str


class Run(Stored):
    """One start of an agent. A fix that is resumed has several, under one claim."""

    id: str
    kind: TaskKind
    role: Role
    box: str
    claim: str
    folder: str
    started_at: float
    budget_usd: float
    number: int = 1  # Its place among the PR's runs.
    asked: str = ""  # Why it was started.
    attempt: int = 1
    session: str | None = None  # Claude Code's, if there is one worth resuming.
    baseline: Baseline | None = None  # Kept while this is the last run, and is not done.
    tokens: int = 0  # Sent to the model.
    cost_usd: float | None = None
    cost_is_estimate: bool = False
    ended_at: float | None = None
    left: str = ""  # The fingerprint of its folder at its end, where something depends on that.
    said: str = ""  # The agent's last words.
    pushes: list[Push] = []
    commits: list[Commit] = []
    undone_by: str = ""  # A commit.
    outcome: Outcome | None = None
    report: Report = Field(default_factory=lambda: Report(text=""))
    to_resume: bool = False
    counts: bool = True  # False after `retry`.

    @property
    def charge(self) -> float:
        """What it takes from the day's budget."""
        return self.budget_usd if self.cost_usd is None else self.cost_usd


class Step(Stored):
    """A block that counts, for the picture of the PR's way."""

    name: str
    verdict: str
    at: float


class PullSummary(Stored):
    """The PR as it was last read. It is for showing, and for noticing change; no decision rests on it."""

    title: str = ""
    url: str = ""
    round: int = 0
    steps: list[Step] = []
    branch: Branch | None = None
    is_open: bool = True
    is_merged: bool = False
    digest: str = ""  # What the watch compares.
    progress: str = ""  # Changes when the head, a label or a block does.
    blockers: list[Blocker] = []
    checks: str = ""  # A digest of the checks, if they were read.
    watch_checks_for: float = 0  # For how long after the PR's last change the watch asks about them.


class Status(Stored):
    action: Action
    reason: Reason
    report: Report

    @property
    def name(self) -> str:
        return f"{self.action} {self.reason}"

    def __str__(self) -> str:
        return f"{self.name}: {self.report}"


class Entry(Stored):
    """A line of the timeline."""

    at: float
    what: str
    report: Report
    notify: bool = False


class Record(Stored):
    format: Literal[2] = 2
    key: str
    target: Target  # As the last order gave it.
    pull: PullSummary | None = None
    status: Status | None = None

    ticks: dict[Role, Tick] = {}
    launch: Launch | None = None
    runs: list[Run] = []
    claims: list[str] = []
    timeline: list[Entry] = []

    jobs_made: int = 0
    ordered_at: dict[str, float] = {}  # The last order of each kind and role.
    ticked_at: dict[Role, float] = {}
    active_at: float = 0  # The last enqueue or run.
    changed_at: float = 0  # When the PR, or its checks, were last seen to change.
    taken_over_at: float | None = None
    waiting_on: str = ""  # The reason and the PR's progress,
    waiting_since: float = 0  # and since when they have been the same.
    woken_by: str = ""  # The digest for which the watch last woke a tick.
    last_notified: str = ""  # The name of a status.
    notified_blockers: list[Blocker] = []

    @property
    def pending(self) -> list[Tick | Launch]:
        return [*self.ticks.values(), *filter(None, [self.launch])]

    @property
    def acting_ticks(self) -> list[Tick]:
        return [tick for tick in self.ticks.values() if not tick.only_observes]

    @property
    def watch_checks_until(self) -> float:
        return self.changed_at + self.pull.watch_checks_for if self.pull and self.pull.watch_checks_for else 0

    def work(self, job_id: str) -> Tick | Launch | None:
        return next((work for work in self.pending if work.id == job_id), None)

    @property
    def last_run(self) -> Run | None:
        return self.runs[-1] if self.runs else None

    @property
    def running(self) -> Run | None:
        """The run that has no outcome yet."""
        return self.last_run if self.launch and isinstance(self.launch.phase, Running | Judging) else None

    @property
    def action(self) -> Action | None:
        return self.status.action if self.status else None

    @property
    def reason(self) -> Reason | None:
        return self.status.reason if self.status else None

    @property
    def message(self) -> str | None:
        return str(self.status.report) if self.status else None
