"""The shapes of GitHub's answers about CI, and what each means as a check."""

import re
from typing import Annotated

from pydantic import AfterValidator, AliasChoices, Field

from worker.forges.answers import Answer, Moment
from worker.policy.pull import CheckState, CiCheck

Brief = Annotated[str, AfterValidator(lambda text: text[:500])]  # An app may send a whole report.

_STATES: dict[str | None, CheckState] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "failure": "failed",
    "error": "failed",
    "timed_out": "failed",
    "startup_failure": "failed",
    "cancelled": "cancelled",
    "stale": "cancelled",
}  # Anything else is pending, also `action_required`, which waits for a person.


class Listing[Item](Answer):
    """One page of any of these lists."""

    total_count: int
    items: list[Item] = Field(validation_alias=AliasChoices("check_runs", "workflow_runs", "jobs", "statuses"))
    sha: str = ""  # Only with statuses.


class Status(Answer):
    id: int
    context: str
    state: str
    description: Brief | None = None
    target_url: str | None = None
    updated_at: Moment

    def as_check(self) -> CiCheck:
        state = _STATES.get(self.state, "pending")
        finished_at = None if state == "pending" else self.updated_at
        url = self.target_url or ""
        return CiCheck(self.context, state, f"status-{self.id}", url, self.description or "", finished_at)


class Progress(Answer):
    id: int
    status: str | None
    conclusion: str | None
    html_url: str | None = None
    run_attempt: int = 1

    @property
    def state(self) -> CheckState:
        return _STATES.get(self.conclusion, "pending") if self.status == "completed" else "pending"


class WorkflowRun(Progress):
    path: str
    event: str
    check_suite_id: int | None = None
    updated_at: Moment

    @property
    def workflow(self) -> str:
        """By its file. Two workflows may have one `name`, and `run-name` changes it from commit to commit."""
        return re.sub(r"^\.github/workflows/|\.ya?ml(@.*)?$", "", self.path)

    def as_check(self) -> CiCheck:
        finished_at = None if self.state == "pending" else self.updated_at
        attempt, summary = f"run-{self.id}-{self.run_attempt}", self.conclusion or ""
        return CiCheck(self.workflow, self.state, attempt, self.html_url or "", summary, finished_at)


class Suite(Answer):
    id: int


class Output(Answer):
    title: Brief | None = None
    summary: Brief | None = None


class Job(Progress):
    """A check run, or a job of Actions. Each job is also a check run, with the same id."""

    name: str
    completed_at: Moment | None = None
    check_suite: Suite | None = None
    output: Output = Field(default_factory=Output)

    @property
    def suite_id(self) -> int:
        return self.check_suite.id if self.check_suite else 0

    def as_check(self, run: WorkflowRun | None = None) -> CiCheck:
        name, state, attempt = self.name, self.state, f"check-{self.id}"
        if run:
            name = name if name == run.workflow else f"{run.workflow} / {name}"
            attempt = f"job-{run.id}-{self.id}"
            if state == "failed" and run.conclusion == "success":  # The only trace of `continue-on-error`.
                state = "optional"
        summary = " ".join(filter(None, [self.output.title, self.output.summary]))
        return CiCheck(name, state, attempt, self.html_url or "", summary, self.completed_at, can_rerun=bool(run))


def jobs_in(check: CiCheck) -> list[tuple[str, str]]:
    """The id of the run and of the job, for each job of Actions that the check stands for."""
    return re.findall(r"job-(\d+)-(\d+)", check.attempt)
