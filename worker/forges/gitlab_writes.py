"""Writing to GitLab. Text is sent as given, and GitLab runs a line such as `/merge` in it as a quick action."""

from urllib.parse import quote, urlencode

from worker.forges.answers import parse
from worker.forges.gitlab_answers import MergeRequest, Numbered, Project
from worker.forges.hosted import HttpForge, PullLabel
from worker.policy.pull import PullRequest, Thread


class GitLabWrites(HttpForge):
    comment_limit = description_limit = 1_000_000

    def add_comment(self, pull: PullRequest, text: str) -> None:
        self.http.write("POST", f"{pull_path(pull)}/notes", {"body": text})

    def reply(self, pull: PullRequest, thread: Thread, text: str) -> None:
        self.http.write("POST", f"{_thread_path(pull, thread)}/notes", {"body": text})

    def resolve(self, pull: PullRequest, thread: Thread) -> None:
        self.http.write("PUT", _thread_path(pull, thread), {"resolved": True})

    def find_pull(self, branch: str) -> int | None:
        query = urlencode({"state": "opened", "source_branch": branch, "per_page": 100})
        requests = self.http.pages(f"{merge_requests_path(self.repo.slug)}?{query}", list[MergeRequest])
        return next((each.iid for each in requests if each.source_project_id == each.target_project_id), None)

    def default_branch(self) -> str:
        return self._project().default_branch

    def _project(self) -> Project:
        return self.http.get(project_path(self.repo.slug), Project)

    def _open_pull(self, branch: str, base: str, title: str, description: str) -> int:
        path = f"/projects/{self._project().id}/merge_requests"  # A project's old name serves only for reading.
        body = {"source_branch": branch, "target_branch": base, "title": title, "description": description}
        return parse(Numbered, self.http.write("POST", path, body), self.http.host).iid

    def _labels(self, pull: PullRequest) -> list[PullLabel]:
        return [PullLabel(name, name) for name in self.http.get(pull_path(pull), MergeRequest).labels]

    def _add_label(self, pull: PullRequest, name: str) -> None:
        self.http.write("PUT", pull_path(pull), {"add_labels": name})

    def _remove_label(self, pull: PullRequest, label: PullLabel) -> None:
        self.http.write("PUT", pull_path(pull), {"remove_labels": label.key})


def project_path(slug: str) -> str:
    return f"/projects/{quote(slug, safe='')}"


def merge_requests_path(slug: str) -> str:
    return f"{project_path(slug)}/merge_requests"


def pull_path(pull: PullRequest) -> str:
    return f"{merge_requests_path(pull.repo)}/{pull.number}"


def _thread_path(pull: PullRequest, thread: Thread) -> str:
    return f"{pull_path(pull)}/discussions/{quote(thread.id, safe='')}"
