"""The line that goes with each decision: what was seen, and what to do next."""

from worker.policy.reading import Reading

_REVIEW_NOW = "enqueue-monitor {pr} --role review --delay 0"
_LINES = {
    "ready": "It is labelled ready. Merge it when you like.",
    "closed": "It is {state}.",
    "round-limit": "It has had {round} rounds of fixes. Read what is left, and finish it by hand.",
    "needs-human": "The newest block ({verdict}) asks for a person. Deal with it, then: enqueue-monitor {pr}",
    "fork": "Its head is in a fork, whose code no agent is started in. Push the branch to this repository.",
    "requested": "A {action} of {head} was asked for.",
    "auto": "{head} needs a {action}, and auto_review is on.",
    "draft": "It is a draft. Mark it ready for review.",
    "gate-passed": "The review of {head} asks for changes.",
    "conflicting": "It conflicts with {base}.",
    "awaiting-review": f"It is waiting for a review. To have one now: {_REVIEW_NOW}",
    "awaiting-check": f"The fix is waiting for its check. To have one now: {_REVIEW_NOW}",
    "no-fix-label": "It has no label pr-status/needs-fix. A review that asks for changes sets that.",
    "no-block": f"It is labelled needs-fix, but no block counts. For a review: {_REVIEW_NOW}",
    "stale-block": f"The newest block is for {{block_head}}, but the head is {{head}}. For a new review: {_REVIEW_NOW}",
    "not-a-review": f"It is labelled needs-fix, but the newest block is of kind {{kind}}. For a review: {_REVIEW_NOW}",
    "verdict-mismatch": "It is labelled needs-fix, but the newest review says {verdict}. Correct the label.",
}


def explain(action: str, reason: str, reading: Reading) -> str:
    pull, newest = reading.pull, reading.newest
    line = _LINES[reason].format(
        action=action,
        pr=pull.number,
        state=pull.state,
        base=pull.base,
        head=pull.head[:7],
        round=reading.round,
        kind=newest and newest.kind,
        verdict=newest and newest.verdict,
        block_head=newest and newest.head_sha[:7],
    )
    return _distrust(reading) + line if action in ("wait", "hold") else line


def what_is_missing(reason: str, reading: Reading) -> str:
    """For a wait that is overdue."""
    fresh, pr = reading.fresh, reading.pull.number
    if reason == "taken-over":
        line = f"A person typed /fix, and no fix block has come. To hand it back: pr-monitor retry {pr}"
    elif fresh and fresh.kind == "pr-review":
        label = fresh.next.trigger_label or "pr-status/ready"
        line = f"The review is in, but the label was never switched. Set {label}."
    elif fresh:
        line = f"No reviewer has come. For a review now: {_REVIEW_NOW.format(pr=pr)}"
    else:
        line = f"There is no block for the present head. For a review now: {_REVIEW_NOW.format(pr=pr)}"
    return _distrust(reading) + line


def _distrust(reading: Reading) -> str:
    """A reviewer whose account is not trusted is the usual cause of a wait that never ends."""
    for comment in (skipped.comment for skipped in reversed(reading.skipped)):
        is_latest = not reading.counted or comment.created_at >= reading.counted[-1].comment.created_at
        if not comment.trusted and is_latest:
            return f"A block by {comment.author} was skipped; if that is your reviewer, add it to trusted_authors. "
    return ""
