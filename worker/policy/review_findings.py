"""The findings of the protocol's reviews, and the answers to them."""

from dataclasses import dataclass
from typing import Any

from worker.policy.finding import Finding
from worker.policy.posts import read_post, short_hash
from worker.policy.reading import Counted, Reading


@dataclass(frozen=True)
class Answer:
    id: str
    outcome: str | None  # None where the fixer did not use `post`.
    text: str
    finding: Finding | None


def open_review_findings(reading: Reading) -> list[Finding]:
    review = reading.last("pr-review", "fix")
    return findings_of(review, reading) if review and review.block.verdict == "changes-requested" else []


def findings_of(review: Counted, reading: Reading) -> list[Finding]:
    """A review that does not list its findings, as `post` would, is one finding."""
    post, author = read_post(review.comment, reading.pull.comments), review.comment.author
    prefix = f"review-{short_hash(review.identity, length=4)}"
    listed = [
        Finding(
            f"{prefix}-{number}", "review", author, item.text, *_place(item.facts), bool(item.facts.get("blocking"))
        )
        for number, item in enumerate(post.items, start=1)
    ]
    return listed or [Finding(f"{prefix}-1", "review", author, post.summary)]


def answers_to_last_review(reading: Reading) -> list[Answer]:
    review, fix = reading.last("pr-review"), reading.last("pr-review", "fix")
    if not review or not fix or fix is review:
        return []
    findings = {finding.id: finding for finding in findings_of(review, reading)}
    post = read_post(fix.comment, reading.pull.comments)
    answers = [(str(item.facts.get("id")), item.facts.get("outcome"), item.text) for item in post.items]
    answers = answers or [(finding_id, None, post.summary) for finding_id in findings]
    return [Answer(each, outcome, text, findings[each]) for each, outcome, text in answers if each in findings]


def _place(facts: dict[str, Any]) -> tuple[str | None, int | None]:
    path, line = facts.get("path"), facts.get("line")
    return path if isinstance(path, str) else None, line if isinstance(line, int) else None
