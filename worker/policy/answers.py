"""The answers that `post` has left on a PR. They name their findings, so a lost store repeats nothing."""

from dataclasses import dataclass

from worker.policy.posts import key_of, read_post
from worker.policy.pull import PullRequest


@dataclass(frozen=True)
class PostedAnswer:
    outcome: str
    text: str
    at: float
    head: str  # Where the run left the branch.
    attempt: str  # Of the check that it is about.
    repair: str  # The key of the post, if a repair made it.


def posted_answers(pull: PullRequest) -> dict[str, PostedAnswer]:
    """By the id of the finding, oldest first."""
    answers = {}
    for comment in sorted(pull.comments, key=lambda comment: comment.created_at):
        if not (key := key_of(comment)):
            continue
        for item in read_post(comment, pull.comments).items:
            if "id" in item.facts:
                outcome, head, attempt = (str(item.facts.get(name, "")) for name in ("outcome", "head", "attempt"))
                repair, at = key if item.facts.get("kind") == "repair" else "", comment.created_at.timestamp()
                answers[str(item.facts["id"])] = PostedAnswer(outcome, item.text, at, head, attempt, repair)
    return answers
