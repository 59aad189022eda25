"""Which threads, reviews and comments count as feedback."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from worker.policy.answers import PostedAnswer
from worker.policy.finding import Candidate, Finding
from worker.policy.posts import is_from_a_skill, read_post, short_hash
from worker.policy.pull import Comment, Feedback, PullRequest, Thread

# They count when they open a thread, and never when they reply, so that no two bots talk to each other for ever.
REVIEW_BOTS = {
    f"{name}[bot]"
    for name in (
        *("copilot-pull-request-reviewer", "copilot", "chatgpt-codex-connector", "coderabbitai", "claude"),
        *("gemini-code-assist", "cursor"),
    )
}
UNTRUSTED = "its author cannot push, and is not in trusted_authors"
_NO_TEXT = "Changes were requested, with no text. The threads may say which."


@dataclass(frozen=True)
class FeedbackRules:
    pull: PullRequest
    feedback: Feedback
    answers: Mapping[str, PostedAnswer]

    def candidates(self) -> Iterator[Candidate]:
        for thread in self.feedback.threads:
            yield from self._of_thread(thread)
        verdicts = {comment.id for comment in self.feedback.requests}
        in_threads = {comment.id for thread in self.feedback.threads for comment in thread.comments}
        asking = [each for each in self.pull.comments if _asks_for_a_fix(each) and each.id not in in_threads]
        for comment in {each.id: each for each in (*self.feedback.requests, *asking)}.values():
            finding_id = f"request-{short_hash(comment.id, length=8)}"
            if skipped := self._why_skipped(comment):
                yield Candidate(Finding(finding_id, "request", comment.author, ""), skipped=skipped)
            else:
                finding = Finding(finding_id, "request", comment.author, comment.body.strip() or _NO_TEXT)
                yield self._counted(finding, comment, is_a_verdict=comment.id in verdicts)

    def _of_thread(self, thread: Thread) -> Iterator[Candidate]:
        """A thread is one finding, whose id changes with each new comment that counts."""

        def finding(comment: Comment, text: str = "") -> Finding:
            finding_id = thread_prefix(thread) + short_hash(comment.id, length=4)
            return Finding(finding_id, "thread", comment.author, text, thread.path, thread.line)

        counted, shown = [], []
        for comment in thread.comments:
            skipped = self._why_skipped(comment, opens_a_thread=comment is thread.comments[0])
            if not skipped:
                counted.append(comment)
            elif not is_from_a_skill(comment) and not thread.is_resolved:
                yield Candidate(finding(comment), skipped=skipped)
            if not skipped or (self._is_trusted(comment) and not _is_by_a_bot(comment)):
                shown.append(comment)
        if thread.is_resolved:
            last = (counted or thread.comments)[-1]
            is_by_a_person = bool(counted) and not _is_by_a_bot(last)
            at = last.created_at.timestamp()
            yield Candidate(finding(last), at, skipped="its thread is resolved", is_by_a_person=is_by_a_person)
        elif counted:
            text = "\n\n".join(map(_with_its_author, shown)) if len(shown) > 1 else shown[0].body
            yield self._counted(finding(counted[-1], text), counted[-1])

    def _counted(self, finding: Finding, comment: Comment, is_a_verdict: bool = False) -> Candidate:
        at, answer = comment.created_at.timestamp(), self.answers.get(finding.id)
        is_by_a_person = not _is_by_a_bot(comment)
        return Candidate(finding, at, answer=answer, is_by_a_person=is_by_a_person, is_a_verdict=is_a_verdict)

    def _why_skipped(self, comment: Comment, opens_a_thread: bool = False) -> str:
        if is_from_a_skill(comment):
            return "a skill posted it"
        if comment.author.lower() in REVIEW_BOTS and opens_a_thread:
            return ""
        if not self._is_trusted(comment) and comment.author.lower() not in REVIEW_BOTS:
            return UNTRUSTED
        if _is_by_a_bot(comment) and not opens_a_thread:
            return "a bot counts only when it opens a thread"
        if comment.author == self.pull.author and not _asks_for_a_fix(comment):
            return "the PR's author counts only with /fix"
        return ""

    def _is_trusted(self, comment: Comment) -> bool:
        return comment.is_mine or comment.is_listed or comment.author in self.feedback.can_push


def thread_prefix(thread: Thread) -> str:
    return f"thread-{short_hash(thread.id, length=8)}-"


def thread_of(finding_id: str, threads: Mapping[str, Thread]) -> Thread | None:
    """`threads` are by their prefix."""
    return threads.get(finding_id.rpartition("-")[0] + "-")


def reply_key(finding_id: str) -> str:
    return short_hash(finding_id)


def awaits_our_reply(thread: Thread, finding_id: str) -> bool:
    tag = f"post {reply_key(finding_id)} "
    return thread.takes_replies and not any(comment.trusted and tag in comment.body for comment in thread.comments)


def _with_its_author(comment: Comment) -> str:
    return f"{comment.author}: {read_post(comment, []).summary if is_from_a_skill(comment) else comment.body}"


def _is_by_a_bot(comment: Comment) -> bool:
    return comment.author.lower().endswith("[bot]")


def _asks_for_a_fix(comment: Comment) -> bool:
    return bool(re.match(r"\s*/fix(?![\w/-])", comment.body))
