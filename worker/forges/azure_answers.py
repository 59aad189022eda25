"""The shapes of Azure DevOps's answers."""

from typing import Generic, Literal, TypeVar

from worker.forges.answers import CamelAnswer, Moment, Named
from worker.policy.pull import Glance, Mergeable, State

Item = TypeVar("Item")
_STATES: dict[str, State] = {"active": "open", "abandoned": "closed", "completed": "merged"}
_MERGEABLE: dict[str, Mergeable] = {"conflicts": "conflicting", "queued": "unknown", "notSet": "unknown"}


class Listing(CamelAnswer, Generic[Item]):
    value: list[Item]


class Account(CamelAnswer):
    id: str
    unique_name: str | None = None
    provider_display_name: str | None = None


class Connection(CamelAnswer):
    authenticated_user: Account


class Repository(CamelAnswer):
    id: str = ""
    name: str
    project: Named | None = None


class Label(CamelAnswer):
    name: str
    active: bool = True


class Ref(CamelAnswer):
    name: str
    object_id: str


class Commit(CamelAnswer):
    commit_id: str = ""


class ListedPull(CamelAnswer):
    pull_request_id: int
    status: Literal["active", "abandoned", "completed"]
    is_draft: bool = False
    labels: tuple[Label, ...] = ()
    last_merge_source_commit: Commit | None = None

    def glance(self) -> Glance:
        labels = [label.name for label in self.labels if label.active]
        head = self.last_merge_source_commit.commit_id if self.last_merge_source_commit else ""
        return Glance(_STATES[self.status], self.is_draft, labels, head, "")


class Pull(ListedPull):
    title: str = ""
    repository: Repository
    source_ref_name: str
    target_ref_name: str
    merge_status: str = "notSet"
    fork_source: object = None

    @property
    def mergeable(self) -> Mergeable:
        return _MERGEABLE.get(self.merge_status, "mergeable")


class ThreadComment(CamelAnswer):
    content: str | None = None
    comment_type: str = "text"
    is_deleted: bool = False
    author: Account | None = None
    published_date: Moment
    last_content_updated_date: Moment | None = None

    @property
    def is_written(self) -> bool:
        """Whether somebody wrote it, and it is still there."""
        return not self.is_deleted and self.comment_type not in ("system", "codeChange")


class Thread(CamelAnswer):
    is_deleted: bool = False
    comments: list[ThreadComment]
