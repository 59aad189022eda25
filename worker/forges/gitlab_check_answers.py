"""The shapes of GitLab's answers about pipelines, and about what the token may do."""

from worker.forges.answers import Answer, Moment
from worker.policy.pull import CheckState

_STATES: dict[str, CheckState] = {"success": "passed", "skipped": "passed", "failed": "failed", "canceled": "cancelled"}


class Run(Answer):
    """What pipelines and jobs have in common."""

    id: int
    status: str
    web_url: str | None = None
    finished_at: Moment | None = None

    def state(self, may_fail: bool) -> CheckState:
        state = _STATES.get(self.status, "pending")
        if may_fail and self.status == "manual":
            return "passed"
        return "optional" if may_fail and state in ("failed", "cancelled") else state


class Pipeline(Run):
    project_id: int
    sha: str
    source: str | None = None
    yaml_errors: str | None = None


class Job(Run):
    """A job, a bridge that triggers another pipeline, or a status that another service has posted."""

    name: str
    allow_failure: bool = False
    pipeline_id: int | None = None
    target_url: str | None = None
    description: str | None = None
    failure_reason: str | None = None
    downstream_pipeline: Pipeline | None = None


class RequestPipeline(Answer):
    head_pipeline: Pipeline | None = None

    @property
    def is_hidden(self) -> bool:
        """The key is left out for an account that may not read pipelines."""
        return "head_pipeline" not in self.model_fields_set


class Commit(Answer):
    parent_ids: list[str]
    last_pipeline: Pipeline | None = None


class CiSettings(Answer):
    builds_access_level: str = "enabled"


class AccessToken(Answer):
    scopes: list[str]
