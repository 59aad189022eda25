"""Azure DevOps: the pull request, its labels, its threads, and the branch's real head."""

from base64 import b64encode
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

from enqueue.programs import output_of
from worker.forges.base import bounded, listed
from worker.forges.http import HttpForge
from worker.forges.tokens import Token, TokenSources
from worker.policy.pull import Comment, Glance, Mergeable, PullRequest, State

_STATES: dict[str, State] = {"active": "open", "abandoned": "closed", "completed": "merged"}
_MERGEABLE: dict[str, Mergeable] = {"conflicts": "conflicting", "queued": "unknown", "notSet": "unknown"}
_DEVOPS_RESOURCE = "499b84ac-1321-427f-aa17-267ca6975798"
_PAGE = 500


def _ask_az(host: str) -> str:
    if host != "dev.azure.com":  # An Entra token is for Microsoft's service, not for a server of one's own.
        return ""
    return output_of(*f"az account get-access-token --resource {_DEVOPS_RESOURCE} --query accessToken -o tsv".split())


class Azure(HttpForge):
    tokens = TokenSources(["AZURE_DEVOPS_EXT_PAT", "SYSTEM_ACCESSTOKEN"], "az", _ask_az)
    headers: ClassVar = {"X-TFS-FedAuthRedirect": "Suppress"}  # Or a bad token gets a sign-in page.

    def default_api(self) -> str:
        return self.repo.site

    def authorization(self, token: Token) -> str:
        if token.source in ("SYSTEM_ACCESSTOKEN", "az's login"):
            return super().authorization(token)
        return "Basic " + b64encode(f":{token.value}".encode()).decode()

    @cached_property
    def _me(self) -> Any:
        return self.http.get("/_apis/connectionData")["authenticatedUser"]

    def _get(self, path: str, query: dict[str, object] | None = None) -> Any:
        project, _, name = map(quote, self.repo.slug.partition("/"))
        parameters = urlencode({**(query or {}), "api-version": "7.1"}, quote_via=quote, safe="/$")
        return self.http.get(f"/{project}/_apis/git/repositories/{name}/{path}?{parameters}")

    def _read(self, number: int) -> PullRequest:
        pull = self._get(f"pullrequests/{number}")
        project, _, name = self.repo.slug.partition("/")
        owner = pull["repository"]
        if f"{owner.get('project', {}).get('name', project)}/{owner['name']}".lower() != self.repo.slug.lower():
            raise self.http.not_found()  # Ids run across the organisation, and any repository's URL serves them all.
        glance = _glance_of(pull | {"labels": self._get(f"pullRequests/{number}/labels")["value"]})
        comments = bounded(self._comments(number))
        fork, mergeable = bool(pull.get("forkSource")), _MERGEABLE.get(pull.get("mergeStatus", "notSet"), "mergeable")
        if glance.state == "open" and not fork:
            # The PR knows only the head of its last trial merge, which lags a push.
            refs = listed(self._get("refs", {"filter": pull["sourceRefName"].removeprefix("refs/")})["value"])
            head = next((ref["objectId"] for ref in refs if ref["name"] == pull["sourceRefName"]), glance.head)
            if head != glance.head:
                glance, mergeable = replace(glance, head=head), "unknown"
        return PullRequest(
            **vars(glance),
            repo=self.repo.slug,
            number=number,
            title=pull.get("title", ""),
            url=f"{self.repo.site}/{quote(project)}/_git/{quote(name)}/pullrequest/{number}",
            fork=fork,
            mergeable=mergeable,
            branch=pull["sourceRefName"].removeprefix("refs/heads/"),
            base=pull["targetRefName"].removeprefix("refs/heads/"),
            comments=comments,
        )

    def _comments(self, number: int) -> Iterator[Comment]:
        for thread in listed(self._get(f"pullRequests/{number}/threads")["value"]):
            for c in [] if thread.get("isDeleted") else listed(thread["comments"]):
                if not c.get("isDeleted") and c.get("commentType") not in ("system", "codeChange"):
                    names = [c["author"].get("uniqueName"), c["author"]["id"]]  # Anyone can pick a display name.
                    yield self._comment(c["publishedDate"], c.get("content", ""), names, names[1] == self._me["id"])

    def _glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        # The list has no update times, and no order by them. So take every active PR; the rest have closed.
        seen = dict.fromkeys(numbers, Glance("closed", False, [], "", ""))
        for skip in count(0, _PAGE):
            page = listed(
                self._get("pullrequests", {"searchCriteria.status": "active", "$top": _PAGE, "$skip": skip})["value"]
            )
            seen |= {pull["pullRequestId"]: _glance_of(pull) for pull in page}
            if len(page) < _PAGE or skip >= 10 * _PAGE:
                break
        return seen

    def _account(self) -> str:
        return str(self._me.get("providerDisplayName") or self._me["id"])


def _glance_of(pull: Any) -> Glance:
    labels = [label["name"] for label in listed(pull.get("labels", [])) if label.get("active", True)]
    head = pull.get("lastMergeSourceCommit", {}).get("commitId", "")
    return Glance(_STATES[pull["status"]], pull.get("isDraft", False), labels, head, "")
