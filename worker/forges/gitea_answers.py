"""The shapes of Gitea's answers."""

from pydantic import Field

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
    mergeable: bool
    head: HeadBranch
    base: Branch


class IssueComment(Answer):
    body: str
    user: User | None
    created_at: Moment
    updated_at: Moment | None = None


class Review(IssueComment):
    created_at: Moment = Field(alias="submitted_at")
    state: str
    dismissed: bool = False

    @property
    def stands(self) -> bool:
        """Whether it has a text that was published and not withdrawn."""
        return bool(self.body) and self.state != "PENDING" and not self.dismissed
