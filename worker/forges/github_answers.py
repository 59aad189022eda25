"""Our GraphQL queries for GitHub, and the shapes of its answers."""

from typing import Literal

from pydantic import Field, StrictBool

from worker.forges.answers import Answer, CamelAnswer, Moment, Named

_COMMENT = """
fragment comment on Comment {
  id body createdAt lastEditedAt authorAssociation viewerDidAuthor author { __typename login }
}"""
_THREAD_COMMENTS = """
fragment threadComments on PullRequestReviewCommentConnection {
  totalCount
  pageInfo { hasPreviousPage startCursor }
  nodes { ...comment state pullRequestReview { state authorCanPushToRepository } }
}"""
_THREADS = """
fragment threads on PullRequestReviewThreadConnection {
  totalCount
  pageInfo { hasPreviousPage startCursor }
  nodes { id path line originalLine isResolved comments(last: 100) { ...threadComments } }
}"""

_PULL = """query($owner: String!, $name: String!, $n: Int!, $before: String, $reviewsBefore: String) {
  repository(owner: $owner, name: $name) {
    id nameWithOwner
    pullRequest(number: $n) {
      title url updatedAt state isDraft mergeable isCrossRepository headRefOid headRefName baseRefName
      author { __typename login }
      labels(first: 100) { nodes { name } }
      comments(last: 100, before: $before) {
        totalCount
        pageInfo { hasPreviousPage startCursor }
        nodes { ...comment }
      }
      reviews(last: 100, before: $reviewsBefore) {
        totalCount
        pageInfo { hasPreviousPage startCursor }
        nodes { ...comment state submittedAt authorCanPushToRepository }
      }
      %s
    }
  }
}"""
_ONLY_THREADS = """query($owner: String!, $name: String!, $n: Int!, $before: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $n) { reviewThreads(last: 100, before: $before) { ...threads } }
  }
}"""
_LONG_THREAD = """query($thread: ID!, $before: String) {
  node(id: $thread) {
    ... on PullRequestReviewThread { comments(last: 100, before: $before) { ...threadComments } }
  }
}"""

QUERY = _PULL % "" + _COMMENT
QUERY_WITH_THREADS = _PULL % "reviewThreads(last: 100) { ...threads }" + _THREADS + _THREAD_COMMENTS + _COMMENT
THREADS_QUERY = _ONLY_THREADS + _THREADS + _THREAD_COMMENTS + _COMMENT
LONG_THREAD_QUERY = _LONG_THREAD + _THREAD_COMMENTS + _COMMENT


class Author(CamelAnswer):
    login: str
    kind: str = Field("User", alias="__typename")

    @property
    def name(self) -> str:
        return f"{self.login}[bot]" if self.kind == "Bot" else self.login


class IssueComment(CamelAnswer):
    id: str
    body: str
    created_at: Moment
    last_edited_at: Moment | None = None
    author: Author | None
    author_association: str
    viewer_did_author: StrictBool

    @property
    def is_by_member(self) -> bool:
        return self.author_association in ("OWNER", "MEMBER", "COLLABORATOR")


class ReviewStanding(CamelAnswer):
    state: str
    author_can_push_to_repository: bool


class Review(IssueComment, ReviewStanding):
    submitted_at: Moment | None = None


class ThreadComment(IssueComment):
    state: str
    pull_request_review: ReviewStanding | None

    @property
    def is_dismissed(self) -> bool:
        return self.pull_request_review is not None and self.pull_request_review.state == "DISMISSED"


class PageInfo(CamelAnswer):
    has_previous_page: bool
    start_cursor: str | None = None


class Page[Node](CamelAnswer):
    total_count: int = 0
    page_info: PageInfo
    nodes: list[Node]


class ThreadComments(CamelAnswer):
    comments: Page[ThreadComment]


class ReviewThread(ThreadComments):
    id: str
    path: str
    line: int | None  # Null once the line has gone from the diff.
    original_line: int | None
    is_resolved: bool


class Labels(CamelAnswer):
    nodes: list[Named]


class Pull(CamelAnswer):
    title: str = ""
    url: str = ""
    updated_at: str = ""
    state: Literal["OPEN", "CLOSED", "MERGED"]
    is_draft: bool
    mergeable: Literal["MERGEABLE", "CONFLICTING", "UNKNOWN"]
    is_cross_repository: bool
    head_ref_oid: str
    head_ref_name: str
    base_ref_name: str
    author: Author | None = None
    labels: Labels
    comments: Page[IssueComment]
    reviews: Page[Review] | None = None
    review_threads: Page[ReviewThread] | None = None


class ThreadsPull(CamelAnswer):
    review_threads: Page[ReviewThread]


class Repository[Node](CamelAnswer):
    id: str = ""
    name_with_owner: str = ""
    pull_request: Node


class RepositoryData[Node](CamelAnswer):
    repository: Repository[Node]


class LongThreadData(CamelAnswer):
    node: ThreadComments


class Success[Node](CamelAnswer):
    data: Node


class Error(CamelAnswer):
    type: str = ""
    message: str = ""
    path: list[str | int] | None = None


class Report(CamelAnswer):
    """Errors come with HTTP 200, at times beside partial data."""

    errors: list[Error] | None = None


class User(CamelAnswer):
    login: str


class RestRepository(Answer):
    full_name: str
    default_branch: str
    private: bool = True


class RepositoryId(Answer):
    id: int


class RestBranch(Answer):
    repo: RepositoryId | None  # Null once a fork is deleted.


class Numbered(Answer):
    number: int


class ListedPull(Numbered):
    head: RestBranch
    base: RestBranch


class ListedIssue(Numbered):
    """An issue or a pull request, from the list of either."""

    title: str
    html_url: str
    created_at: Moment
    user: User | None

    @property
    def is_pull(self) -> bool:
        return self.html_url.endswith(f"/pull/{self.number}")
