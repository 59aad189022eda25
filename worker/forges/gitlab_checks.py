"""Checks on GitLab: the jobs and outside statuses of a commit's pipeline, and the jobs of its child pipelines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import quote

from worker.forges.errors import NotFound, Rejected, TokenRefused
from worker.forges.gitlab_check_answers import CiSettings, Commit, Job, Pipeline, RequestPipeline
from worker.forges.gitlab_writes import merge_requests_path, project_path
from worker.forges.hosted import HttpForge
from worker.policy.pull import CiCheck, PullRequest


class GitLabChecks(HttpForge):
    """A job's `attempt` is "PROJECT/JOB", since a fork's pipeline runs in the fork."""

    def checks(self, number: int, head: str) -> list[CiCheck]:
        request = self.http.get(f"{merge_requests_path(self.repo.slug)}/{number}", RequestPipeline)
        pipeline = request.head_pipeline
        try:
            if request.is_hidden:
                raise self.http.refused("hides its pipelines from the token's account, which needs the Reporter role")
            return self._checks_of(pipeline) if pipeline and self._has_tested(pipeline, head) else []
        except NotFound:
            raise self.http.refused("hides the project that ran the pipeline, such as a private fork") from None
        except TokenRefused:
            if self._is_ci_off():
                return []
            raise

    def base_checks(self, base: str) -> list[CiCheck]:
        try:
            tip = self.http.get(f"{project_path(self.repo.slug)}/repository/commits/{quote(base, safe='')}", Commit)
            return self._checks_of(tip.last_pipeline) if tip.last_pipeline else []
        except NotFound:  # The branch is gone.
            return []

    def check_log(self, check: CiCheck) -> str:
        try:
            return self.http.end_of_log(f"{_job_path(check)}/trace") if "/" in check.attempt else ""
        except NotFound:  # An outside status, or a job that was deleted.
            return ""

    def rerun(self, pull: PullRequest, check: CiCheck) -> None:
        if not check.can_rerun:
            return super().rerun(pull, check)
        try:
            self.http.write("POST", f"{_job_path(check)}/retry")
        except TokenRefused as refusal:
            if "not retryable" in str(refusal):  # GitLab says so with a 403, though the token is not at fault.
                raise Rejected(f"{check.name} has been started again already, or is too old for that.") from None
            raise

    def _is_ci_off(self) -> bool:
        return self.http.get(project_path(self.repo.slug), CiSettings).builds_access_level == "disabled"

    def _has_tested(self, pipeline: Pipeline, head: str) -> bool:
        """A request keeps its old pipeline until a push has made a new one."""
        if pipeline.sha == head or pipeline.source != "merge_request_event":
            return pipeline.sha == head
        # A merged-results pipeline runs on a merge of the head into the base.
        merge = self.http.get(f"/projects/{pipeline.project_id}/repository/commits/{pipeline.sha}", Commit)
        return head in merge.parent_ids[1:]

    def _checks_of(self, pipeline: Pipeline) -> list[CiCheck]:
        # Only this list has the outside statuses. It has the jobs too, but does not tell which is which.
        path = f"/projects/{pipeline.project_id}/repository/commits/{pipeline.sha}/statuses"
        listed = self.http.pages(f"{path}?pipeline_id={pipeline.id}&per_page=100", list[Job])
        statuses = [each for each in listed if each.pipeline_id in (pipeline.id, None)]  # Old servers do not filter.
        is_external = pipeline.source == "external"
        has_failed_jobs = not is_external and any(each.status == "failed" for each in statuses)
        jobs = self._list(pipeline, "jobs") if has_failed_jobs else []
        bridges = [] if is_external else self._list(pipeline, "bridges")
        return list(self._flattened(pipeline, statuses, jobs, bridges, may_fail=False))

    def _flattened(
        self, pipeline: Pipeline, statuses: list[Job], jobs: list[Job], bridges: list[Job], may_fail: bool
    ) -> Iterator[CiCheck]:
        """A bridge to a child pipeline gives way to the child's jobs, which are named "BRIDGE / JOB"."""
        job_ids = {job.id for job in jobs}
        latest = _latest([*statuses, *jobs, *bridges])
        if not latest and pipeline.state(may_fail) != "passed":
            yield _check_of_empty(pipeline, may_fail)
        for job in latest:
            child, is_optional = job.downstream_pipeline, may_fail or job.allow_failure
            if child and child.project_id == pipeline.project_id:
                parts = self._list(child, "jobs"), self._list(child, "bridges")
                for check in self._flattened(child, [], *parts, may_fail=is_optional):
                    yield replace(check, name=f"{job.name} / {check.name}")
            else:
                yield _check_of(job, pipeline, is_optional, can_rerun=job.id in job_ids)

    def _list(self, pipeline: Pipeline, part: str) -> list[Job]:
        path = f"/projects/{pipeline.project_id}/pipelines/{pipeline.id}/{part}?per_page=100"
        return list(self.http.pages(path, list[Job]))


def _latest(jobs: Iterable[Job]) -> list[Job]:
    """For each name, the highest id. Of two entries with that id, the later."""
    return list({job.name: job for job in sorted(jobs, key=lambda job: job.id)}.values())


def _check_of(job: Job, pipeline: Pipeline, may_fail: bool, can_rerun: bool) -> CiCheck:
    url = job.web_url or job.target_url or pipeline.web_url or ""
    summary = job.description or (job.failure_reason or "").replace("_", " ")
    attempt = f"{pipeline.project_id}/{job.id}"
    return CiCheck(job.name, job.state(may_fail), attempt, url, summary, job.finished_at, can_rerun)


def _check_of_empty(pipeline: Pipeline, may_fail: bool) -> CiCheck:
    """A pipeline has no jobs while it is being made, and none if its configuration is invalid."""
    state, url, summary = pipeline.state(may_fail), pipeline.web_url or "", pipeline.yaml_errors or ""
    return CiCheck("pipeline", state, f"pipeline-{pipeline.id}", url, summary, pipeline.finished_at)


def _job_path(check: CiCheck) -> str:
    project, _, job = check.attempt.partition("/")
    return f"/projects/{project}/jobs/{job}"
