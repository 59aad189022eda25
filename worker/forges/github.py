"""GitHub and GitHub Enterprise: one GraphQL request, and one more for each further 100 comments or reviews."""

from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from itertools import chain

import requests

from enqueue.programs import output_of
from worker.forges.answers import parse, unexpected
from worker.forges.base import MOST_COMMENTS, bounded, too_large
from worker.forges.errors import ForgeError, Unreachable
from worker.forges.github_answers import QUERY, Error, IssueComment, Node, Page, Pull, Report, Repository, Success, User
from worker.forges.hosted import HttpForge, RepoIdentity
from worker.forges.http import MOST_PAGES
from worker.forges.rest_pull import RestPull, glances
from worker.forges.tokens import TokenSources
from worker.policy.pull import Comment, Glance, Mergeable, PullRequest, State

_STATES: dict[str, State] = {"OPEN": "open", "CLOSED": "closed", "MERGED": "merged"}
MERGEABLE: dict[str, Mergeable] = {"MERGEABLE": "mergeable", "CONFLICTING": "conflicting", "UNKNOWN": "unknown"}
_VARIABLES, _ENTERPRISE = ["GH_TOKEN", "GITHUB_TOKEN"], ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]


def _ask_gh(host: str) -> str:
    # gh would answer with a variable that was already ruled out for this host.
    return output_of("gh", "auth", "token", "--hostname", host, without=[*_VARIABLES, *_ENTERPRISE])


class GitHub(HttpForge):
    tokens = TokenSources(_VARIABLES, "gh", _ask_gh, _ENTERPRISE)

    def default_api(self) -> str:
        hosted = self.repo.host == "github.com" or self.repo.host.endswith(".ghe.com")
        return f"https://api.{self.repo.host}" if hosted else f"{self.repo.site}/api/v3"

    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        # REST, since a "not modified" answer costs no quota, and GraphQL has none.
        path = f"/repos/{self.repo.slug}/pulls?state=all&sort=updated&direction=desc&per_page=100"
        return self.http.get_if_changed(path, list[RestPull], glances)

    def account(self) -> str:
        return self.http.get("/user", User).login

    def _read(self, number: int) -> PullRequest:
        repository = self._query(self.repo.slug, number)
        identity = self._identity(repository.name_with_owner or self.repo.slug, repository.id)
        pull = repository.pull_request
        newest_first = bounded(chain(self._reviews(number, pull), self._comments(number, pull)))
        return PullRequest(
            repo=identity.name,
            repo_id=identity.id,
            number=number,
            title=pull.title,
            url=pull.url,
            updated_at=pull.updated_at,
            state=_STATES[pull.state],
            draft=pull.is_draft,
            fork=pull.is_cross_repository,
            mergeable=MERGEABLE[pull.mergeable],
            head=pull.head_ref_oid,
            branch=pull.head_ref_name,
            base=pull.base_ref_name,
            labels=[label.name for label in pull.labels.nodes],
            comments=newest_first[::-1],
        )

    def _identify(self, slug: str, number: int) -> RepoIdentity:
        repository = self._query(slug, number)
        return self._identity(repository.name_with_owner or slug, repository.id)

    def _comments(self, number: int, pull: Pull) -> Iterator[Comment]:
        for node in self._newest_first(number, pull, lambda pull: pull.comments, "before"):
            yield self._comment_of(node, node.created_at)

    def _reviews(self, number: int, pull: Pull) -> Iterator[Comment]:
        for node in self._newest_first(number, pull, lambda pull: pull.reviews, "reviewsBefore"):
            if node.body and node.state not in ("PENDING", "DISMISSED"):
                yield self._comment_of(node, node.submitted_at or node.created_at)

    def _comment_of(self, node: IssueComment, posted_at: datetime) -> Comment:
        name = node.author.name if node.author else None
        member = node.author_association in ("OWNER", "MEMBER", "COLLABORATOR")
        trusted = bool(node.author) and (member or node.viewer_did_author)
        return self._comment(node.body, [name], trusted, posted_at, node.last_edited_at)

    def _newest_first(
        self, number: int, pull: Pull, page_of: Callable[[Pull], Page[Node] | None], cursor_name: str
    ) -> Iterator[Node]:
        """The nodes of one of the PR's lists. `cursor_name` is the query's variable for paging it."""
        for _ in range(MOST_PAGES):
            page = page_of(pull)
            if not page:
                return
            if page.total_count > MOST_COMMENTS:
                break
            yield from reversed(page.nodes)
            if not page.page_info.has_previous_page:
                return
            if not page.nodes or not page.page_info.start_cursor:
                raise unexpected(self.http.host, "a page has pages before it, but no way to them")
            pull = self._query(self.repo.slug, number, **{cursor_name: page.page_info.start_cursor}).pull_request
        raise too_large()

    def _query(self, slug: str, number: int, **cursors: str) -> Repository:
        owner, _, name = slug.partition("/")
        body = {"query": QUERY, "variables": {"owner": owner, "name": name, "n": number, **cursors}}
        response, content = self.http.post(self.http.api.removesuffix("/v3") + "/graphql", body)
        if errors := parse(Report, content, self.http.host).errors:
            raise self._failure(errors[0], response)
        return parse(Success, content, self.http.host).data.repository

    def _failure(self, error: Error, response: requests.Response) -> ForgeError:
        if error.type.startswith("RATE_LIMIT") or "rate limit" in error.message.lower():
            return self.http.rate_limited(response)
        if error.type == "NOT_FOUND" and len(error.path or []) <= 2:
            return self.http.not_found()
        if error.type in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
            return self.http.refused(f"refused the token: {error.message}")
        return Unreachable(f"{self.http.host} reported an error: {error.message}")
