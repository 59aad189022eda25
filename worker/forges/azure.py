"""Azure DevOps: the pull request, its labels, its threads, and the branch's real head."""

from base64 import b64encode
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import ClassVar, TypeVar
from urllib.parse import quote

from enqueue.programs import output_of
from worker.forges.answers import edit_time
from worker.forges.azure_answers import (
    Account,
    CommentThread,
    Connection,
    Label,
    ListedPull,
    Listing,
    Pull,
    Ref,
    Repository,
    Reviewer,
    ThreadComment,
    ThreadContext,
    Votes,
)
from worker.forges.azure_writes import AzureWrites, api_path
from worker.forges.base import DELETED_ACCOUNT, bounded
from worker.forges.feedback import bounded_threads, feedback_from
from worker.forges.hosted import RepoIdentity
from worker.forges.tokens import Token, TokenSources
from worker.policy.pull import Comment, Feedback, Glance, PullRequest, Thread

T = TypeVar("T")
_DEVOPS_RESOURCE = "499b84ac-1321-427f-aa17-267ca6975798"
_PAGE, _MOST_PAGES = 500, 11


def _ask_az(host: str) -> str:
    if host != "dev.azure.com":  # An Entra token is for Microsoft's service, not for a server of one's own.
        return ""
    return output_of(*f"az account get-access-token --resource {_DEVOPS_RESOURCE} --query accessToken -o tsv".split())


class Azure(AzureWrites):
    tokens = TokenSources(["AZURE_DEVOPS_EXT_PAT", "SYSTEM_ACCESSTOKEN"], "az", _ask_az)
    headers: ClassVar = {"X-TFS-FedAuthRedirect": "Suppress"}  # Or a bad token gets a sign-in page.
    slug_pattern = r"[^/\\:*?<>|#%\x00-\x1f]{1,64}/[^/\\:*?<>|#%\x00-\x1f]{1,64}"

    def default_api(self) -> str:
        return self.repo.site

    def authorization(self, token: Token) -> str:
        if token.source in ("SYSTEM_ACCESSTOKEN", "az's login"):
            return super().authorization(token)
        return "Basic " + b64encode(f":{token.value}".encode()).decode()

    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        # The list has no update times, and no order by them. So take every active PR; the rest have closed.
        seen = dict.fromkeys(numbers, Glance("closed", False, [], "", ""))
        for page in range(_MOST_PAGES):
            query = {"searchCriteria.status": "active", "$top": _PAGE, "$skip": page * _PAGE}
            pulls = self._get("pullrequests", Listing[ListedPull], query).value
            seen |= {pull.pull_request_id: pull.glance() for pull in pulls}
            if len(pulls) < _PAGE:
                break
        return seen

    def account(self) -> str:
        return self._me.provider_display_name or self._me.id

    @cached_property
    def _me(self) -> Account:
        return self.http.get("/_apis/connectionData", Connection).authenticated_user

    def _get(self, path: str, shape: type[T], query: dict[str, object] | None = None) -> T:
        return self.http.get(api_path(self.repo.slug, path, query), shape)

    def feedback(self, pull: PullRequest) -> Feedback:
        threads = bounded_threads(self._thread_of(each) for each in self._threads(pull.number) if each.can_be_resolved)
        votes = self._get(f"pullrequests/{pull.number}", Votes)
        people = [reviewer for reviewer in votes.reviewers if not reviewer.is_container]
        # A vote has no time of its own.
        requests = [self._request_for_changes(person, votes.creation_date) for person in people if person.vote < 0]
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

    def _request_for_changes(self, reviewer: Reviewer, since: datetime) -> Comment:
        names = [reviewer.unique_name, reviewer.id]
        return self._comment("", names, False, since, id=f"vote-{reviewer.id}", is_mine=reviewer.id == self._me.id)

    def _read(self, number: int) -> PullRequest:
        pull = self._get(f"pullrequests/{number}", Pull)
        identity = self._identity_of(pull.repository, self.repo.slug)
        if not self._is_ours(identity, number):
            raise self.http.not_found()
        labels = self._get(f"pullRequests/{number}/labels", Listing[Label]).value
        glance = pull.model_copy(update={"labels": labels}).glance()
        comments = bounded(self._comments(number))
        mergeable = pull.mergeable
        if glance.state == "open" and not pull.fork_source:
            # The PR knows only the head of its last trial merge, which lags a push.
            head = self._head_of(pull.source_ref_name) or glance.head
            if head != glance.head:
                glance, mergeable = replace(glance, head=head), "unknown"
        project, _, name = map(quote, identity.name.partition("/"))
        return PullRequest(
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

    def _head_of(self, ref_name: str) -> str | None:
        refs = self._get("refs", Listing[Ref], {"filter": ref_name.removeprefix("refs/")}).value  # It is a prefix.
        return next((ref.object_id for ref in refs if ref.name == ref_name), None)

    def _threads(self, number: int) -> list[CommentThread]:
        return self._get(f"pullRequests/{number}/threads", Listing[CommentThread]).value

    def _comments(self, number: int) -> Iterator[Comment]:
        return (self._comment_of(thread, comment) for thread in self._threads(number) for comment in thread.written)

    def _comment_of(self, thread: CommentThread, comment: ThreadComment) -> Comment:
        author = comment.author
        names = [author.unique_name, author.id] if author else []  # Anyone can pick a display name.
        is_mine = author is not None and author.id == self._me.id
        edited_at = edit_time(comment.published_date, comment.last_content_updated_date)
        text, id = comment.content or "", f"{thread.id}.{comment.id}"
        return self._comment(text, names, False, comment.published_date, edited_at, id=id, is_mine=is_mine)
