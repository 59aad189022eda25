"""What keeps a PR from being merged."""

from collections.abc import Iterable

from enqueue.ledger.states import Blocker
from worker.policy.reading import Reading
from worker.policy.review_findings import open_review_findings

_MOST_NAMED = 5


def blockers(reading: Reading) -> dict[Blocker, str]:
    """Each with a sentence for a person."""
    pull, ci = reading.pull, reading.ci
    if pull.state != "open":
        return {}
    standing = [each for each in reading.candidates if not each.skipped]
    failed = [check for check in ci.checks if check.state in ("failed", "cancelled")]
    notes = dict.fromkeys(ci.failing_on_base, f" (on {pull.base} too)")
    notes |= {check.name: " (cancelled)" for check in failed if check.state == "cancelled"}
    failed_names = listed(check.name + notes.get(check.name, "") for check in failed)
    pending = listed(check.name for check in ci.checks if check.state == "pending")
    of_the_protocol = open_review_findings(reading) if "ready" in pull.statuses else []
    requests = [*of_the_protocol, *(each.finding for each in standing if each.is_a_verdict)]
    requesters = listed(finding.author for finding in requests)
    # Where the forge cannot resolve a thread for us, the answer that it is fixed has to do.
    threads = [each for each in standing if each.finding.source == "thread"]
    commenters = listed(each.finding.author for each in threads if not (each.answer and each.answer.outcome == "fixed"))
    approved = stale_approval(reading)
    sentences = {
        Blocker.CONFLICT: pull.mergeable == "conflicting" and f"It conflicts with {pull.base}.",
        Blocker.CI_FAILED: failed_names and f"These checks did not pass: {failed_names}.",
        Blocker.CI_PENDING: pending and f"These checks have not finished: {pending}.",
        Blocker.CHANGES_REQUESTED: requesters and f"A request for changes stands. Ask {requesters} to look again.",
        Blocker.OPEN_THREADS: commenters and f"Threads are open, with comments by {commenters}.",
        Blocker.STALE_APPROVAL: approved and f"The approval is for {approved[:7]}, but the head is {pull.head[:7]}.",
    }
    return {blocker: sentence for blocker, sentence in sentences.items() if sentence}


def stale_approval(reading: Reading) -> str | None:
    """The commit that a PR which is labelled ready was approved at, if that is not its head."""
    review = reading.last("pr-review")
    if not review or review.block.verdict == "changes-requested" or "ready" not in reading.pull.statuses:
        return None
    return None if review.block.head_sha == reading.pull.head else review.block.head_sha


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - _MOST_NAMED} more" if len(unique) > _MOST_NAMED else ""
    return ", ".join(unique[:_MOST_NAMED]) + more
