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
from worker.forges.base import bounded, too_large
from worker.forges.errors import ForeignPage, NotFound, TokenRefused
from worker.forges.gitea_answers import IssueComment, Pull, Review, User, UserInfo
from worker.forges.hosted import HttpForge, RepoIdentity
from worker.forges.http import MOST_PAGES
from worker.forges.rest_pull import RestPull, glances
from worker.forges.tokens import TokenSources
from worker.policy.pull import Comment, Glance, Mergeable, PullRequest

_CONFIRMATIONS = 3
_PAGE = 50


def _ask_tea(host: str) -> str:
    """tea has no command that prints a token, so read its file of logins."""
    import yaml

    for path in (user_config_path("tea") / "config.yml", Path(os.path.expanduser("~/.tea/tea.yml"))):
        try:
            logins = yaml.safe_load(path.read_bytes())["logins"]
            return next(str(login["token"]) for login in logins if urlsplit(login["url"]).hostname == host)
        except (OSError, yaml.YAMLError, LookupError, TypeError, StopIteration):
            continue
    return ""


class Gitea(HttpForge):
    tokens = TokenSources(["GITEA_TOKEN", "FORGEJO_TOKEN"], "tea", _ask_tea)

    def default_api(self) -> str:
        return f"{self.repo.site}/api/v1"

    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        path = f"{_path(self.repo.slug)}/pulls?state=all&sort=recentupdate&limit={_PAGE}"
        return self.http.get_if_changed(path, list[RestPull], glances)

    def account(self) -> str:
        return self._me.login

    @cached_property
    def _me(self) -> User:
        try:
            return self.http.get("/user", User)
        except TokenRefused as refusal:  # That needs read:user. OpenID Connect tells any token whose it is.
            if "read:user" not in str(refusal):
                raise
            try:
                info = self.http.get("/../../login/oauth/userinfo", UserInfo)
            except (ForeignPage, NotFound, TokenRefused):
                raise refusal from None
            return User(id=info.sub, login=info.preferred_username)

    def _read(self, number: int) -> PullRequest:
        pull, mergeable = self._settled(number)
        identity = self._identity_of(pull, self.repo.slug)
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
            comments=bounded(map(self._comment_of, chain(self._comments(number), self._reviews(number)))),
        )

    def _identify(self, slug: str, number: int) -> RepoIdentity:
        return self._identity_of(self._pull(slug, number), slug)

    def _identity_of(self, pull: Pull, slug: str) -> RepoIdentity:
        repo = pull.base.repo
        return self._identity(repo.full_name or slug, repo.id) if repo else RepoIdentity(slug, "")

    def _pull(self, slug: str, number: int) -> Pull:
        return self.http.get(f"{_path(slug)}/pulls/{number}", Pull)

    def _settled(self, number: int) -> tuple[Pull, Mergeable]:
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
        return self.http.get(f"{_path(self.repo.slug)}/issues/{number}/comments", list[IssueComment])  # Never paged.

    def _reviews(self, number: int) -> Iterator[Review]:
        received = 0
        for page in range(1, MOST_PAGES):
            path = f"{_path(self.repo.slug)}/pulls/{number}/reviews?limit={_PAGE}&page={page}"
            response, reviews = self.http.get_with_headers(path, list[Review])
            yield from (review for review in reviews if review.stands)
            received += len(reviews)
            stated = response.headers.get("X-Total-Count", "")
            total = int(stated) if stated.isdecimal() else None
            if total is not None and received >= total:
                return
            # Other people's pending reviews are in the total but on no page, so a short page may not be the last.
            if not reviews and page * _PAGE >= (total or 0):
                return
        raise too_large()

    def _comment_of(self, comment: IssueComment) -> Comment:
        user = comment.user
        is_mine = user is not None and user.id == self._me.id
        edited_at = edit_time(comment.created_at, comment.updated_at)
        return self._comment(comment.body, [user.login if user else None], is_mine, comment.created_at, edited_at)


def _path(slug: str) -> str:
    return f"/repos/{quote(slug)}"
