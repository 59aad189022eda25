"""Writing to GitHub: by REST, except for review threads, which only GraphQL knows."""

from ipaddress import ip_address
from urllib.parse import quote, urlencode, urlsplit

from worker.forges.answers import Named, parse
from worker.forges.github_answers import ListedPull, Numbered, RestRepository
from worker.forges.github_graphql import mutate
from worker.forges.hosted import HttpForge, PullLabel
from worker.policy.pull import PullRequest, Thread

REPLY = """mutation($thread: ID!, $body: String!) {
  addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $thread, body: $body}) { clientMutationId }
}"""
RESOLVE = """mutation($thread: ID!) {
  resolveReviewThread(input: {threadId: $thread}) { clientMutationId }
}"""


class GitHubWrites(HttpForge):
    comment_limit = description_limit = 65_536
    labels_ignore_case = True

    def write_gap(self, api: str) -> float:
        return 0 if _is_loopback(urlsplit(api).hostname or "") else 1  # GitHub asks for this, against bursts.

    def add_comment(self, pull: PullRequest, text: str) -> None:
        self.http.write("POST", f"{_issue_path(pull)}/comments", {"body": text})

    def reply(self, pull: PullRequest, thread: Thread, text: str) -> None:
        mutate(self.http, REPLY, {"thread": thread.id, "body": text})

    def resolve(self, pull: PullRequest, thread: Thread) -> None:
        mutate(self.http, RESOLVE, {"thread": thread.id})

    def find_pull(self, branch: str) -> int | None:
        slug = self._repository().full_name  # The filter needs the owner's current name.
        query = urlencode({"state": "open", "head": f"{slug.partition('/')[0]}:{branch}", "per_page": 100})
        pulls = self.http.get(f"/repos/{slug}/pulls?{query}", list[ListedPull])
        return next((pull.number for pull in pulls if pull.head.repo == pull.base.repo), None)

    def default_branch(self) -> str:
        return self._repository().default_branch

    def _repository(self) -> RestRepository:
        return self.http.get(f"/repos/{self.repo.slug}", RestRepository)

    def _open_pull(self, branch: str, base: str, title: str, description: str) -> int:
        body = {"head": branch, "base": base, "title": title, "body": description}
        return parse(Numbered, self.http.write("POST", f"/repos/{self.repo.slug}/pulls", body), self.http.host).number

    def _labels(self, pull: PullRequest) -> list[PullLabel]:
        labels = self.http.pages(f"{_issue_path(pull)}/labels?per_page=100", list[Named])
        return [PullLabel(label.name, label.name) for label in labels]

    def _add_label(self, pull: PullRequest, name: str) -> None:
        self.http.write("POST", f"{_issue_path(pull)}/labels", {"labels": [name]})

    def _remove_label(self, pull: PullRequest, label: PullLabel) -> None:
        self.http.write("DELETE", f"{_issue_path(pull)}/labels/{quote(label.key, safe='')}")


def _issue_path(pull: PullRequest) -> str:
    return f"/repos/{pull.repo}/issues/{pull.number}"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
