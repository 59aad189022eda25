"""Azure DevOps: the pull request, its labels, its threads, and the branch's real head."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar
from urllib.parse import quote

from enqueue.config import Config
from enqueue.targets import Checkout
from worker.forges import azure_login
from worker.forges.answers import edit_time
from worker.forges.azure_answers import (
    Account,
    CommentThread,
    Connection,
    Label,
    ListedPull,
    Listing,
    OwnListedPull,
    Pull,
    Repository,
    Reviewer,
    ThreadComment,
    ThreadContext,
)
from worker.forges.azure_checks import AzureChecks
from worker.forges.azure_writes import AzureWrites, api_path
from worker.forges.base import DELETED_ACCOUNT, bounded
from worker.forges.errors import NotFound
from worker.forges.feedback import bounded_threads, feedback_from
from worker.forges.hosted import RepoIdentity
from worker.forges.tokens import Token, TokenSources
from worker.policy.pull import Comment, Feedback, Glance, OwnPull, PullRequest, Thread


@dataclass(frozen=True, kw_only=True)
class _PullWithAnswers(PullRequest):
    """It keeps the answers that it was read from, as they hold its feedback too."""

    answer: Pull = field(repr=False, compare=False)
    threads: list[CommentThread] = field(repr=False, compare=False)


class Azure(AzureChecks, AzureWrites):
    tokens = TokenSources(["AZURE_DEVOPS_EXT_PAT", "SYSTEM_ACCESSTOKEN"], "az")
    headers: ClassVar = {"X-TFS-FedAuthRedirect": "Suppress"}  # Or a bad token gets a sign-in page.
    slug_pattern = r"[^/\\:*?<>|#%\x00-\x1f]{1,64}/[^/\\:*?<>|#%\x00-\x1f]{1,64}"

    def __init__(self, checkout: Checkout, config: Config) -> None:
        super().__init__(checkout, config)
        self._creators: dict[int, str] = {}  # The id of each watched PR's author.

    def default_api(self) -> str:
        return self.repo.site

    def _ask_tool(self) -> Token | None:
        return azure_login.find_login(self.http, self.repo.site)

    def headers_for(self, token: Token) -> dict[str, str]:
        return azure_login.headers_for(token)

    def require_access(self) -> None:
        self._get("pullrequests", Listing[object], {"$top": 1})

    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        """The list cannot be filtered or ordered by update time, and may be very long. It can be filtered by author."""
        self._creators = {number: self._creators.get(number) or self._creator_of(number) for number in numbers}
        seen = dict.fromkeys(numbers, Glance("closed", False, [], "", ""))  # Unless it is listed as active.
        for creator in set(filter(None, self._creators.values())):
            seen |= {pull.pull_request_id: pull.glance() for pull in self._active_pulls(creator, Listing[ListedPull])}
        return seen

    def _creator_of(self, number: int) -> str:
        with suppress(NotFound):
            if creator := self._get(f"pullrequests/{number}", Pull).created_by:
                return creator.id
        return ""

    def own_pulls(self) -> list[OwnPull]:
        pulls = self._active_pulls(self._me.id, Listing[OwnListedPull])
        return [OwnPull(pull.pull_request_id, pull.title, pull.creation_date) for pull in pulls]

    def _active_pulls[Item](self, creator: str, shape: type[Listing[Item]]) -> Iterator[Item]:
        query: dict[str, object] = {"searchCriteria.status": "active", "searchCriteria.creatorId": creator}
        return self._pages(api_path(self.repo.slug, "pullrequests", query), shape)

    def account(self) -> str:
        return self._me.provider_display_name or self._me.id

    @cached_property
    def _me(self) -> Account:
        return self.http.get(azure_login.WHO_AM_I, Connection).authenticated_user

    def feedback(self, pull: PullRequest) -> Feedback:
        read = pull if isinstance(pull, _PullWithAnswers) else self._read(pull.number)
        threads = bounded_threads(self._thread_of(each) for each in read.threads if each.can_be_resolved)
        people = [reviewer for reviewer in read.answer.reviewers if not reviewer.is_container]
        requests = [self._request_for_changes(person, read) for person in people if person.vote < 0]
        # Nothing tells who can push. Required reviewers and the token's account are taken to.
        said = [*pull.comments, *requests, *(comment for thread in threads for comment in thread.comments)]
        pushers = {person.name for person in people if person.is_required}
        pushers |= {comment.author for comment in said if comment.is_mine}
        return feedback_from(pull, threads, requests, pushers)

    def _thread_of(self, thread: CommentThread) -> Thread:
        context = thread.thread_context or ThreadContext()
        path = context.file_path.removeprefix("/") if context.file_path else None
        start = context.right_file_start or context.left_file_start
        is_resolved = thread.status not in ("active", "pending")
        comments = [self._comment_of(thread, comment) for comment in thread.written]
        return Thread(str(thread.id), path, start.line if start else None, is_resolved, comments)

    def _request_for_changes(self, reviewer: Reviewer, pull: _PullWithAnswers) -> Comment:
        """A vote has no time or id of its own, but the system thread that records it has both."""
        threads = (thread for thread in pull.threads if thread.records_the_vote_of(reviewer))
        records = [(thread.comments[0].published_date, f"vote-{thread.id}") for thread in threads]
        at, id = max(records, default=(pull.answer.creation_date, f"vote-{reviewer.id}"))
        names = [reviewer.unique_name, reviewer.id]
        return self._comment("", names, False, at, id=id, is_mine=reviewer.id == self._me.id)

    def _read(self, number: int) -> _PullWithAnswers:
        pull = self._get(f"pullrequests/{number}", Pull)
        identity = self._identity_of(pull.repository, self.repo.slug)
        if not self._is_ours(identity, number):
            raise self.http.not_found()
        labels = self._get(f"pullRequests/{number}/labels", Listing[Label]).value
        glance = pull.model_copy(update={"labels": labels}).glance()
        threads = self._get(f"pullRequests/{number}/threads", Listing[CommentThread]).value
        comments = bounded(self._comment_of(thread, comment) for thread in threads for comment in thread.written)
        mergeable = pull.mergeable
        if glance.state == "open" and not pull.fork_source:
            # The PR knows only the head of its last trial merge, which lags a push.
            head = self._head_of(pull.source_ref_name) or glance.head
            if head != glance.head:
                glance, mergeable = replace(glance, head=head), "unknown"
        project, _, name = map(quote, identity.name.partition("/"))
        return _PullWithAnswers(
            **vars(glance),
            repo=identity.name,
            repo_id=identity.id,
            number=number,
            title=pull.title,
            url=f"{self.repo.site}/{project}/_git/{name}/pullrequest/{number}",
            fork=bool(pull.fork_source),
            mergeable=mergeable,
            branch=pull.source_ref_name.removeprefix("refs/heads/"),
            base=pull.target_ref_name.removeprefix("refs/heads/"),
            comments=comments,
            author=pull.created_by.name if pull.created_by else DELETED_ACCOUNT,
            answer=pull,
            threads=threads,
        )

    def _identify(self, slug: str, number: int) -> RepoIdentity:
        # PR ids run across the organisation, and any repository's URL serves them all. So ask for the repository.
        return self._identity_of(self.http.get(api_path(slug), Repository), slug)

    def _identity_of(self, repository: Repository, slug: str) -> RepoIdentity:
        project = repository.project.name if repository.project else slug.partition("/")[0]
        return self._identity(f"{project}/{repository.name}", repository.id)

    def _is_ours(self, identity: RepoIdentity, number: int) -> bool:
        """Whether the remote names this repository, perhaps by its project's old name."""
        if identity.name.lower() == self.repo.slug.lower():
            return True
        return bool(identity.id) and self._identify(self.repo.slug, number).id == identity.id

    def _comment_of(self, thread: CommentThread, comment: ThreadComment) -> Comment:
        author = comment.author
        names = [author.unique_name, author.id] if author else []  # Anyone can pick a display name.
        is_mine = author is not None and author.id == self._me.id
        edited_at = edit_time(comment.published_date, comment.last_content_updated_date)
        text, id = comment.content or "", f"{thread.id}.{comment.id}"
        return self._comment(text, names, False, comment.published_date, edited_at, id=id, is_mine=is_mine)
