"""All that can happen to a record, besides an `Order`.

Events get no generated method but `__init__`, since `enqueue-monitor` pays for each at every start.
"""

from dataclasses import dataclass, field
from enum import Enum

from enqueue.ledger import reports
from enqueue.ledger.orders import Order
from enqueue.ledger.records import Commit, PullSummary, Push, Record, Run, Status
from enqueue.ledger.reports import Report
from enqueue.ledger.states import TEMPORARY, Action, Idle, Outcome, Reason, TaskKind


@dataclass(frozen=True)
class Decision:
    action: Action
    reason: Reason
    report: Report
    unsure: bool = False  # The forge has not worked out mergeability yet, and a conflict would change this.
    retry_at: float = 0  # When the forge or the provider says to come back, or a wait ends.
    if_overdue: Report | None = None  # For a wait that a person should hear of if it lasts.
    findings: tuple[str, ...] = ()  # The ids of those that a repair is for.

    @property
    def task(self) -> TaskKind | None:
        return self.action if isinstance(self.action, TaskKind) else None

    @property
    def is_temporary(self) -> bool:
        return self.action == Idle.WAIT and self.reason in TEMPORARY

    @property
    def status(self) -> Status:
        return Status(action=self.action, reason=self.reason, report=self.report)

    def __str__(self) -> str:
        return str(self.status)


def busy(record: Record) -> Decision:
    said = f"An agent is {'running' if record.running else 'queued'} for it."
    return Decision(Idle.WAIT, Reason.BUSY, reports.report(said, reports.follow_logs(record.target.key)))


def holds_during_a_launch(decision: Decision, record: Record) -> bool:
    """Whether it is true even while an agent or a person is at work. A PR stays labelled ready during a repair."""
    changes_a_ready_pull = record.launch is not None and record.launch.task.kind in (TaskKind.REPAIR, TaskKind.MERGE)
    return decision.reason == Reason.CLOSED or (decision.reason == Reason.READY and not changes_a_ready_pull)


class Posted(Enum):
    """How much of its result a run has got onto the forge."""

    NOTHING = "nothing"
    BLOCK = "its comment, but not the label or the replies"
    ALL = "all"


@dataclass(eq=False, repr=False)
class JobEvent:
    """It has an effect only while the record still names this job."""

    job_id: str


@dataclass(eq=False, repr=False)
class Decided(JobEvent):
    """By a tick; or by a launch that came to something else than a run."""

    decision: Decision
    pull: PullSummary | None  # None if the PR could not be read.
    last_run_posted: Posted = Posted.NOTHING


@dataclass(eq=False, repr=False)
class StillHeld(JobEvent):
    """A recheck found the person's work still there."""


@dataclass(eq=False, repr=False)
class Preparing(JobEvent):
    activity: str


@dataclass(eq=False, repr=False)
class MergeStarted(JobEvent):
    decision: Decision
    claim: str
    commit: str


@dataclass(eq=False, repr=False)
class RunStarted(JobEvent):
    decision: Decision
    run: Run
    remarks: list[str] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class NeverStarted(JobEvent):
    """The claim was taken, but no agent was started or no merge was pushed."""


@dataclass(frozen=True)
class Usage:
    """What Claude Code reported. For a resumed session, the totals may include the earlier attempts."""

    total_cost: float | None = None
    total_tokens: int = 0
    own_tokens: int = 0  # Counted in this attempt's stream.


@dataclass(eq=False, repr=False)
class AgentEnded(JobEvent):
    ending: Outcome
    report: Report
    usage: Usage = Usage()
    session: str | None = None
    can_resume: bool = False
    resets_at: float = 0
    left: str = ""
    said: str = ""
    pushes: list[Push] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Judged(JobEvent):
    posted: Posted
    pull: PullSummary | None  # None if the forge could not be asked.
    remarks: list[str] = field(default_factory=list)
    retry_at: float = 0


@dataclass(eq=False, repr=False)
class JobFailed(JobEvent):
    cause: str


@dataclass(eq=False, repr=False)
class JobLost(JobEvent):
    """The record lists it, but RQ does not have it."""


@dataclass(eq=False, repr=False)
class LaunchExpired(JobEvent):
    """Another machine's launch has passed its time-out."""


@dataclass(eq=False, repr=False)
class PullChanged:
    """Seen by the watch."""

    digest: str
    is_open: bool


@dataclass(eq=False, repr=False)
class ClockSetBack:
    pass


@dataclass(eq=False, repr=False)
class Resumed:
    """A person has ended or changed a pause."""


@dataclass(eq=False, repr=False)
class Undone:
    """A revert of the run has been pushed."""

    run_id: str
    commit: str


@dataclass(eq=False, repr=False)
class Duplicate:
    """The same PR has another record, under another name of its repository."""

    other: Record


Event = Order | JobEvent | PullChanged | ClockSetBack | Resumed | Undone | Duplicate
