"""The decision: a pure function of the pull request and the role, for ticks and `explain` alike."""

from dataclasses import dataclass, field

from enqueue.records import Role
from worker.policy.blocks import MAX_ROUNDS
from worker.policy.messages import explain
from worker.policy.reading import Reading

_AUTO = {"awaiting-review": "review", "stale-block": "review", "awaiting-check": "check"}


@dataclass(frozen=True)
class Check:
    name: str
    required: str
    observed: str
    ok: bool


@dataclass(frozen=True)
class Decision:
    action: str
    reason: str
    message: str
    checks: list[Check] = field(default_factory=list)
    unsure: bool = False  # The forge has not worked out mergeability yet, and a conflict would change this.
    retry_at: float = 0

    @property
    def acts(self) -> bool:
        return self.action in ("fix", "review", "check", "merge")

    def __str__(self) -> str:
        return f"{self.action} {self.reason}: {self.message}"


def decide(reading: Reading, role: Role, auto_review: bool = False) -> Decision:
    pull, labels = reading.pull, reading.pull.statuses
    unreviewed = auto_review and not (reading.fresh and reading.fresh.kind == "pr-review")
    last_check = unreviewed and reading.round == MAX_ROUNDS and "needs-check-fix" in labels
    checks = _checks(reading, last_check)
    ok = {check.name: check.ok for check in checks}
    gate = all(ok[name] for name in ("fix label", "block", "fresh", "kind", "verdict"))
    rows = [
        (not ok["not ready"], "stop", "ready"),
        (not ok["state"], "stop", "closed"),
        (not ok["round"], "stop", "round-limit"),
        (not ok["next agent"], "stop", "needs-human"),
        (not ok["head"], "stop", "fork"),
        (role == "review" and "needs-check-fix" in labels, "check", "requested"),
        (role == "review", "review", "requested"),
        (not ok["draft"], "wait", "draft"),
        (gate, "fix", "gate-passed"),
        (pull.mergeable == "conflicting" and "in-progress" not in labels, "merge", "conflicting"),
        ("needs-review-again" in labels, "wait", "awaiting-review"),
        ("needs-check-fix" in labels, "wait", "awaiting-check"),
        (not ok["fix label"], "wait", "no-fix-label"),
        (not ok["block"], "hold", "no-block"),
        (not ok["fresh"], "hold", "stale-block"),
        (not ok["kind"], "hold", "not-a-review"),
        (True, "hold", "verdict-mismatch"),
    ]
    row = next(row for row in rows if row[0])
    _, action, reason = row
    unsure = pull.mergeable == "unknown" and row in rows[-7:]
    if unreviewed and reason in _AUTO:
        action, reason = _AUTO[reason], "auto"
    return Decision(action, reason, explain(action, reason, reading), checks[: 5 if role == "review" else None], unsure)


def _checks(reading: Reading, last_check: bool) -> list[Check]:
    pull, newest, fresh, labels = reading.pull, reading.newest, reading.fresh, reading.pull.statuses
    shown = ", ".join(labels) or "none"
    next_agent = fresh and fresh.next.agent
    kind, verdict, sha = (newest.kind, newest.verdict, newest.head_sha[:7]) if newest else ("none",) * 3
    return [
        Check("not ready", "no label ready", shown, "ready" not in labels),
        Check("state", "open", pull.state, pull.state == "open"),
        Check("round", f"under {MAX_ROUNDS}", str(reading.round), reading.round < MAX_ROUNDS or last_check),
        Check("next agent", "not human", next_agent or "none", next_agent != "human"),
        Check("head", "in this repository", "in a fork" if pull.fork else "in this repository", not pull.fork),
        Check("draft", "no", "yes" if pull.draft else "no", not pull.draft),
        Check("fix label", "needs-fix", shown, "needs-fix" in labels),
        Check("block", "one that counts", f"{len(reading.counted)} counted", bool(newest)),
        Check("fresh", f"for head {pull.head[:7]}", f"for {sha}", bool(fresh)),
        Check("kind", "pr-review", kind, kind == "pr-review"),
        Check("verdict", "changes-requested", verdict, bool(newest and newest.next.command == "/fix")),
    ]
