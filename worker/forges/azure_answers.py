"""The shapes of Azure DevOps's answers."""

from typing import Literal

from pydantic import Field

from worker.forges.answers import CamelAnswer, Moment, Named
from worker.policy.pull import Glance, Mergeable, State

_STATES: dict[str, State] = {"active": "open", "abandoned": "closed", "completed": "merged"}
_MERGEABLE: dict[str, Mergeable] = {"conflicts": "conflicting", "queued": "unknown", "notSet": "unknown"}


class Listing[Item](CamelAnswer):
    value: list[Item]


class Account(CamelAnswer):
    id: str
    unique_name: str | None = None
    provider_display_name: str | None = None

    @property
    def name(self) -> str:
        return self.unique_name or self.id


class Reviewer(Account):
    vote: int = 0
    is_required: bool = False
    is_container: bool = False  # A group, whose vote repeats a member's.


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
    created_by: Account | None = None
    merge_status: str = "notSet"
    fork_source: object = None
    creation_date: Moment
    reviewers: tuple[Reviewer, ...] = ()

    @property
    def mergeable(self) -> Mergeable:
        return _MERGEABLE.get(self.merge_status, "mergeable")


class ThreadComment(CamelAnswer):
    id: int  # It starts again in every thread.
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


class Position(CamelAnswer):
    line: int


class ThreadContext(CamelAnswer):
    file_path: str | None = None
    right_file_start: Position | None = None
    left_file_start: Position | None = None


class Property(CamelAnswer):
    value: str | int = Field("", alias="$value")


class VoteProperties(CamelAnswer):
    """Those of the system thread that a vote leaves. It names the voter in one of two ways."""

    vote: Property | None = Field(None, alias="CodeReviewVoteResult")
    voter_key: Property | None = Field(None, alias="CodeReviewVotedByIdentity")  # In the thread's `identities`.
    voter_id: Property | None = Field(None, alias="CodeReviewVotedByTfId")


class Mentioned(CamelAnswer):
    id: str = ""


class CommentThread(CamelAnswer):
    id: int
    is_deleted: bool = False
    status: str | None = None
    thread_context: ThreadContext | None = None
    comments: list[ThreadComment]
    properties: VoteProperties | None = None
    identities: dict[str, Mentioned] | None = None

    def records_the_vote_of(self, reviewer: Reviewer) -> bool:
        facts = self.properties
        if not (facts and facts.vote and self.comments) or str(facts.vote.value) != str(reviewer.vote):
            return False
        voter = (self.identities or {}).get(str(facts.voter_key.value)) if facts.voter_key else None
        if voter:
            return voter.id == reviewer.id
        return facts.voter_id is not None and _bare(str(facts.voter_id.value)) == _bare(reviewer.id)

    @property
    def written(self) -> list[ThreadComment]:
        return [comment for comment in self.comments if comment.is_written and not self.is_deleted]

    @property
    def can_be_resolved(self) -> bool:
        return self.status not in (None, "unknown") and bool(self.written)


class AttachedLabel(Label):
    id: str


class OwnListedPull(CamelAnswer):
    pull_request_id: int
    title: str = ""
    creation_date: Moment


class Numbered(CamelAnswer):
    pull_request_id: int
    fork_source: object = None


class RepositorySettings(CamelAnswer):
    default_branch: str


def _bare(guid: str) -> str:
    return guid.replace("-", "").lower()
