"""The names of things that the manual and the JSON show."""

from enum import StrEnum


class Role(StrEnum):
    FIX = "fix"
    REVIEW = "review"


class TaskKind(StrEnum):
    """What pr-monitor can do to a PR. `worker/policy/tasks.py` has a row for each."""

    FIX = "fix"
    REVIEW = "review"
    CHECK = "check"
    MERGE = "merge"
    REPAIR = "repair"


class Idle(StrEnum):
    WAIT = "wait"  # It needs nobody.
    HOLD = "hold"  # It needs a person.
    STOP = "stop"  # The acting has ended, unless `auto_review` or `auto_fix` is on.


Action = TaskKind | Idle


class Reason(StrEnum):
    # From the decision table.
    READY = "ready"
    CLOSED = "closed"
    ROUND_LIMIT = "round-limit"
    NEEDS_HUMAN = "needs-human"
    FORK = "fork"
    REQUESTED = "requested"
    AUTO = "auto"
    DRAFT = "draft"
    GATE_PASSED = "gate-passed"
    CONFLICTING = "conflicting"
    AWAITING_REVIEW = "awaiting-review"
    AWAITING_CHECK = "awaiting-check"
    NO_FIX_LABEL = "no-fix-label"
    NO_BLOCK = "no-block"
    STALE_BLOCK = "stale-block"
    NOT_A_REVIEW = "not-a-review"
    VERDICT_MISMATCH = "verdict-mismatch"

    # With `auto_fix`.
    CI_FAILED = "ci-failed"
    FEEDBACK = "feedback"
    CI_PENDING = "ci-pending"
    QUIET_PERIOD = "quiet-period"
    UNRESOLVED = "unresolved"
    AWAITING_MERGE = "awaiting-merge"

    # What can stand in the way.
    BUSY = "busy"
    PAUSED = "paused"
    TAKEN_OVER = "taken-over"
    HEAD_MOVED = "head-moved"
    USAGE_LIMIT = "usage-limit"
    BUDGET = "budget"
    FORGE_UNREACHABLE = "forge-unreachable"
    FORGE_REFUSED = "forge-refused"
    TOO_LARGE = "too-large"
    NOT_FOUND = "not-found"
    NO_CHECKOUT = "no-checkout"
    GIT_FAILED = "git-failed"
    DIRTY_WORKTREE = "dirty-worktree"
    UNPUSHED_COMMITS = "unpushed-commits"
    SETUP_FAILED = "setup-failed"
    NO_SANDBOX = "no-sandbox"
    NO_WORKTREE = "no-worktree"
    MERGE_CONFLICT = "merge-conflict"
    ALREADY_TRIED = "already-tried"
    RUN_LIMIT = "run-limit"
    INTERNAL_ERROR = "internal-error"

    # From what has happened.
    BASE_MERGED = "base-merged"
    OVERDUE = "overdue"
    GAVE_UP = "gave-up"
    CANCELLED = "cancelled"
    CHANGED = "changed"


class Blocker(StrEnum):
    """What keeps a PR from being merged."""

    CONFLICT = "conflict"
    CI_FAILED = "ci-failed"
    CI_PENDING = "ci-pending"
    CHANGES_REQUESTED = "changes-requested"
    OPEN_THREADS = "open-threads"
    STALE_APPROVAL = "stale-approval"


class Outcome(StrEnum):
    DONE = "done"
    NO_SKILL = "no-skill"
    DENIED = "denied"
    NEEDS_INPUT = "needs-input"
    DEFERRED = "deferred"
    FAILED = "failed"
    TIMED_OUT = "timed-out"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    NO_PROGRESS = "no-progress"


LOCAL_WORK = {Reason.DIRTY_WORKTREE, Reason.UNPUSHED_COMMITS}
AWAITS_MERGE = {Reason.READY, Reason.AWAITING_MERGE}  # Only the PR's blockers are left.
# These are retried with back-off, whether or not the PR is followed.
TEMPORARY = {
    *(Reason.BUSY, Reason.PAUSED, Reason.TAKEN_OVER, Reason.HEAD_MOVED, Reason.USAGE_LIMIT, Reason.BUDGET),
    *(Reason.FORGE_UNREACHABLE, Reason.NOT_FOUND, Reason.GIT_FAILED, Reason.INTERNAL_ERROR),
}
