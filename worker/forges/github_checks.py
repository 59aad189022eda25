"""CI on GitHub: commit statuses, check runs and Actions. It uses REST, where "not modified" costs no quota."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

from worker.forges.base import Permission
from worker.forges.errors import ForeignPage, NotFound, Rejected, TokenRefused, TooLarge
from worker.forges.github_answers import RestRepository
from worker.forges.github_check_answers import Job, Listing, Status, WorkflowRun, jobs_in
from worker.forges.hosted import HttpForge
from worker.forges.http import MOST_PAGES
from worker.forges.quota import Pause
from worker.forges.twin_checks import merge_twins
from worker.policy.pull import CiCheck, PullRequest

PAGE = 100
REMEMBER_REFUSALS_FOR = 600


class GitHubChecks(HttpForge):
    unchanged_is_free = True  # For a request with a token, on Enterprise Server too.

    def checks(self, number: int, head: str) -> list[CiCheck]:
        return self._checks_of(head)

    def base_checks(self, base: str) -> list[CiCheck]:
        try:
            return self._checks_of(f"heads/{quote(base)}")
        except NotFound:  # The branch is gone.
            return []

    def check_log(self, check: CiCheck) -> str:
        for _, job_id in jobs_in(check):
            with suppress(NotFound, ForeignPage):  # It has expired, or the job never started.
                return self.http.end_of_log(f"/repos/{self.repo.slug}/actions/jobs/{job_id}/logs")
        return ""

    def rerun(self, pull: PullRequest, check: CiCheck) -> None:
        """All the failed jobs of its workflow start again, since GitHub takes no second request while one runs."""
        if not check.can_rerun:
            super().rerun(pull, check)
        actions = f"/repos/{pull.repo}/actions"
        for run_id, job_id in jobs_in(check):
            job = self.http.get(f"{actions}/jobs/{job_id}", Job)
            run = self.http.get(f"{actions}/runs/{run_id}", WorkflowRun)
            if run.run_attempt > job.run_attempt:
                continue  # It was started again with another job.
            if run.status != "completed":
                raise Rejected(f"{self.http.host} starts no job again while the rest of its workflow runs.")
            self.http.write("POST", f"{actions}/runs/{run_id}/rerun-failed-jobs")

    def missing_permissions(self, needs: Collection[Permission]) -> list[str]:
        """A classic token's scopes come in a header. Of any other token, only what it can read is known."""
        response, repository = self.http.get_with_headers(f"/repos/{self.repo.slug}", RestRepository)
        if "X-OAuth-Scopes" in response.headers:
            scopes = set(response.headers["X-OAuth-Scopes"].replace(",", " ").split())
            may_write = "repo" in scopes or ("public_repo" in scopes and not repository.private)
            return ["repo"] if not may_write and {"rerun", "post"} & set(needs) else []
        commit = f"commits/heads/{quote(repository.default_branch)}"
        missing = []
        if "read-checks" in needs and self._is_refused(f"{commit}/status"):
            missing.append("Commit statuses: read")
        needs_actions = {"read-logs", "rerun"} & set(needs) or (
            "read-checks" in needs and self._is_refused(f"{commit}/check-runs")
        )
        if needs_actions and self._is_refused("actions/runs"):
            missing.append("Actions: read and write" if "rerun" in needs else "Actions: read")
        return missing

    def _checks_of(self, ref: str) -> list[CiCheck]:
        pages = list(self._pages(f"commits/{ref}/status?", Listing[Status]))
        statuses = [status.as_check() for page in pages for status in page.items]
        return merge_twins([*statuses, *self._job_checks(pages[0].sha)])

    def _job_checks(self, commit: str) -> Iterator[CiCheck]:
        check_runs = self._unless_refused("check runs", lambda: self._check_runs(commit))
        if check_runs is None:  # A fine-grained token cannot be given them. It may still read Actions.
            for run in _current(self._runs(commit)):
                yield from _checks_in(run, self._all(f"actions/runs/{run.id}/jobs?", Listing[Job]))
            return
        by_suite: dict[int | None, list[Job]] = {}
        for job in check_runs:
            by_suite.setdefault(job.suite_id, []).append(job)
        runs = self._unless_refused("workflow runs", lambda: self._runs(commit)) or []
        for run in _current(runs):
            yield from _checks_in(run, by_suite.get(run.check_suite_id, []))
        for suite in by_suite.keys() - {run.check_suite_id for run in runs}:  # Those of other apps.
            yield from (job.as_check() for job in _latest(by_suite[suite]))

    def _check_runs(self, commit: str) -> list[Job]:
        return self._all(f"commits/{commit}/check-runs?", Listing[Job])

    def _runs(self, commit: str) -> list[WorkflowRun]:
        try:
            return self._all(f"actions/runs?head_sha={commit}&exclude_pull_requests=true&", Listing[WorkflowRun])
        except NotFound:  # An Enterprise Server without Actions.
            return []

    def _all[Item](self, path: str, shape: type[Listing[Item]]) -> list[Item]:
        return [item for page in self._pages(path, shape) for item in page.items]

    def _pages[Item](self, path: str, shape: type[Listing[Item]]) -> Iterator[Listing[Item]]:
        """`path` ends where one more parameter can follow."""
        for number in range(1, MOST_PAGES):
            paged = f"/repos/{self.repo.slug}/{path}per_page={PAGE}&page={number}"
            page = self.http.get_if_changed(paged, shape, lambda page: page)
            yield page
            if not page.items or number * PAGE >= page.total_count:
                return
        raise TooLarge("Its head has too many checks to read.")

    def _is_refused(self, path: str) -> bool:
        try:
            with suppress(NotFound):
                self.http.get(f"/repos/{self.repo.slug}/{path}?per_page=1", object)
        except TokenRefused:
            return True
        return False

    def _unless_refused[T](self, what: str, read: Callable[[], T]) -> T | None:
        """For a read that has a substitute. A refusal costs quota, so it is remembered for a while."""
        if what in self._refusals and self._refusals[what].seconds_left:
            return None
        try:
            return read()
        except TokenRefused:
            self._refusals[what] = Pause(REMEMBER_REFUSALS_FOR)
            return None

    @cached_property
    def _refusals(self) -> dict[str, Pause]:
        return {}


def _current(runs: list[WorkflowRun]) -> Iterable[WorkflowRun]:
    """Reopening or editing a PR may start a workflow anew, and the earlier run stays on the commit."""
    return {(run.path, run.event): run for run in sorted(runs, key=lambda run: run.id)}.values()


def _latest(jobs: list[Job]) -> Iterable[Job]:
    return {job.name: job for job in sorted(jobs, key=lambda job: job.id)}.values()


def _checks_in(run: WorkflowRun, jobs: list[Job]) -> list[CiCheck]:
    """The run is a check itself while no job shows its state: it is queued, between two jobs, or could not start."""
    checks = [job.as_check(run) for job in _latest(jobs)]
    states = {check.state for check in checks}
    has_jobs_to_come = run.state == "pending" and "pending" not in states
    failed_outside_a_job = run.state == "failed" and states == {"passed"}
    return [*checks, run.as_check()] if has_jobs_to_come or failed_outside_a_job or not checks else checks
