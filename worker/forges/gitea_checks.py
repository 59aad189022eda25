"""CI on Gitea: commit statuses, which Gitea Actions posts too, and the logs of its jobs."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from urllib.parse import quote, urljoin

from worker.forges.base import Permission
from worker.forges.errors import ForeignPage, NotFound, TokenRefused, TooLarge, Unreachable
from worker.forges.gitea_answers import ActionsItem, ActionsListing, CombinedStatus, Status
from worker.forges.gitea_writes import repo_path
from worker.forges.hosted import HttpForge
from worker.forges.http import MOST_PAGES
from worker.forges.twin_checks import merge_twins
from worker.policy.pull import CheckState, CiCheck

PAGE = 50
_JOB_PAGE = re.compile(r"(/actions/runs/\d+)/jobs/\d+$")
_EVENT = re.compile(r" \([a-z_]+\)$")
_STATES: dict[str, CheckState] = {
    "success": "passed",
    "skipped": "passed",
    "failure": "failed",
    "error": "failed",
    "warning": "optional",
}


class GiteaChecks(HttpForge):
    def checks(self, number: int, head: str) -> list[CiCheck]:
        try:
            return self._checks_of(head)
        except NotFound:  # A push to a fork takes a moment to reach this repository.
            raise Unreachable(f"{self.http.host} does not have the commit {head[:7]} yet.") from None

    def base_checks(self, base: str) -> list[CiCheck]:
        try:
            return self._checks_of(quote(base, safe=""))
        except NotFound:  # The branch is gone.
            return []

    def check_log(self, check: CiCheck) -> str:
        """A status links to its job's page, whose numbers are not the ids that the API takes."""
        if not (page := _JOB_PAGE.search(check.url)):
            return ""
        actions, commit = f"{repo_path(self.repo.slug)}/actions", check.attempt.partition("-")[0]
        with suppress(NotFound, ForeignPage):  # The log has expired, or the server is too old to give it.
            run = self._find(f"{actions}/runs?head_sha={commit}&", page[1])
            job = run and self._find(f"{actions}/runs/{run.id}/jobs?", page[0])
            if job:
                return self.http.end_of_log(f"{actions}/jobs/{job.id}/logs")
        return ""

    def missing_permissions(self, needs: Collection[Permission]) -> list[str]:
        repo, missing = repo_path(self.repo.slug), []
        if "post" in needs and (scopes := self._scopes()):
            missing += [scope for scope in ("write:repository", "write:issue") if scope not in scopes]
        if {"read-checks", "read-logs"} & set(needs):
            refusal = self._refusal(f"{repo}/actions/runs?limit=1")
            if "required=[read:repository]" in refusal and "write:repository" not in missing:
                missing.append("read:repository")
            if "owner of the repo" in refusal and "read-logs" in needs:
                missing.append("ownership of the repository, for the logs of Actions")
        return missing

    def _scopes(self) -> list[str]:
        """Gitea names a token's scopes only when it refuses it. So ask for two things that we need no scope for."""
        for path in ("/user", "/notifications/new"):
            if named := re.search(r"token scope=([\w:,-]+)", self._refusal(path)):
                return named[1].split(",")
        return []

    def _refusal(self, path: str) -> str:
        try:
            with suppress(NotFound, ForeignPage):
                self.http.get(path, object)
        except TokenRefused as refusal:
            return str(refusal)
        return ""

    def _checks_of(self, ref: str) -> list[CiCheck]:
        pages = list(self._status_pages(ref))
        statuses = [status for page in pages for status in page.statuses or []]
        if len({status.context for status in statuses}) < len(statuses):
            # One that changed between two pages has moved to the front, and pushed another onto the next page.
            statuses += next(self._status_pages(ref)).statuses or []
        latest = {status.context: status for status in sorted(statuses, key=lambda status: status.id)}
        return merge_twins(self._check_of(status, pages[0].sha) for status in latest.values())

    def _status_pages(self, ref: str) -> Iterator[CombinedStatus]:
        received = 0
        for number in range(1, MOST_PAGES):
            path = f"{repo_path(self.repo.slug)}/commits/{ref}/status?limit={PAGE}&page={number}"
            response, page = self.http.get_with_headers(path, CombinedStatus)
            yield page
            received += len(page.statuses or [])
            total = response.headers.get("X-Total-Count", "")  # `total_count` counts only this page.
            if not page.statuses or (total.isdecimal() and received >= int(total)):
                return
        raise TooLarge("Its head has too many checks to read.")

    def _check_of(self, status: Status, commit: str) -> CiCheck:
        name, url, state = status.context, status.target_url, _STATES.get(status.status, "pending")
        if _JOB_PAGE.search(url):
            name = _EVENT.sub("", name)  # It ends in "(pull_request)" on a PR, and in "(push)" on the base.
            url = urljoin(self.repo.site, url) if re.match(r"/\w", url) else url
        if state == "failed" and status.description == "Has been cancelled":  # Actions has no state for that.
            state = "cancelled"
        finished_at = None if state == "pending" else status.updated_at
        return CiCheck(name, state, f"{commit}-{status.id}", url, status.description[:500], finished_at)

    def _find(self, path: str, page_url: str) -> ActionsItem | None:
        """The run or job with that web page. `path` ends where one more parameter can follow."""
        received = 0
        for number in range(1, MOST_PAGES):
            listing = self.http.get(f"{path}limit={PAGE}&page={number}", ActionsListing)
            for item in listing.items:
                if item.html_url.endswith(page_url):
                    return item
            received += len(listing.items)
            if not listing.items or received >= listing.total_count:
                break
        return None
