"""Gitea: the pull request, all of its comments, and its formal reviews."""

import os
import time
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from urllib.parse import quote, urlsplit

from platformdirs import user_config_path

from worker.forges.answers import edit_time
from worker.forges.base import DELETED_ACCOUNT, bounded, too_large
from worker.forges.errors import BadRequest, ForeignPage, NotFound, TokenRefused
from worker.forges.feedback import bounded_threads, feedback_from, standing_requests
from worker.forges.gitea_answers import AuthoredPull, Event, IssueComment, Pull, Review, ReviewComment, User, UserInfo
from worker.forges.gitea_checks import PAGE, GiteaChecks
from worker.forges.gitea_writes import GiteaWrites, repo_path
from worker.forges.hosted import RepoIdentity
from worker.forges.http import MOST_PAGES
from worker.forges.rest_pull import RestPull, glances
from worker.forges.tokens import Token, TokenSources
from worker.policy.pull import Comment, Feedback, Glance, Mergeable, OwnPull, PullRequest, Thread

_CONFIRMATIONS = 3


def _ask_tea(host: str) -> str:
    """tea has no command that prints a token, so read its file of logins."""
    import yaml

    for path in (user_config_path("tea") / "config.yml", Path(os.path.expanduser("~/.tea/tea.yml"))):
        try:
            logins = yaml.safe_load(path.read_bytes())["logins"]
            return next(str(login["token"]) for login in logins if urlsplit(login["url"]).hostname == host)
        except OSError, yaml.YAMLError, LookupError, TypeError, StopIteration:
            continue
    return ""


class Gitea(GiteaWrites, GiteaChecks):
    tokens = TokenSources(["GITEA_TOKEN", "FORGEJO_TOKEN"], "tea")

    def _ask_tool(self) -> Token:
        return Token(_ask_tea(self.repo.host).strip(), "tea's login")

    def default_api(self) -> str:
        return f"{self.repo.site}/api/v1"

    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        path = f"{repo_path(self.repo.slug)}/pulls?state=all&sort=recentupdate&limit={PAGE}"
        return self.http.get_if_changed(path, list[RestPull], glances)

    def account(self) -> str:
        return self._me.login

    def own_pulls(self) -> list[OwnPull]:
        path = f"{repo_path(self.repo.slug)}/pulls?state=open&poster={quote(self._me.login)}&limit={PAGE}"
        pulls = self.http.pages(path, list[AuthoredPull])  # A server that does not know `poster` lists them all.
        return [OwnPull(pull.number, pull.title, pull.created_at) for pull in pulls if pull.user == self._me]

    @cached_property
    def _me(self) -> User:
        try:
            return self.http.get("/user", User)
        except TokenRefused as refusal:  # That needs read:user. OpenID Connect tells any token whose it is.
            if "read:user" not in str(refusal):
                raise
            try:
                info = self.http.get("/../../login/oauth/userinfo", UserInfo)
            except BadRequest, ForeignPage, NotFound, TokenRefused:
                raise refusal from None
            return User(id=info.sub, login=info.preferred_username)

    def feedback(self, pull: PullRequest) -> Feedback:
        reviews = [review for review in self._reviews(pull.number) if review.state != "PENDING"]
        conversations = self._conversations(pull, self._not_withdrawn(pull, reviews))
        threads = bounded_threads(map(self._thread_of, conversations))
        requests = standing_requests(
            (self._comment_of(review), review.state == "REQUEST_CHANGES" and not review.dismissed)
            for review in reviews
            if review.state in ("APPROVED", "REQUEST_CHANGES")
        )
        pushers = self.http.get(f"{repo_path(pull.repo)}/assignees", list[User])
        pushers += [review.user for review in reviews if review.user and review.official]
        return feedback_from(pull, threads, requests, {user.login for user in pushers})

    def _not_withdrawn(self, pull: PullRequest, reviews: list[Review]) -> list[Review]:
        """Gitea also marks a review as dismissed when its author asks for changes again. Its comments then stand."""
        kept = [review for review in reviews if not review.dismissed]
        asking = {review.user for review in kept if review.state == "REQUEST_CHANGES"}
        unclear = [review for review in reviews if review.dismissed and review.comments_count and review.user in asking]
        if not unclear:
            return kept
        events = self.http.get(f"{repo_path(pull.repo)}/issues/{pull.number}/timeline", list[Event])  # Never paged.
        dismissed = {event.review_id for event in events if event.type == "dismiss_review"}
        withdrawn_up_to = {review.user: review.id for review in reviews if review.id in dismissed}
        return kept + [review for review in unclear if review.id > withdrawn_up_to.get(review.user, 0)]

    def _conversations(self, pull: PullRequest, reviews: list[Review]) -> list[list[ReviewComment]]:
        """The API has no threads, so comments on the same line make one."""
        comments: list[ReviewComment] = []
        for review in reviews:
            if review.comments_count:
                path = f"{repo_path(pull.repo)}/pulls/{pull.number}/reviews/{review.id}/comments"
                comments += self.http.get(path, list[ReviewComment])
        by_line: dict[tuple[str, int, int], list[ReviewComment]] = {}
        for comment in sorted(comments, key=lambda comment: comment.id):
            by_line.setdefault((comment.path, comment.position, comment.original_position), []).append(comment)
        return list(by_line.values())

    def _thread_of(self, comments: list[ReviewComment]) -> Thread:
        # Resolving marks one comment, and not its replies. A later review of the same line opens the thread again.
        reviews = {comment.pull_request_review_id for comment in comments}
        resolved = {comment.pull_request_review_id for comment in comments if comment.resolver}
        first = comments[0]
        line = first.position or first.original_position or None
        said = list(map(self._comment_of, comments))
        return Thread(str(first.id), first.path, line, resolved == reviews, said, takes_replies=False)

    def _read(self, number: int) -> PullRequest:
        pull, mergeable = self._pull_and_mergeable(number)
        identity = self._identity_of(pull, self.repo.slug)
        reviews = (review for review in self._reviews(number) if review.stands)
        return PullRequest(
            **vars(pull.glance()),
            repo=identity.name,
            repo_id=identity.id,
            number=number,
            title=pull.title,
            url=pull.html_url,
            fork=pull.head.repo_id != pull.base.repo_id,
            mergeable=mergeable,
            branch=pull.head.ref,
            base=pull.base.ref,
            comments=bounded(map(self._comment_of, chain(self._comments(number), reviews))),
            author=pull.user.login if pull.user else DELETED_ACCOUNT,
        )

    def _identify(self, slug: str, number: int) -> RepoIdentity:
        return self._identity_of(self._pull(slug, number), slug)

    def _identity_of(self, pull: Pull, slug: str) -> RepoIdentity:
        repo = pull.base.repo
        return self._identity(repo.full_name or slug, repo.id) if repo else RepoIdentity(slug, "")

    def _pull(self, slug: str, number: int) -> Pull:
        return self.http.get(f"{repo_path(slug)}/pulls/{number}", Pull)

    def _pull_and_mergeable(self, number: int) -> tuple[Pull, Mergeable]:
        """`mergeable` is also false for a draft, and for a moment after any push. A conflict stays false."""
        for confirmation in range(_CONFIRMATIONS + 1):
            time.sleep(1 if confirmation else 0)
            pull = self._pull(self.repo.slug, number)
            if pull.mergeable:
                return pull, "mergeable"
            if pull.draft or pull.state != "open":
                return pull, "unknown"
        return pull, "conflicting"

    def _comments(self, number: int) -> list[IssueComment]:
        path = f"{repo_path(self.repo.slug)}/issues/{number}/comments"
        return self.http.get(path, list[IssueComment])  # Never paged.

    def _reviews(self, number: int) -> Iterator[Review]:
        received = 0
        for page in range(1, MOST_PAGES):
            path = f"{repo_path(self.repo.slug)}/pulls/{number}/reviews?limit={PAGE}&page={page}"
            response, reviews = self.http.get_with_headers(path, list[Review])
            yield from reviews
            received += len(reviews)
            stated = response.headers.get("X-Total-Count", "")
            total = int(stated) if stated.isdecimal() else None
            if total is not None and received >= total:
                return
            # Other people's pending reviews are in the total but on no page, so a short page may not be the last.
            if not reviews and page * PAGE >= (total or 0):
                return
        raise too_large()

    def _comment_of(self, comment: IssueComment) -> Comment:
        user = comment.user
        is_mine = user is not None and user.id == self._me.id
        edited_at = edit_time(comment.created_at, comment.updated_at)
        names = [user.login if user else None]
        id = f"review-{comment.id}" if isinstance(comment, Review) else str(comment.id)  # Their numbers overlap.
        return self._comment(comment.body, names, False, comment.created_at, edited_at, id=id, is_mine=is_mine)
