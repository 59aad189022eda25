"""The answers that `post` has left on a PR. They name their findings, so a lost store repeats nothing."""

from dataclasses import dataclass

from worker.policy.posts import Item, key_of, read_post
from worker.policy.pull import Comment, PullRequest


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
    for comment in pull.comments_by_time:
        if not (key := key_of(comment)):
            continue
        for item in read_post(comment, pull.comments).items:
            if "id" in item.facts:
                answers[str(item.facts["id"])] = _answer_of(item, comment, key)
    return answers


def _answer_of(item: Item, comment: Comment, post_key: str) -> PostedAnswer:
    outcome, head, attempt = (str(item.facts.get(name, "")) for name in ("outcome", "head", "attempt"))
    repair = post_key if item.facts.get("kind") == "repair" else ""
    return PostedAnswer(outcome, item.text, comment.created_at.timestamp(), head, attempt, repair)
