"""The steps of reading reviews that are the same on every forge."""

from collections.abc import Iterable
from itertools import islice

from worker.forges.base import bounded
from worker.forges.errors import TooLarge
from worker.policy.pull import Comment, Feedback, PullRequest, Thread

MOST_THREADS = 1000


def bounded_threads[T](threads: Iterable[T]) -> list[T]:
    kept = list(islice(threads, MOST_THREADS + 1))
    if len(kept) > MOST_THREADS:
        raise TooLarge("It has over 1,000 review threads. Open a new pull request.")
    return kept


def standing_requests(opinions: Iterable[tuple[Comment, bool]]) -> list[Comment]:
    """Each opinion is a review and whether it requests changes, oldest first. Only an author's last one counts."""
    latest = {review.author: review if requests_changes else None for review, requests_changes in opinions}
    return [review for review in latest.values() if review]


def feedback_from(pull: PullRequest, threads: list[Thread], requests: list[Comment], pushers: set[str]) -> Feedback:
    in_threads = bounded(comment for thread in threads for comment in thread.comments)
    authors = {comment.author for comment in (*pull.comments, *in_threads, *requests)}
    return Feedback(threads, requests, frozenset(authors & pushers))
