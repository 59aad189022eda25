"""Writing to Gitea."""

from urllib.parse import quote

from worker.forges.answers import parse
from worker.forges.gitea_answers import Label, ListedPull, Numbered, RepositorySettings
from worker.forges.hosted import HttpForge, PullLabel
from worker.policy.pull import PullRequest, Thread

_NEW_LABEL_COLOUR = "#ededed"


class GiteaWrites(HttpForge):
    comment_limit = description_limit = 2_000_000

    def add_comment(self, pull: PullRequest, text: str) -> None:
        self.http.write("POST", f"{_issue_path(pull)}/comments", {"body": text})

    def reply(self, pull: PullRequest, thread: Thread, text: str) -> None:
        """The API has no way to."""

    def resolve(self, pull: PullRequest, thread: Thread) -> None:
        """The API has no way to."""

    def find_pull(self, branch: str) -> int | None:
        for pull in self.http.pages(f"{repo_path(self.repo.slug)}/pulls?state=open&limit=50", list[ListedPull]):
            if pull.head.ref == branch and pull.head.repo_id == pull.base.repo_id:
                return pull.number
        return None

    def default_branch(self) -> str:
        return self.http.get(repo_path(self.repo.slug), RepositorySettings).default_branch

    def _open_pull(self, branch: str, base: str, title: str, description: str) -> int:
        body = {"head": branch, "base": base, "title": title, "body": description}
        answer = self.http.write("POST", f"{repo_path(self.repo.slug)}/pulls", body)
        return parse(Numbered, answer, self.http.host).number

    def _labels(self, pull: PullRequest) -> list[PullLabel]:
        labels = self.http.get(f"{_issue_path(pull)}/labels", list[Label])
        return [PullLabel(label.name, str(label.id)) for label in labels]

    def _add_label(self, pull: PullRequest, name: str) -> None:
        # A name finds the organisation's labels too, which the token may not list. An unknown one is dropped silently.
        path = f"{_issue_path(pull)}/labels"
        labels = parse(list[Label], self.http.write("POST", path, {"labels": [name]}), self.http.host)
        if all(label.name != name for label in labels):
            answer = self.http.write(
                "POST", f"{repo_path(pull.repo)}/labels", {"name": name, "color": _NEW_LABEL_COLOUR}
            )
            self.http.write("POST", path, {"labels": [parse(Label, answer, self.http.host).id]})

    def _remove_label(self, pull: PullRequest, label: PullLabel) -> None:
        self.http.write("DELETE", f"{_issue_path(pull)}/labels/{label.key}")


def repo_path(slug: str) -> str:
    return f"/repos/{quote(slug)}"


def _issue_path(pull: PullRequest) -> str:
    return f"{repo_path(pull.repo)}/issues/{pull.number}"
