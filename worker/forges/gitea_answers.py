"""The shapes of Gitea's answers."""

from pydantic import AliasChoices, Field

from worker.forges.answers import Answer, Moment
from worker.forges.rest_pull import Head, RestPull


class User(Answer):
    id: int
    login: str


class UserInfo(Answer):
    sub: int
    preferred_username: str


class Repository(Answer):
    id: int | None = None
    full_name: str = ""


class Branch(Answer):
    ref: str
    repo_id: int
    repo: Repository | None = None


class HeadBranch(Branch, Head):
    pass


class Pull(RestPull):
    title: str = ""
    html_url: str = ""
    user: User | None = None
    mergeable: bool
    head: HeadBranch
    base: Branch


class IssueComment(Answer):
    id: int
    body: str
    user: User | None
    created_at: Moment
    updated_at: Moment | None = None


class Review(IssueComment):
    created_at: Moment = Field(alias="submitted_at")
    state: str
    dismissed: bool = False
    official: bool = False
    comments_count: int = 0

    @property
    def stands(self) -> bool:
        """Whether it has a text that was published and not withdrawn."""
        return bool(self.body) and self.state != "PENDING" and not self.dismissed


class ReviewComment(IssueComment):
    path: str
    position: int  # The line in the new file, or 0,
    original_position: int  # and then this is the line in the old one.
    pull_request_review_id: int
    resolver: User | None = None


class Label(Answer):
    id: int
    name: str


class Numbered(Answer):
    number: int


class ListedPull(Numbered):
    head: Branch
    base: Branch


class RepositorySettings(Answer):
    default_branch: str


class AuthoredPull(Numbered):
    title: str
    created_at: Moment
    user: User | None


class Event(Answer):
    type: str
    review_id: int = 0


class Status(Answer):
    id: int  # Counted anew on each commit.
    context: str
    status: str
    description: str = ""
    target_url: str = ""
    updated_at: Moment


class CombinedStatus(Answer):
    sha: str
    statuses: list[Status] | None


class ActionsItem(Answer):
    """A run or a job."""

    id: int
    html_url: str


class ActionsListing(Answer):
    total_count: int
    items: list[ActionsItem] = Field(validation_alias=AliasChoices("workflow_runs", "jobs"))
