"""GitHub and GitHub Enterprise: one GraphQL request, and one more for each further 100 comments or reviews."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, dropwhile, tee
from urllib.parse import quote

from enqueue.programs import output_of
from worker.forges.base import DELETED_ACCOUNT, bounded
from worker.forges.errors import TooLarge
from worker.forges.feedback import bounded_threads, feedback_from, standing_requests
from worker.forges.github_answers import (
    LONG_THREAD_QUERY,
    QUERY,
    QUERY_WITH_THREADS,
    THREADS_QUERY,
    IssueComment,
    ListedIssue,
    LongThreadData,
    Page,
    Pull,
    Repository,
    RepositoryData,
    Review,
    ReviewThread,
    Success,
    ThreadComment,
    ThreadsPull,
    User,
)
from worker.forges.github_checks import PAGE, GitHubChecks
from worker.forges.github_graphql import newest_first, query
from worker.forges.github_writes import GitHubWrites
from worker.forges.hosted import RepoIdentity
from worker.forges.http import MOST_PAGES
from worker.forges.rest_pull import RestPull, glances
from worker.forges.tokens import Token, TokenSources
from worker.policy.pull import Comment, Feedback, Glance, Mergeable, OwnPull, PullRequest, State, Thread

_STATES: dict[str, State] = {"OPEN": "open", "CLOSED": "closed", "MERGED": "merged"}
MERGEABLE: dict[str, Mergeable] = {"MERGEABLE": "mergeable", "CONFLICTING": "conflicting", "UNKNOWN": "unknown"}
_VARIABLES, _ENTERPRISE = ["GH_TOKEN", "GITHUB_TOKEN"], ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]


@dataclass(frozen=True, kw_only=True)
class _PullWithAnswers(PullRequest):
    """It keeps the parts of GitHub's answer that `feedback` would otherwise ask for again."""

    comment_nodes: list[IssueComment] = field(repr=False, compare=False)
    review_nodes: list[Review] = field(repr=False, compare=False)  # Oldest first.
    newest_threads: Page[ReviewThread] | None = field(repr=False, compare=False)  # If they came with it.


class GitHub(GitHubWrites, GitHubChecks):
    tokens = TokenSources(_VARIABLES, "gh", _ENTERPRISE)

    def _ask_tool(self) -> Token:
        # gh would answer with a variable that was already ruled out for this host.
        printed = output_of("gh", "auth", "token", "--hostname", self.repo.host, without=[*_VARIABLES, *_ENTERPRISE])
        return Token(printed.strip(), "gh's login")

    def default_api(self) -> str:
        hosted = self.repo.host == "github.com" or self.repo.host.endswith(".ghe.com")
        return f"https://api.{self.repo.host}" if hosted else f"{self.repo.site}/api/v3"

    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        # REST, since a "not modified" answer costs no quota, and GraphQL has none.
        path = f"/repos/{self.repo.slug}/pulls?state=all&sort=updated&direction=desc&per_page=100"
        return self.http.get_if_changed(path, list[RestPull], glances)

    def account(self) -> str:
        return self.http.get("/user", User).login

    def own_pulls(self) -> list[OwnPull]:
        # Only the list of issues can be filtered by author, and a fine-grained token may be refused it.
        listed = self._unless_refused("issues", lambda: self._listed(f"issues?state=open&creator={quote(self._me)}"))
        if listed is None:
            listed = self._listed("pulls?state=open")
        own = (each for each in listed if each.is_pull and each.user and each.user.login == self._me)
        return [OwnPull(each.number, each.title, each.created_at) for each in own]

    @cached_property
    def _me(self) -> str:
        return self.account()

    def _listed(self, path: str) -> list[ListedIssue]:
        listed: list[ListedIssue] = []
        for number in range(1, MOST_PAGES):
            paged = f"/repos/{self.repo.slug}/{path}&per_page={PAGE}&page={number}"
            page = self.http.get_if_changed(paged, list[ListedIssue], lambda page: page)
            listed += page
            if len(page) < PAGE:
                return listed
        raise TooLarge("The repository has too many open pull requests to list.")

    def feedback(self, pull: PullRequest) -> Feedback:
        read = pull if isinstance(pull, _PullWithAnswers) else self._read(pull.number)
        threads_before = partial(self._threads_before, pull)
        nodes = newest_first(self.http, read.newest_threads or threads_before(None), threads_before)
        threads, in_threads = [], []
        for node in bounded_threads(nodes)[::-1]:
            if published := _without_dismissed(self._thread_comments(node)):
                in_threads += published
                threads.append(self._thread_of(node, published))
        requests = standing_requests(
            (self._comment_of(review), review.state == "CHANGES_REQUESTED")
            for review in read.review_nodes
            if review.state in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
        )
        return feedback_from(pull, threads, requests, _pushers(read.comment_nodes, read.review_nodes, in_threads))

    def _read(self, number: int) -> _PullWithAnswers:
        repository = self._first_pages(number)
        identity = self._identity(repository.name_with_owner or self.repo.slug, repository.id)
        pull = repository.pull_request
        # Older pages are fetched only as `bounded` takes them, so it can stop at a PR that is too large.
        reviews, all_reviews = tee(newest_first(self.http, pull.reviews, partial(self._reviews_before, number)))
        plain, all_plain = tee(newest_first(self.http, pull.comments, partial(self._comments_before, number)))
        with_text = (each for each in reviews if each.body and each.state not in ("PENDING", "DISMISSED"))
        comments = bounded(map(self._comment_of, chain(with_text, plain)))
        return _PullWithAnswers(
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
            comments=comments[::-1],
            author=pull.author.name if pull.author else DELETED_ACCOUNT,
            comment_nodes=list(all_plain),
            review_nodes=list(all_reviews)[::-1],
            newest_threads=pull.review_threads,
        )

    def _first_pages(self, number: int) -> Repository[Pull]:
        """With `auto_fix` every tick needs the threads, so they come along if the token may read them."""
        ask = partial(self._query, self.repo.slug, number)
        if not self.settings.repairs:
            return ask()
        return self._unless_refused("threads", lambda: ask(QUERY_WITH_THREADS)) or ask()

    def _identify(self, slug: str, number: int) -> RepoIdentity:
        repository = self._query(slug, number)
        return self._identity(repository.name_with_owner or slug, repository.id)

    def _comments_before(self, number: int, cursor: str) -> Page[IssueComment]:
        return self._query(self.repo.slug, number, before=cursor).pull_request.comments

    def _reviews_before(self, number: int, cursor: str) -> Page[Review] | None:
        return self._query(self.repo.slug, number, reviewsBefore=cursor).pull_request.reviews

    def _threads_before(self, pull: PullRequest, cursor: str | None) -> Page[ReviewThread]:
        variables = _variables(pull.repo, pull.number) | {"before": cursor}
        answer = query(self.http, THREADS_QUERY, variables, Success[RepositoryData[ThreadsPull]])
        return answer.data.repository.pull_request.review_threads

    def _thread_comments(self, thread: ReviewThread) -> list[ThreadComment]:
        """Those that are published, oldest first."""

        def before(cursor: str) -> Page[ThreadComment]:
            variables = {"thread": thread.id, "before": cursor}
            return query(self.http, LONG_THREAD_QUERY, variables, Success[LongThreadData]).data.node.comments

        return [node for node in newest_first(self.http, thread.comments, before) if node.state != "PENDING"][::-1]

    def _thread_of(self, thread: ReviewThread, nodes: list[ThreadComment]) -> Thread:
        line, comments = thread.line or thread.original_line, list(map(self._comment_of, nodes))
        return Thread(thread.id, thread.path, line, thread.is_resolved, comments)

    def _comment_of(self, node: IssueComment) -> Comment:
        name = node.author.name if node.author else None
        trusted = bool(node.author) and node.is_by_member
        is_mine = bool(node.author) and node.viewer_did_author
        posted_at = (node.submitted_at if isinstance(node, Review) else None) or node.created_at
        return self._comment(node.body, [name], trusted, posted_at, node.last_edited_at, id=node.id, is_mine=is_mine)

    def _query(self, slug: str, number: int, document: str = QUERY, **cursors: str) -> Repository[Pull]:
        variables = _variables(slug, number) | cursors
        return query(self.http, document, variables, Success[RepositoryData[Pull]]).data.repository


def _variables(slug: str, number: int) -> dict[str, object]:
    owner, _, name = slug.partition("/")
    return {"owner": owner, "name": name, "n": number}


def _without_dismissed(comments: list[ThreadComment]) -> list[ThreadComment]:
    """A person's reply outlasts the dismissal of the review. A bot's reply must not come to open the thread."""
    kept = [node for node in comments if not node.is_dismissed]
    if comments and comments[0].is_dismissed:
        return list(dropwhile(lambda node: node.author and node.author.kind == "Bot", kept))
    return kept


def _pushers(comments: list[IssueComment], reviews: list[Review], in_threads: list[ThreadComment]) -> set[str]:
    """A review tells whether its author can push. Of anyone else, only membership is known."""
    can_push = {node.author.name: node.is_by_member for node in chain(comments, in_threads) if node.author}
    for node in in_threads:
        if node.author and node.pull_request_review:
            can_push[node.author.name] = node.pull_request_review.author_can_push_to_repository
    can_push |= {review.author.name: review.author_can_push_to_repository for review in reviews if review.author}
    return {name for name, can in can_push.items() if can}
