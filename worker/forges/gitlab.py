"""GitLab: the merge request, then its notes, 100 to a page."""

from collections.abc import Collection
from functools import cached_property
from typing import Any
from urllib.parse import quote

from enqueue.programs import output_of
from worker.forges.base import bounded, listed
from worker.forges.http import HttpForge
from worker.forges.tokens import TokenSources
from worker.policy.obstacles import Obstacle
from worker.policy.pull import Glance, Mergeable, PullRequest, State

_STATES: dict[str, State] = {"opened": "open", "locked": "open", "closed": "closed", "merged": "merged"}
_VARIABLES = ["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"]
_STILL_CHECKING = {"checking", "unchecked", "preparing", "cannot_be_merged_recheck"}


def _ask_glab(host: str) -> str:
    return output_of("glab", "config", "get", "token", "--host", host, without=[*_VARIABLES, "OAUTH_TOKEN"])


class GitLab(HttpForge):
    tokens = TokenSources(_VARIABLES, "glab", _ask_glab)

    def default_api(self) -> str:
        return f"{self.repo.site}/api/v4"

    @cached_property
    def _me(self) -> Any:
        return self.http.get("/user")

    @property
    def _requests(self) -> str:
        return f"/projects/{quote(self.repo.slug, safe='')}/merge_requests"

    def _read(self, number: int) -> PullRequest:
        request = self.http.get(f"{self._requests}/{number}")
        if request["state"] == "locked":
            raise Obstacle("forge-unreachable", "GitLab has locked it for a moment, as it does while merging.")
        notes = self.http.pages(f"{self._requests}/{number}/notes?sort=asc&order_by=created_at&per_page=100")
        return PullRequest(
            **vars(_glance_of(request)),
            repo=self.repo.slug,
            number=number,
            title=request.get("title", ""),
            url=request.get("web_url", ""),
            fork=request["source_project_id"] != request["target_project_id"],
            mergeable=_mergeable(request),
            branch=request["source_branch"],
            base=request["target_branch"],
            comments=bounded(
                self._comment(
                    n["created_at"], n["body"], [n["author"]["username"]], n["author"]["id"] == self._me["id"]
                )
                for n in notes
                if not n["system"]
            ),
        )

    def _glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        path = f"{self._requests}?state=all&order_by=updated_at&sort=desc&per_page=100"
        return self.http.get_if_changed(path, lambda page: {r["iid"]: _glance_of(r) for r in listed(page)})

    def _account(self) -> str:
        return str(self._me["username"])


def _glance_of(request: Any) -> Glance:
    state, labels = _STATES[request["state"]], listed(request["labels"])
    return Glance(state, request["draft"], labels, request["sha"] or "", request.get("updated_at", ""))


def _mergeable(request: Any) -> Mergeable:
    # detailed_merge_status names one reason only, which can hide a conflict. has_conflicts lags a check.
    statuses = {request.get("merge_status"), request.get("detailed_merge_status")}
    if statuses & _STILL_CHECKING:
        return "unknown"
    return "conflicting" if "conflict" in statuses or request.get("has_conflicts") else "mergeable"
