"""States in plain words. The codes stay in the JSON, the log and `explain`."""

from collections.abc import Iterable

from enqueue.ledger.states import Blocker, Outcome, Reason, TaskKind

REASONS = {
    Reason.READY: "Ready to merge",
    Reason.CLOSED: "Closed",
    Reason.ROUND_LIMIT: "Out of rounds",
    Reason.NEEDS_HUMAN: "Needs a person",
    Reason.FORK: "From a fork",
    Reason.REQUESTED: "Review asked for",
    Reason.AUTO: "Due for a review",
    Reason.DRAFT: "Draft",
    Reason.GATE_PASSED: "Due for a fix",
    Reason.CONFLICTING: "Has a conflict",
    Reason.AWAITING_REVIEW: "Waiting for a review",
    Reason.AWAITING_CHECK: "Waiting for a check",
    Reason.NO_FIX_LABEL: "No fix asked for",
    Reason.NO_BLOCK: "Needs a review",
    Reason.STALE_BLOCK: "Needs a new review",
    Reason.NOT_A_REVIEW: "Needs a review",
    Reason.VERDICT_MISMATCH: "Has the wrong label",
    Reason.CI_FAILED: "CI failed",
    Reason.FEEDBACK: "Has new feedback",
    Reason.CI_PENDING: "Waiting for CI",
    Reason.QUIET_PERIOD: "Gathering feedback",
    Reason.UNRESOLVED: "Needs your answer",
    Reason.AWAITING_MERGE: "Nothing to repair",
    Reason.BUSY: "An agent is at work",
    Reason.PAUSED: "Paused",
    Reason.TAKEN_OVER: "Taken over",
    Reason.HEAD_MOVED: "Just pushed to",
    Reason.USAGE_LIMIT: "At the usage limit",
    Reason.BUDGET: "Over today's budget",
    Reason.FORGE_UNREACHABLE: "Cannot reach the forge",
    Reason.FORGE_REFUSED: "Refused by the forge",
    Reason.TOO_LARGE: "Too large to read",
    Reason.NOT_FOUND: "Not found",
    Reason.NO_CHECKOUT: "Checkout is gone",
    Reason.GIT_FAILED: "git failed",
    Reason.DIRTY_WORKTREE: "Held by your edits",
    Reason.UNPUSHED_COMMITS: "Held by your commits",
    Reason.SETUP_FAILED: "Set-up failed",
    Reason.NO_SANDBOX: "Needs a sandbox",
    Reason.NO_WORKTREE: "Needs a merge by hand",
    Reason.MERGE_CONFLICT: "Needs a merge by hand",
    Reason.ALREADY_TRIED: "Already tried",
    Reason.RUN_LIMIT: "Too many runs",
    Reason.INTERNAL_ERROR: "Error in pr-monitor",
    Reason.BASE_MERGED: "Base merged in",
    Reason.OVERDUE: "Stalled",
    Reason.GAVE_UP: "No longer followed",
    Reason.CANCELLED: "Cancelled",
    Reason.CHANGED: "Changed since the stop",
}
BLOCKERS = {
    Blocker.CONFLICT: "Has a conflict",
    Blocker.CI_FAILED: "CI failed",
    Blocker.CI_PENDING: "Waiting for CI",
    Blocker.CHANGES_REQUESTED: "Changes requested",
    Blocker.OPEN_THREADS: "Has open threads",
    Blocker.STALE_APPROVAL: "Needs a new review",
}
OUTCOMES = {
    Outcome.DONE: "done",
    Outcome.NO_SKILL: "found no skill",
    Outcome.DENIED: "was denied",
    Outcome.NEEDS_INPUT: "had a question",
    Outcome.DEFERRED: "put off",
    Outcome.FAILED: "failed",
    Outcome.TIMED_OUT: "timed out",
    Outcome.CANCELLED: "cancelled",
    Outcome.INTERRUPTED: "interrupted",
    Outcome.NO_PROGRESS: "got nowhere",
}
_BLOCKED = "blocked by "


def of_run(kind: TaskKind, outcome: Outcome) -> str:
    return f"{kind.capitalize()} {OUTCOMES[outcome]}"


def of_blockers(blockers: Iterable[Blocker]) -> str:
    return " · ".join(BLOCKERS[blocker] for blocker in blockers)


def of_entry(what: str) -> str:
    """For a line of the timeline, such as `hold stale-block`, `fix done` or `enqueued`."""
    if what.startswith(_BLOCKED):
        return of_blockers(map(Blocker, what.removeprefix(_BLOCKED).split(", ")))
    first, _, second = what.partition(" ")
    if first in list(TaskKind) and second in OUTCOMES:
        return of_run(TaskKind(first), Outcome(second))
    if second in (Reason.AUTO, Reason.REQUESTED):
        return f"Due for a {first}"
    return REASONS[Reason(second)] if second in REASONS else what.capitalize()
