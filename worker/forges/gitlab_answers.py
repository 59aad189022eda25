"""The shapes of GitLab's answers."""

from typing import Literal

from worker.forges.answers import Answer, Moment
from worker.policy.pull import Glance, Mergeable, State

_STATES: dict[str, State] = {"opened": "open", "locked": "open", "closed": "closed", "merged": "merged"}
_STILL_CHECKING = {"checking", "unchecked", "preparing", "cannot_be_merged_recheck"}


class User(Answer):
    id: int
    username: str


class Note(Answer):
    id: int
    body: str
    author: User
    system: bool
    created_at: Moment
    updated_at: Moment | None = None

    @property
    def records_a_request_for_changes(self) -> bool:
        return self.system and self.body.startswith("requested changes")


class References(Answer):
    full: str = ""  # As in "group/project!123".


class ListedRequest(Answer):
    iid: int
    state: Literal["opened", "locked", "closed", "merged"]
    draft: bool
    labels: list[str]
    sha: str | None
    updated_at: str = ""

    def glance(self) -> Glance:
        return Glance(_STATES[self.state], self.draft, self.labels, self.sha or "", self.updated_at)


class MergeRequest(ListedRequest):
    title: str = ""
    web_url: str = ""
    author: User | None = None
    references: References | None = None
    project_id: int | None = None
    source_project_id: int | None  # Null once a fork is deleted.
    target_project_id: int
    source_branch: str
    target_branch: str
    merge_status: str | None = None
    detailed_merge_status: str | None = None
    has_conflicts: bool | None = None

    @property
    def project_name(self) -> str:
        return self.references.full.rpartition("!")[0] if self.references else ""

    @property
    def mergeable(self) -> Mergeable:
        # detailed_merge_status names one reason only, which can hide a conflict. has_conflicts lags a check.
        statuses = {self.merge_status, self.detailed_merge_status}
        if statuses & _STILL_CHECKING:
            return "unknown"
        return "conflicting" if "conflict" in statuses or self.has_conflicts else "mergeable"


class Position(Answer):
    new_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


class DiscussionNote(Note):
    resolvable: bool = False
    resolved: bool | None = None
    position: Position | None = None


class Discussion(Answer):
    id: str
    individual_note: bool
    notes: list[DiscussionNote]

    @property
    def written(self) -> list[DiscussionNote]:
        return [note for note in self.notes if not note.system]

    @property
    def is_thread(self) -> bool:
        return not self.individual_note and any(note.resolvable for note in self.written)


class Reviewer(Answer):
    user: User
    state: str
    created_at: Moment


class OwnRequest(Answer):
    iid: int
    title: str
    created_at: Moment


class Member(Answer):
    access_level: int


class Project(Answer):
    id: int
    default_branch: str


class Numbered(Answer):
    iid: int
