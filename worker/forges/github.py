"""GitHub and GitHub Enterprise: one GraphQL request for each 100 comments."""

from collections.abc import Collection, Iterator
from typing import Any

from enqueue.programs import output_of
from worker.forges.base import MOST_COMMENTS, bounded, listed, too_large
from worker.forges.http import HttpForge
from worker.forges.tokens import TokenSources
from worker.policy.obstacles import Obstacle
from worker.policy.pull import Comment, Glance, Mergeable, PullRequest, State

QUERY = """query($owner: String!, $name: String!, $n: Int!, $before: String) {
  repository(owner: $owner, name: $name) {
    nameWithOwner
    pullRequest(number: $n) {
      title url updatedAt state isDraft mergeable isCrossRepository headRefOid headRefName baseRefName
      labels(first: 100) { nodes { name } }
      comments(last: 100, before: $before) {
        totalCount
        pageInfo { hasPreviousPage startCursor }
        nodes { body createdAt authorAssociation viewerDidAuthor author { __typename login } }
      }
    }
  }
}"""
_STATES: dict[str, State] = {"OPEN": "open", "CLOSED": "closed", "MERGED": "merged"}
MERGEABLE: dict[str, Mergeable] = {"MERGEABLE": "mergeable", "CONFLICTING": "conflicting", "UNKNOWN": "unknown"}
_VARIABLES, _ENTERPRISE = ["GH_TOKEN", "GITHUB_TOKEN"], ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]


def _ask_gh(host: str) -> str:
    # gh would answer with a variable that was already ruled out for this host.
    return output_of("gh", "auth", "token", "--hostname", host, without=[*_VARIABLES, *_ENTERPRISE])


class GitHub(HttpForge):
    tokens = TokenSources(_VARIABLES, "gh", _ask_gh, _ENTERPRISE)

    def default_api(self) -> str:
        hosted = self.repo.host == "github.com" or self.repo.host.endswith(".ghe.com")
        return f"https://api.{self.repo.host}" if hosted else f"{self.repo.site}/api/v3"

    def _read(self, number: int) -> PullRequest:
        repository = self._page(number, None)
        pull = repository["pullRequest"]
        return PullRequest(
            repo=repository.get("nameWithOwner", self.repo.slug),
            number=number,
            title=pull.get("title", ""),
            url=pull.get("url", ""),
            updated_at=pull.get("updatedAt", ""),
            state=_STATES[pull["state"]],
            draft=pull["isDraft"],
            fork=pull["isCrossRepository"],
            mergeable=MERGEABLE[pull["mergeable"]],
            head=pull["headRefOid"],
            branch=pull["headRefName"],
            base=pull["baseRefName"],
            labels=[label["name"] for label in listed(pull["labels"]["nodes"])],
            comments=bounded(self._newest_first(number, pull["comments"]))[::-1],
        )

    def _newest_first(self, number: int, page: Any) -> Iterator[Comment]:
        if page.get("totalCount", 0) > MOST_COMMENTS:
            raise too_large()
        while True:
            for node in reversed(listed(page["nodes"])):
                author = node["author"]
                name = author and author["login"] + ("[bot]" if author.get("__typename") == "Bot" else "")
                member = node["authorAssociation"] in ("OWNER", "MEMBER", "COLLABORATOR")
                trusted = bool(author) and (member or node["viewerDidAuthor"] is True)
                yield self._comment(node["createdAt"], node["body"], [name], trusted)
            if not page["pageInfo"]["hasPreviousPage"]:
                return
            if not page["nodes"]:
                raise ValueError("an empty page has pages before it")
            page = self._page(number, page["pageInfo"]["startCursor"])["pullRequest"]["comments"]

    def _page(self, number: int, before: str | None) -> Any:
        owner, _, name = self.repo.slug.partition("/")
        url = self.http.api.removesuffix("/v3") + "/graphql"
        response, answer = self.http.query(url, QUERY, {"owner": owner, "name": name, "n": number, "before": before})
        for error in answer.get("errors") or []:  # They come with HTTP 200, at times beside partial data.
            kind, message = error.get("type", ""), error.get("message", "")
            if kind.startswith("RATE_LIMIT") or "rate limit" in message.lower():
                raise self.http.rate_limited(response)
            if kind == "NOT_FOUND" and len(error.get("path") or []) <= 2:
                raise self.http.not_found()
            if kind in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
                raise self.http.refused(f"refused the token: {message}")
            raise Obstacle("forge-unreachable", f"{self.http.host} reported an error: {message}")
        return answer["data"]["repository"]

    def _glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        # REST, since a "not modified" answer costs no quota, and GraphQL has none.
        path = f"/repos/{self.repo.slug}/pulls?state=all&sort=updated&direction=desc&per_page=100"
        return self.http.get_if_changed(path, glances)

    def _account(self) -> str:
        return str(self.http.get("/user")["login"])


def glance_of(pull: Any) -> Glance:
    """From a pull request of the REST API, which Gitea's copies."""
    state = "merged" if pull.get("merged_at") or pull.get("merged") else _STATES[pull["state"].upper()]
    labels = [label["name"] for label in listed(pull["labels"] or [])]
    return Glance(state, bool(pull.get("draft")), labels, pull["head"]["sha"], pull.get("updated_at", ""))


def glances(pulls: Any) -> dict[int, Glance]:
    return {pull["number"]: glance_of(pull) for pull in listed(pulls)}
