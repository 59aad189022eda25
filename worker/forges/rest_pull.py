"""A pull request of GitHub's REST API, which Gitea's copies."""

from typing import Literal

from worker.forges.answers import Answer, Named
from worker.policy.pull import Glance, State


class Head(Answer):
    sha: str


class RestPull(Answer):
    number: int
    state: Literal["open", "closed"]
    merged: bool | None = None
    merged_at: str | None = None
    draft: bool | None = None
    labels: list[Named] | None
    head: Head
    updated_at: str = ""

    def glance(self) -> Glance:
        state: State = "merged" if self.merged or self.merged_at else self.state
        labels = [label.name for label in self.labels or []]
        return Glance(state, bool(self.draft), labels, self.head.sha, self.updated_at)


def glances(pulls: list[RestPull]) -> dict[int, Glance]:
    return {pull.number: pull.glance() for pull in pulls}
