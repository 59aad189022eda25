"""The shapes of Azure DevOps's answers about policies, statuses and builds."""

from worker.forges.answers import CamelAnswer, Moment, Named
from worker.forges.azure_answers import Commit
from worker.policy.pull import CheckState

# The ids of these two types of policy are the same in every organisation.
BUILD_POLICY = "0609b952-1397-4640-95ec-e00a01b2c241"
STATUS_POLICY = "cbdc66da-9728-4af8-aada-9a5a32e4a226"
_STATES: dict[str, CheckState] = {
    **dict.fromkeys(["approved", "succeeded", "partiallySucceeded", "notApplicable"], "passed"),
    **dict.fromkeys(["rejected", "broken", "failed", "error"], "failed"),
    "canceled": "cancelled",
}


def state_of(word: str | None) -> CheckState:
    """Takes the status of an evaluation, the state of a status, or the result of a build."""
    return _STATES.get(word or "", "pending")


class Identified(CamelAnswer):
    id: str


class RepositoryIds(Identified):
    project: Identified


class PolicySettings(CamelAnswer):
    display_name: str | None = None
    build_definition_id: int | None = None
    manual_queue_only: bool = False
    status_genre: str | None = None
    status_name: str | None = None


class Policy(CamelAnswer):
    id: int
    type: Identified
    is_enabled: bool = True
    is_blocking: bool
    settings: PolicySettings


class BuildContext(CamelAnswer):
    """Azure DevOps does not document it, so any part may be missing."""

    build_id: int | None = None
    build_definition_name: str | None = None
    last_merge_source_commit_id: str | None = None
    is_expired: bool = False


class Evaluation(CamelAnswer):
    evaluation_id: str
    configuration: Policy
    status: str = "queued"
    completed_date: Moment | None = None
    context: BuildContext | None = None

    @property
    def build(self) -> BuildContext:
        return self.context or BuildContext()

    @property
    def name(self) -> str:
        """That of its status or its pipeline, as the base has those but no policies."""
        settings = self.configuration.settings
        if self.configuration.type.id == STATUS_POLICY:
            return _status_name(settings.status_genre, settings.status_name)
        return self.build.build_definition_name or settings.display_name or f"Build {settings.build_definition_id}"

    def is_about(self, head: str) -> bool:
        """One that is queued waits for a new build, whichever build it still names."""
        return self.status == "queued" or self.build.last_merge_source_commit_id in (head, None)


class StatusContext(CamelAnswer):
    genre: str | None = None
    name: str


class Iteration(CamelAnswer):
    """One push to a pull request."""

    id: int
    created_date: Moment
    source_ref_commit: Commit


class Status(CamelAnswer):
    id: int
    context: StatusContext
    state: str | None = None
    description: str | None = None
    target_url: str | None = None
    creation_date: Moment
    iteration_id: int | None = None

    @property
    def name(self) -> str:
        return _status_name(self.context.genre, self.context.name)

    def head_among(self, iterations: list[Iteration]) -> str | None:
        """A status that names no push is taken to be about the last one before it."""
        if self.iteration_id:
            pushes = [each for each in iterations if each.id == self.iteration_id]
        else:
            pushes = [each for each in iterations if each.created_date <= self.creation_date]
        return max(pushes, key=lambda each: each.id).source_ref_commit.commit_id if pushes else None


class Issue(CamelAnswer):
    message: str = ""


class Validation(Issue):
    result: str = ""


class Build(CamelAnswer):
    id: int
    definition: Named
    result: str | None = None
    source_version: str | None = None
    finish_time: Moment | None = None
    validation_results: tuple[Validation, ...] = ()


class Log(CamelAnswer):
    id: int


class Step(CamelAnswer):
    """A stage, a job or a task."""

    type: str
    result: str | None = None
    log: Log | None = None
    issues: tuple[Issue, ...] | None = None


class Timeline(CamelAnswer):
    records: list[Step]


def _status_name(genre: str | None, name: str | None) -> str:
    return "/".join(part for part in (genre, name) if part)
