"""GitLab: the merge request, then its notes, 100 to a page."""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, partial

from enqueue.config import Config
from enqueue.programs import ProgramFailed, output_of
from enqueue.targets import Checkout
from worker.forges.answers import edit_time
from worker.forges.base import DELETED_ACCOUNT, Permission, bounded
from worker.forges.errors import BadRequest, ForeignPage, NotFound, TokenRefused, Unreachable
from worker.forges.feedback import bounded_threads, feedback_from
from worker.forges.gitlab_answers import (
    Discussion,
    ListedRequest,
    Member,
    MergeRequest,
    Note,
    OwnRequest,
    Position,
    Reviewer,
    User,
)
from worker.forges.gitlab_check_answers import AccessToken
from worker.forges.gitlab_checks import GitLabChecks
from worker.forges.gitlab_writes import GitLabWrites, merge_requests_path, project_path, pull_path
from worker.forges.hosted import RepoIdentity
from worker.forges.tokens import Token, TokenSources
from worker.policy.pull import Comment, Feedback, Glance, OwnPull, PullRequest, Thread

_VARIABLES = ["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"]
_DEVELOPER = 30
_REMEMBER_RIGHTS_FOR = 600
_renewing = threading.Lock()  # A refresh token works only once.


def _ask_glab(host: str) -> str:
    """A login through the browser lasts two hours, and glab renews it only when it sends a request itself."""
    glab = partial(output_of, "glab", without=[*_VARIABLES, "OAUTH_TOKEN"])
    if glab("config", "get", "is_oauth2", "--host", host).strip() == "true":
        with _renewing, suppress(ProgramFailed):  # Our own request will say what is wrong.
            glab("api", "user", "--hostname", host)
    return glab("config", "get", "token", "--host", host).strip()


class GitLab(GitLabChecks, GitLabWrites):
    tokens = TokenSources(_VARIABLES, "glab")
    slug_pattern = r"[\w.-]{1,255}(/[\w.-]{1,255}){1,21}"  # Groups nest.

    def __init__(self, checkout: Checkout, config: Config) -> None:
        super().__init__(checkout, config)
        self._rights: dict[int, tuple[bool, float]] = {}  # By user: whether they can push, and when to ask again.

    def _ask_tool(self) -> Token:
        return Token(_ask_glab(self.repo.host), "glab's login")

    def default_api(self) -> str:
        return f"{self.repo.site}/api/v4"

    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        path = f"{merge_requests_path(self.repo.slug)}?state=all&order_by=updated_at&sort=desc&per_page=100"
        return self.http.get_if_changed(path, list[ListedRequest], _glances)

    def own_pulls(self) -> list[OwnPull]:
        path = f"{merge_requests_path(self.repo.slug)}?state=opened&scope=created_by_me&view=simple&per_page=100"
        return [OwnPull(each.iid, each.title, each.created_at) for each in self.http.pages(path, list[OwnRequest])]

    def missing_permissions(self, needs: Collection[Permission]) -> list[str]:
        missing = []
        if ("post" in needs or "rerun" in needs) and self._is_read_only():
            missing.append("api")
        if "rerun" in needs and not self._can_push(self.repo.slug, self._me):
            missing.append("the Developer role")
        elif ("read-checks" in needs or "read-logs" in needs) and self._are_pipelines_hidden():
            missing.append("the Reporter role")
        return missing

    def _is_read_only(self) -> bool:
        try:
            scopes = self.http.get("/personal_access_tokens/self", AccessToken).scopes
        except BadRequest, TokenRefused, NotFound, ForeignPage:  # An OAuth token, or an old server.
            return False
        return "read_api" in scopes and "api" not in scopes

    def _are_pipelines_hidden(self) -> bool:
        try:
            self.http.get(f"{project_path(self.repo.slug)}/pipelines?per_page=1", list[object])
        except TokenRefused:
            return not self._is_ci_off()
        return False

    def account(self) -> str:
        return self._me.username

    @cached_property
    def _me(self) -> User:
        return self.http.get("/user", User)

    def feedback(self, pull: PullRequest) -> Feedback:
        discussions = list(self.http.pages(f"{pull_path(pull)}/discussions?per_page=100", list[Discussion]))
        threads = bounded_threads(self._thread_of(each) for each in discussions if each.is_thread)
        reviewers = self.http.get(f"{pull_path(pull)}/reviewers", list[Reviewer])
        requesting = [reviewer for reviewer in reviewers if reviewer.state.lower() == "requested_changes"]
        users = [note.author for discussion in discussions for note in discussion.written]  # Plain comments too.
        users += [reviewer.user for reviewer in requesting]
        pushers = {user.username for user in users if self._can_push(pull.repo, user)}
        requests = [self._request_for_changes(reviewer, discussions) for reviewer in requesting]
        return feedback_from(pull, threads, requests, pushers)

    def _thread_of(self, discussion: Discussion) -> Thread:
        notes = discussion.written
        position = notes[0].position or Position()
        is_resolved = all(note.resolved for note in notes if note.resolvable)
        line = position.new_line or position.old_line
        return Thread(discussion.id, position.new_path, line, is_resolved, list(map(self._comment_of, notes)))

    def _request_for_changes(self, reviewer: Reviewer, discussions: list[Discussion]) -> Comment:
        """The reviewer's own time is that of being assigned. Each request leaves a system note with its real one."""
        user = reviewer.user
        notes = (note for discussion in discussions for note in discussion.notes if note.author.id == user.id)
        records = [(note.created_at, str(note.id)) for note in notes if note.records_a_request_for_changes]
        at, id = max(records, default=(reviewer.created_at, f"reviewer-{user.id}"))
        return self._comment("", [user.username], False, at, id=id, is_mine=user.id == self._me.id)

    def _can_push(self, slug: str, user: User) -> bool:
        can_push, expires = self._rights.get(user.id, (False, 0))
        if expires <= time.monotonic():
            try:
                member = self.http.get(f"{project_path(slug)}/members/all/{user.id}", Member)
                can_push = member.access_level >= _DEVELOPER
            except NotFound:
                can_push = False
            self._rights[user.id] = can_push, time.monotonic() + _REMEMBER_RIGHTS_FOR
        return can_push

    def _read(self, number: int) -> PullRequest:
        request = self._merge_request(self.repo.slug, number)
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
            author=request.author.username if request.author else DELETED_ACCOUNT,
        )

    def _identify(self, slug: str, number: int) -> RepoIdentity:
        request = self._merge_request(slug, number)
        return self._identity(request.project_name or slug, request.project_id)

    def _merge_request(self, slug: str, number: int) -> MergeRequest:
        return self.http.get(f"{merge_requests_path(slug)}/{number}", MergeRequest)

    def _comments(self, number: int) -> Iterator[Comment]:
        path = f"{merge_requests_path(self.repo.slug)}/{number}/notes?sort=asc&order_by=created_at&per_page=100"
        return (self._comment_of(note) for note in self.http.pages(path, list[Note]) if not note.system)

    def _comment_of(self, note: Note) -> Comment:
        is_mine = note.author.id == self._me.id
        edited_at = edit_time(note.created_at, note.updated_at)
        names = [note.author.username]
        return self._comment(note.body, names, False, note.created_at, edited_at, id=str(note.id), is_mine=is_mine)


def _glances(requests: list[ListedRequest]) -> dict[int, Glance]:
    return {request.iid: request.glance() for request in requests}
