"""GitLab: the merge request, then its notes, 100 to a page."""

from collections.abc import Collection, Iterator
from functools import cached_property
from urllib.parse import quote

from enqueue.programs import output_of
from worker.forges.answers import edit_time
from worker.forges.base import bounded
from worker.forges.errors import Unreachable
from worker.forges.gitlab_answers import ListedRequest, MergeRequest, Note, User
from worker.forges.hosted import HttpForge, RepoIdentity
from worker.forges.tokens import TokenSources
from worker.policy.pull import Comment, Glance, PullRequest

_VARIABLES = ["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"]


def _ask_glab(host: str) -> str:
    return output_of("glab", "config", "get", "token", "--host", host, without=[*_VARIABLES, "OAUTH_TOKEN"])


class GitLab(HttpForge):
    tokens = TokenSources(_VARIABLES, "glab", _ask_glab)
    slug_pattern = r"[\w.-]{1,255}(/[\w.-]{1,255}){1,21}"  # Groups nest.

    def default_api(self) -> str:
        return f"{self.repo.site}/api/v4"

    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        path = f"{_path(self.repo.slug)}?state=all&order_by=updated_at&sort=desc&per_page=100"
        return self.http.get_if_changed(path, list[ListedRequest], _glances)

    def account(self) -> str:
        return self._me.username

    @cached_property
    def _me(self) -> User:
        return self.http.get("/user", User)

    def _read(self, number: int) -> PullRequest:
        request = self._request(self.repo.slug, number)
        if request.state == "locked":
            raise Unreachable("GitLab has locked it for a moment, as it does while merging.")
        identity = self._identity(request.project_name or self.repo.slug, request.project_id)
        return PullRequest(
            **vars(request.glance()),
            repo=identity.name,
            repo_id=identity.id,
            number=number,
            title=request.title,
            url=request.web_url,
            fork=request.source_project_id != request.target_project_id,
            mergeable=request.mergeable,
            branch=request.source_branch,
            base=request.target_branch,
            comments=bounded(self._comments(number)),
        )

    def _identify(self, slug: str, number: int) -> RepoIdentity:
        request = self._request(slug, number)
        return self._identity(request.project_name or slug, request.project_id)

    def _request(self, slug: str, number: int) -> MergeRequest:
        return self.http.get(f"{_path(slug)}/{number}", MergeRequest)

    def _comments(self, number: int) -> Iterator[Comment]:
        path = f"{_path(self.repo.slug)}/{number}/notes?sort=asc&order_by=created_at&per_page=100"
        for note in self.http.pages(path, list[Note]):
            if not note.system:
                is_mine = note.author.id == self._me.id
                edited_at = edit_time(note.created_at, note.updated_at)
                yield self._comment(note.body, [note.author.username], is_mine, note.created_at, edited_at)


def _path(slug: str) -> str:
    return f"/projects/{quote(slug, safe='')}/merge_requests"


def _glances(requests: list[ListedRequest]) -> dict[int, Glance]:
    return {request.iid: request.glance() for request in requests}
