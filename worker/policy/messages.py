"""The report that goes with each decision: what was seen, and what to do next."""

from collections.abc import Callable
from functools import partial

from enqueue.ledger.events import Decision
from enqueue.ledger.reports import Remedy, Report, follow_again, report, review_now
from enqueue.ledger.states import AWAITS_MERGE, Action, Blocker, Idle, Reason
from enqueue.settings import Settings
from worker.policy.blockers import blockers, listed
from worker.policy.feedback import UNTRUSTED
from worker.policy.reading import Reading

PULL = "Your checkout needs a git pull."
_LINES = {
    Reason.READY: "It is labelled ready.",
    Reason.AWAITING_MERGE: "It has nothing to repair.",
    Reason.CLOSED: "It is {state}.",
    Reason.ROUND_LIMIT: "It has had {round} rounds of fixes. Read what is left, and finish it by hand.",
    Reason.NEEDS_HUMAN: "The newest report ({verdict}) asks for a person.",
    Reason.FORK: "Its head is in a fork, whose code no agent is started in. Push the branch to this repository.",
    Reason.REQUESTED: "A {action} of {head} was asked for.",
    Reason.AUTO: "{head} needs a {action}, and auto_review is on.",
    Reason.DRAFT: "It is a draft. Mark it ready for review.",
    Reason.GATE_PASSED: "The review of {head} asks for changes.",
    Reason.CONFLICTING: "It conflicts with {base}.",
    Reason.AWAITING_REVIEW: "It is waiting for a review.",
    Reason.AWAITING_CHECK: "The fix is waiting for its check.",
    Reason.NO_FIX_LABEL: "It has no label pr-status/needs-fix. A review that asks for changes sets that.",
    Reason.NO_BLOCK: "It is labelled needs-fix, but it has no valid review.",
    Reason.STALE_BLOCK: "The newest report is about commit {block_head}, but the PR is now at {head}.",
    Reason.NOT_A_REVIEW: "It is labelled needs-fix, but the newest report is of kind {kind}.",
    Reason.VERDICT_MISMATCH: "It is labelled needs-fix, but the newest review says {verdict}. Correct the label.",
}
_REMEDIES: dict[Reason, Callable[[str], Remedy]] = {
    Reason.NEEDS_HUMAN: partial(follow_again, intro="Deal with it, then"),
    Reason.AWAITING_REVIEW: partial(review_now, intro="To have one now"),
    Reason.AWAITING_CHECK: partial(review_now, intro="To have one now"),
    Reason.NO_BLOCK: partial(review_now, intro="For a review"),
    Reason.STALE_BLOCK: partial(review_now, intro="For a new review"),
    Reason.NOT_A_REVIEW: partial(review_now, intro="For a review"),
}


def explain(action: Action, reason: Reason, reading: Reading) -> Report:
    pull, newest = reading.pull, reading.newest
    if reason in AWAITS_MERGE:
        return report(_before_the_merge(reason, reading))
    line = _LINES[reason].format(
        action=action,
        state=pull.state,
        base=pull.base,
        head=pull.head[:7],
        round=reading.round,
        kind=newest and newest.kind,
        verdict=newest and newest.verdict,
        block_head=newest and newest.head_sha[:7],
    )
    remedies = [_REMEDIES[reason](reading.key)] if reason in _REMEDIES else []
    return report(_distrust(reading) + line if action in (Idle.WAIT, Idle.HOLD) else line, *remedies)


def what_is_missing(reading: Reading) -> Report:
    """For when a review or a check is overdue."""
    fresh, distrust = reading.fresh, _distrust(reading)
    if fresh and fresh.kind == "pr-review":
        label = fresh.next.trigger_label or "pr-status/ready"
        return report(f"{distrust}The review is in, but the label was never switched. Set {label}.")
    line = "No reviewer has come." if fresh else "There is no report on its latest commit."
    return report(distrust + line, review_now(reading.key, "For a review now"))


def merged(reading: Reading, commit: str, settings: Settings) -> Decision:
    pull = reading.pull
    line = f"Merged {pull.base} into {pull.branch} as {commit[:7]}, and pushed it. {PULL}"
    if "conflicts" in settings.repairs:  # The next tick says whether anything needs a person.
        return Decision(Idle.WAIT, Reason.BASE_MERGED, report(line), retry_at=reading.at)
    return Decision(Idle.HOLD, Reason.BASE_MERGED, report(line, review_now(reading.key, "It needs a new review")))


def _before_the_merge(reason: Reason, reading: Reading) -> str:
    if reading.pull.state != "open":
        return f"It is {reading.pull.state}."
    in_the_way = blockers(reading)
    sentences = [_LINES[reason], *(["But it cannot be merged yet."] if in_the_way else []), *in_the_way.values()]
    if Blocker.STALE_APPROVAL in in_the_way:
        sentences.append("For a new review, switch the label to pr-status/needs-review-again.")
    if outsiders := listed(each.finding.author for each in reading.candidates if each.skipped == UNTRUSTED):
        sentences.append(f"Feedback by {outsiders} was skipped; to have it count, add them to trusted_authors.")
    refusals = {"checks": reading.ci.was_refused, "review threads": reading.feedback.was_refused}
    if unread := " or ".join(name for name, was_refused in refusals.items() if was_refused):
        sentences.append(f"The token cannot read its {unread}, so look at those before you merge.")
    elif not in_the_way:
        sentences.append("Merge it when you like.")
    return " ".join(sentences)


def _distrust(reading: Reading) -> str:
    """A reviewer whose account is not trusted is the usual cause of a wait that never ends."""
    for comment in (skipped.comment for skipped in reversed(reading.skipped)):
        is_latest = not reading.counted or comment.created_at >= reading.counted[-1].at
        if not comment.trusted and is_latest:
            return f"A report by {comment.author} was skipped; if that is your reviewer, add it to trusted_authors. "
    return ""
