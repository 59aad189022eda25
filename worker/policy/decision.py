"""The decision: a pure function of the pull request, the role and the settings, for ticks and `explain` alike."""

from dataclasses import dataclass

from enqueue.ledger.events import Decision
from enqueue.ledger.states import Action, Idle, Reason, Role, TaskKind
from enqueue.settings import Settings
from worker.policy.blockers import stale_approval
from worker.policy.blocks import MAX_ROUNDS
from worker.policy.messages import explain, what_is_missing
from worker.policy.reading import Reading
from worker.policy.repairs import is_repairable, repair_decision

Rule = tuple[bool, Action, Reason]


@dataclass(frozen=True)
class Check:
    name: str
    required: str
    observed: str
    ok: bool


def decide(reading: Reading, role: Role, settings: Settings) -> Decision:
    decision = _by_the_table(reading, role, settings)
    return (role == Role.FIX and repair_decision(reading, decision, settings)) or decision


def _by_the_table(reading: Reading, role: Role, settings: Settings) -> Decision:
    pull, labels = reading.pull, reading.pull.statuses
    ok = {check.name: check.ok for check in checks(reading, Role.FIX, settings.auto_review)}
    gate = all(check.ok for check in _gate_checks(reading))
    is_conflicting = pull.mergeable == "conflicting"
    may_act_on_ready = not ok["not ready"] and role == Role.FIX and is_repairable(reading)
    needs_a_new_approval = settings.auto_review and bool(stale_approval(reading)) and not is_conflicting
    # The first rule that applies wins.
    first_rules: list[Rule] = [
        (may_act_on_ready and is_conflicting and "conflicts" in settings.repairs, TaskKind.MERGE, Reason.CONFLICTING),
        (may_act_on_ready and needs_a_new_approval, TaskKind.REVIEW, Reason.AUTO),
        (not ok["not ready"], Idle.STOP, Reason.READY),
        (not ok["state"], Idle.STOP, Reason.CLOSED),
        (not ok["round"], Idle.STOP, Reason.ROUND_LIMIT),
        (not ok["next agent"], Idle.STOP, Reason.NEEDS_HUMAN),
        (not ok["head"], Idle.STOP, Reason.FORK),
        (role == Role.REVIEW and "needs-check-fix" in labels, TaskKind.CHECK, Reason.REQUESTED),
        (role == Role.REVIEW, TaskKind.REVIEW, Reason.REQUESTED),
        (not ok["draft"], Idle.WAIT, Reason.DRAFT),
        (gate, TaskKind.FIX, Reason.GATE_PASSED),
        (is_conflicting and "in-progress" not in labels, TaskKind.MERGE, Reason.CONFLICTING),
    ]
    rules_without_a_conflict: list[Rule] = [
        ("needs-review-again" in labels, Idle.WAIT, Reason.AWAITING_REVIEW),
        ("needs-check-fix" in labels, Idle.WAIT, Reason.AWAITING_CHECK),
        (not ok["fix label"], Idle.WAIT, Reason.NO_FIX_LABEL),
        (not ok["block"], Idle.HOLD, Reason.NO_BLOCK),
        (not ok["fresh"], Idle.HOLD, Reason.STALE_BLOCK),
        (not ok["kind"], Idle.HOLD, Reason.NOT_A_REVIEW),
        (True, Idle.HOLD, Reason.VERDICT_MISMATCH),
    ]
    rule = next(rule for rule in (*first_rules, *rules_without_a_conflict) if rule[0])
    _, action, reason = rule
    depends_on_conflict = rule in rules_without_a_conflict or (reason == Reason.READY and is_repairable(reading))
    unsure = pull.mergeable == "unknown" and depends_on_conflict
    if _wants_auto_review(reading, settings.auto_review) and (kind := _review_for(reason, reading)):
        action, reason = kind, Reason.AUTO
    elif reason == Reason.NO_FIX_LABEL and settings.repairs and not labels and not reading.counted:
        reason = Reason.AWAITING_MERGE
    is_awaiting = reason in (Reason.AWAITING_REVIEW, Reason.AWAITING_CHECK)
    if_overdue = what_is_missing(reading) if is_awaiting else None
    return Decision(action, reason, explain(action, reason, reading), unsure, if_overdue=if_overdue)


def checks(reading: Reading, role: Role, auto_review: bool) -> list[Check]:
    """What the decision rests on, for `explain` to list."""
    pull, labels = reading.pull, reading.pull.statuses
    next_agent = reading.fresh and reading.fresh.next.agent
    is_last_check = reading.round == MAX_ROUNDS and "needs-check-fix" in labels
    has_a_round_left = reading.round < MAX_ROUNDS or (is_last_check and _wants_auto_review(reading, auto_review))
    for_any_agent = [
        Check("not ready", "no label ready", ", ".join(labels) or "none", "ready" not in labels),
        Check("state", "open", pull.state, pull.state == "open"),
        Check("round", f"under {MAX_ROUNDS}", str(reading.round), has_a_round_left),
        Check("next agent", "not human", next_agent or "none", next_agent != "human"),
        Check("head", "in this repository", "in a fork" if pull.fork else "in this repository", not pull.fork),
    ]
    if role == Role.REVIEW:
        return for_any_agent
    return [*for_any_agent, Check("draft", "no", "yes" if pull.draft else "no", not pull.draft), *_gate_checks(reading)]


def _gate_checks(reading: Reading) -> list[Check]:
    pull, newest, labels = reading.pull, reading.newest, reading.pull.statuses
    kind, verdict, sha = (newest.kind, newest.verdict, newest.head_sha[:7]) if newest else ("none",) * 3
    return [
        Check("fix label", "needs-fix", ", ".join(labels) or "none", "needs-fix" in labels),
        Check("block", "one that counts", f"{len(reading.counted)} counted", bool(newest)),
        Check("fresh", f"for head {pull.head[:7]}", f"for {sha}", bool(reading.fresh)),
        Check("kind", "pr-review", kind, kind == "pr-review"),
        Check("verdict", "changes-requested", verdict, bool(newest and newest.next.command == "/fix")),
    ]


def _wants_auto_review(reading: Reading, auto_review: bool) -> bool:
    return auto_review and not (reading.fresh and reading.fresh.kind == "pr-review")


def _review_for(reason: Reason, reading: Reading) -> TaskKind | None:
    """What `auto_review` starts in place of a wait or a hold."""
    if reason == Reason.AWAITING_CHECK:
        return TaskKind.REVIEW if has_moved_since_the_fix(reading) else TaskKind.CHECK
    has_no_status = reason == Reason.NO_FIX_LABEL and not reading.pull.statuses
    return TaskKind.REVIEW if has_no_status or reason in (Reason.AWAITING_REVIEW, Reason.STALE_BLOCK) else None


def has_moved_since_the_fix(reading: Reading) -> bool:
    """Then a check of the fix would leave new commits unread."""
    fix = reading.last("fix")
    return fix is not None and fix.block.head_sha != reading.pull.head
