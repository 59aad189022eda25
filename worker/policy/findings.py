"""What is open on a PR, and what has been answered. Nothing that an untrusted person wrote gets through."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from worker.policy.posts import is_from_a_skill, key_of, read_post, short_hash
from worker.policy.pull import Comment, Feedback, PullRequest, Thread
from worker.policy.reading import Counted, Reading

Source = Literal["review", "thread", "request"]
# They count when they open a thread, and never when they reply, so that no two bots talk to each other for ever.
REVIEW_BOTS = {
    f"{name}[bot]"
    for name in (
        *("copilot-pull-request-reviewer", "copilot", "chatgpt-codex-connector", "coderabbitai", "claude"),
        *("gemini-code-assist", "cursor"),
    )
}


@dataclass(frozen=True)
class Finding:
    id: str
    source: Source
    author: str
    text: str
    path: str | None = None
    line: int | None = None
    blocking: bool = True


@dataclass(frozen=True)
class Answer:
    id: str
    outcome: str | None  # None where the fixer did not use `post`.
    text: str
    finding: Finding | None


@dataclass(frozen=True)
class Trust:
    """Whose feedback counts."""

    pull: PullRequest
    feedback: Feedback
    trusted_authors: Collection[str]

    def allows(self, comment: Comment) -> bool:
        is_listed = comment.author.lower() in map(str.lower, self.trusted_authors)
        return comment.is_mine or is_listed or comment.author in self.feedback.can_push

    def counts(self, comment: Comment, opens_a_thread: bool = False) -> bool:
        if is_from_a_skill(comment):
            return False
        if comment.author.lower() in REVIEW_BOTS:
            return opens_a_thread
        return self.allows(comment) and (comment.author != self.pull.author or _asks_for_a_fix(comment))


def open_findings(reading: Reading, trust: Trust) -> list[Finding]:
    review = reading.last("pr-review", "fix")
    is_open = review is not None and review.block.verdict == "changes-requested"
    of_review = findings_of(review, reading) if review and is_open else []
    of_threads = (finding_of(thread, trust) for thread in trust.feedback.threads if not thread.is_resolved)
    answered = _answered_ids(reading.pull)
    from_people = [each for each in (*filter(None, of_threads), *_requests(trust)) if each.id not in answered]
    return of_review + from_people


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


def finding_of(thread: Thread, trust: Trust) -> Finding | None:
    """Its id changes with each new comment that counts."""
    counted = [each for each in thread.comments if trust.counts(each, opens_a_thread=each is thread.comments[0])]
    if not counted:
        return None
    shown = [each for each in thread.comments if each in counted or trust.allows(each)]
    said = [f"{each.author}: {read_post(each, []).summary}" for each in shown] if len(shown) > 1 else [shown[0].body]
    finding_id = thread_prefix(thread) + short_hash(counted[-1].id, length=4)
    return Finding(finding_id, "thread", counted[-1].author, "\n\n".join(said), thread.path, thread.line)


def thread_prefix(thread: Thread) -> str:
    return f"thread-{short_hash(thread.id, length=8)}-"


def answers_to_last_review(reading: Reading) -> list[Answer]:
    review, fix = reading.last("pr-review"), reading.last("pr-review", "fix")
    if not review or not fix or fix is review:
        return []
    findings = {finding.id: finding for finding in findings_of(review, reading)}
    post = read_post(fix.comment, reading.pull.comments)
    answers = [(str(item.facts.get("id")), item.facts.get("outcome"), item.text) for item in post.items]
    answers = answers or [(finding_id, None, post.summary) for finding_id in findings]
    return [Answer(each, outcome, text, findings[each]) for each, outcome, text in answers if each in findings]


def _requests(trust: Trust) -> Iterator[Finding]:
    in_threads = {comment.id for thread in trust.feedback.threads for comment in thread.comments}
    asking = [each for each in trust.pull.comments if _asks_for_a_fix(each) and each.id not in in_threads]
    for comment in {each.id: each for each in (*trust.feedback.requests, *asking)}.values():
        if trust.counts(comment):
            text = comment.body.strip() or "Changes were requested, with no text. The threads may say which."
            yield Finding(f"request-{short_hash(comment.id, length=8)}", "request", comment.author, text)


def _answered_ids(pull: PullRequest) -> set[str]:
    """The answers on the forge name them, so a lost store repeats nothing."""
    posts = (read_post(comment, pull.comments) for comment in pull.comments if key_of(comment))
    return {str(item.facts.get("id")) for post in posts for item in post.items}


def _asks_for_a_fix(comment: Comment) -> bool:
    return bool(re.match(r"\s*/fix(?![\w/-])", comment.body))


def _place(facts: dict[str, Any]) -> tuple[str | None, int | None]:
    path, line = facts.get("path"), facts.get("line")
    return path if isinstance(path, str) else None, line if isinstance(line, int) else None
