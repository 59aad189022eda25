"""Checks on Azure DevOps: build policies, status policies, and the statuses that other services post."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from urllib.parse import quote, urlencode

from worker.forges.azure_answers import Listing
from worker.forges.azure_check_answers import (
    BUILD_POLICY,
    STATUS_POLICY,
    Build,
    Evaluation,
    Iteration,
    RepositoryIds,
    Status,
    Timeline,
    state_of,
)
from worker.forges.azure_client import AzureClient
from worker.forges.base import Permission
from worker.forges.errors import ForeignPage, NotFound, TokenRefused
from worker.policy.pull import CheckState, CiCheck, PullRequest

_MOST_LOGS = 3
_PROBES: dict[Permission, tuple[str, str]] = {
    "read-checks": ("policy/configurations", "Code (Read)"),
    "read-logs": ("build/builds", "Build (Read)"),
}


class AzureChecks(AzureClient):
    """A build's `attempt` is "EVALUATION/BUILD". Either is empty where there is none."""

    def checks(self, number: int, head: str) -> list[CiCheck]:
        evaluations = self._evaluations(number)
        builds = [each for each in evaluations if each.configuration.type.id == BUILD_POLICY and each.is_about(head)]
        status_policies = [each for each in evaluations if each.configuration.type.id == STATUS_POLICY]
        cancelled = self._cancelled_among(builds)
        checks = [self._check_of_policy(each, each.build.build_id in cancelled) for each in builds]
        return _uniquely_named([*checks, *_status_checks(self._statuses(number, head), status_policies)])

    def base_checks(self, base: str) -> list[CiCheck]:
        tip = self._head_of(f"refs/heads/{base}")
        if not tip:
            return []
        query = {"repositoryId": self._ids.id, "repositoryType": "TfsGit", "branchName": f"refs/heads/{base}"}
        latest = self._builds(query | {"queryOrder": "queueTimeDescending", "maxBuildsPerDefinition": "1"})
        checks = [self._check_of_build(build) for build in latest if build.source_version == tip]
        statuses = self._get(f"commits/{tip}/statuses", Listing[Status], {"latestOnly": "true"}).value
        return _uniquely_named([*checks, *_status_checks(statuses, [])])

    def check_log(self, check: CiCheck) -> str:
        if build_id := check.attempt.partition("/")[2]:
            with suppress(NotFound, ForeignPage):  # It has expired. Asked for text, the API may not answer in JSON.
                return "\n".join(self._failures_in(f"build/builds/{build_id}"))
        return ""

    def rerun(self, pull: PullRequest, check: CiCheck) -> None:
        if check.can_rerun:
            evaluation_id = quote(check.attempt.partition("/")[0], safe="")
            self.http.write("PATCH", self._project_path(f"policy/evaluations/{evaluation_id}"))
        else:
            super().rerun(pull, check)

    def missing_permissions(self, needs: Collection[Permission]) -> list[str]:
        """A token's scopes cannot be listed, so those for writing stay unknown."""
        missing = []
        for path, scope in (probe for need, probe in _PROBES.items() if need in needs):
            try:
                self.http.get(self._project_path(path, {"$top": "1"}), Listing[object])
            except TokenRefused:
                missing.append(scope)
        return missing

    @cached_property
    def _ids(self) -> RepositoryIds:
        return self._get("", RepositoryIds)

    def _project_path(self, part: str, query: dict[str, str] | None = None) -> str:
        version = "7.1-preview.1" if part.startswith("policy/evaluations") else "7.1"
        parameters = urlencode({**(query or {}), "api-version": version}, quote_via=quote, safe="/$,")
        return f"/{self._project}/_apis/{part}?{parameters}"

    @property
    def _project(self) -> str:
        return quote(self.repo.slug.partition("/")[0])

    def _evaluations(self, number: int) -> list[Evaluation]:
        artifact = f"vstfs:///CodeReview/CodeReviewId/{self._ids.project.id}/{number}"
        listed = self._pages(self._project_path("policy/evaluations", {"artifactId": artifact}), Listing[Evaluation])
        enabled = (each for each in listed if each.configuration.is_enabled)
        return sorted(enabled, key=lambda each: each.configuration.id)

    def _statuses(self, number: int, head: str) -> list[Status]:
        statuses = self._get(f"pullRequests/{number}/statuses", Listing[Status]).value
        iterations = self._get(f"pullRequests/{number}/iterations", Listing[Iteration]).value if statuses else []
        return [status for status in statuses if status.head_among(iterations) == head]

    def _builds(self, query: dict[str, str]) -> list[Build]:
        """They need a scope of their own. Without it, the policies still tell what has failed."""
        try:
            return self.http.get(self._project_path("build/builds", query), Listing[Build]).value
        except TokenRefused, NotFound:
            return []

    def _cancelled_among(self, evaluations: list[Evaluation]) -> set[int]:
        """A policy rejects a build that was cancelled just as it does one that failed."""
        ids = [str(each.build.build_id) for each in evaluations if each.status == "rejected" and each.build.build_id]
        builds = self._builds({"buildIds": ",".join(ids)}) if ids else []
        return {build.id for build in builds if state_of(build.result) == "cancelled"}

    def _check_of_policy(self, evaluation: Evaluation, was_cancelled: bool) -> CiCheck:
        policy, build = evaluation.configuration, evaluation.build
        state = "cancelled" if was_cancelled else state_of(evaluation.status)
        waits_for_a_person = evaluation.status == "queued" and (policy.settings.manual_queue_only or build.is_expired)
        if not policy.is_blocking:
            state = "passed" if waits_for_a_person else _as_optional(state)
        return CiCheck(
            evaluation.name,
            state,
            attempt=f"{evaluation.evaluation_id}/{build.build_id or ''}",
            url=self._build_url(build.build_id) if build.build_id else "",
            summary="It waits for somebody to queue it." if waits_for_a_person else "",
            finished_at=None if state == "pending" else evaluation.completed_date,
            can_rerun=True,
        )

    def _check_of_build(self, build: Build) -> CiCheck:
        url = self._build_url(build.id)
        return CiCheck(build.definition.name, state_of(build.result), f"/{build.id}", url, "", build.finish_time)

    def _build_url(self, build_id: int) -> str:
        return f"{self.repo.site}/{self._project}/_build/results?buildId={build_id}"

    def _failures_in(self, build_path: str) -> list[str]:
        """The logs of the tasks that failed, or else what Azure DevOps says went wrong."""
        validations = self.http.get(self._project_path(build_path), Build).validation_results
        if errors := [each.message for each in validations if each.result == "error"]:
            return errors  # Such a build never started, and has no timeline.
        steps = self.http.get(self._project_path(f"{build_path}/timeline"), Timeline).records
        failed = [step for step in steps if step.result == "failed"]
        log_ids = sorted(step.log.id for step in failed if step.type == "Task" and step.log)
        paths = [self._project_path(f"{build_path}/logs/{log_id}") for log_id in log_ids[:_MOST_LOGS]]
        issues = [issue.message for step in failed for issue in step.issues or ()]
        return list(map(self.http.end_of_log, paths)) or issues


def _status_checks(statuses: Iterable[Status], policies: list[Evaluation]) -> Iterator[CiCheck]:
    """The latest status of each name, and each required one that is still awaited."""
    latest = {status.name: status for status in sorted(statuses, key=lambda status: (status.creation_date, status.id))}
    required = {each.name: each for each in policies if each.configuration.is_blocking}
    optional = {each.name for each in policies} - required.keys()
    for name, status in latest.items():
        state = _as_optional(state_of(status.state)) if name in optional else state_of(status.state)
        finished_at = None if state == "pending" else status.creation_date
        yield CiCheck(
            name, state, f"status-{status.id}", status.target_url or "", status.description or "", finished_at
        )
    for name, evaluation in required.items():
        if name not in latest and state_of(evaluation.status) != "passed":
            yield CiCheck(name, "pending", evaluation.evaluation_id)


def _as_optional(state: CheckState) -> CheckState:
    return "optional" if state in ("failed", "cancelled") else state


def _uniquely_named(checks: Iterable[CiCheck]) -> list[CiCheck]:
    """Two policies may run one pipeline, and pipelines in two folders may have one name."""
    named: dict[str, CiCheck] = {}
    for check in checks:
        name, count = check.name, 1
        while name in named:
            count += 1
            name = f"{check.name} ({count})"
        named[name] = replace(check, name=name)
    return list(named.values())
