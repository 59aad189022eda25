"""Our GraphQL query for GitHub, and the shape of its answer."""

from typing import Generic, Literal, TypeVar

from pydantic import Field, StrictBool

from worker.forges.answers import CamelAnswer, Moment, Named

QUERY = """query($owner: String!, $name: String!, $n: Int!, $before: String, $reviewsBefore: String) {
  repository(owner: $owner, name: $name) {
    id nameWithOwner
    pullRequest(number: $n) {
      title url updatedAt state isDraft mergeable isCrossRepository headRefOid headRefName baseRefName
      labels(first: 100) { nodes { name } }
      comments(last: 100, before: $before) {
        totalCount
        pageInfo { hasPreviousPage startCursor }
        nodes { ...comment }
      }
      reviews(last: 100, before: $reviewsBefore) {
        totalCount
        pageInfo { hasPreviousPage startCursor }
        nodes { ...comment state submittedAt }
      }
    }
  }
}
fragment comment on Comment {
  body createdAt lastEditedAt authorAssociation viewerDidAuthor author { __typename login }
}"""

Node = TypeVar("Node")


class Author(CamelAnswer):
    login: str
    kind: str = Field("User", alias="__typename")

    @property
    def name(self) -> str:
        return f"{self.login}[bot]" if self.kind == "Bot" else self.login


class IssueComment(CamelAnswer):
    body: str
    created_at: Moment
    last_edited_at: Moment | None = None
    author_association: str
    viewer_did_author: StrictBool
    author: Author | None


class Review(IssueComment):
    state: str
    submitted_at: Moment | None = None


class PageInfo(CamelAnswer):
    has_previous_page: bool
    start_cursor: str | None = None


class Page(CamelAnswer, Generic[Node]):
    total_count: int = 0
    page_info: PageInfo
    nodes: list[Node]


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
    labels: Labels
    comments: Page[IssueComment]
    reviews: Page[Review] | None = None


class Repository(CamelAnswer):
    id: str = ""
    name_with_owner: str = ""
    pull_request: Pull


class Data(CamelAnswer):
    repository: Repository


class Success(CamelAnswer):
    data: Data


class Error(CamelAnswer):
    type: str = ""
    message: str = ""
    path: list[str | int] | None = None


class Report(CamelAnswer):
    """Errors come with HTTP 200, at times beside partial data."""

    errors: list[Error] | None = None


class User(CamelAnswer):
    login: str
