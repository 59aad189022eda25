"""Writing to Azure DevOps."""

from urllib.parse import quote, urlencode

from worker.forges.answers import parse
from worker.forges.azure_answers import AttachedLabel, Listing, Numbered, RepositorySettings
from worker.forges.hosted import HttpForge, PullLabel
from worker.policy.pull import PullRequest, Thread


class AzureWrites(HttpForge):
    comment_limit = 150_000
    description_limit = 4000
    labels_ignore_case = True

    def add_comment(self, pull: PullRequest, text: str) -> None:
        # Every comment starts a thread, and an active one can block the merge.
        body = {"status": "closed", "comments": [{"content": text, "commentType": "text"}]}
        self.http.write("POST", _pull_path(pull, "threads"), body)

    def reply(self, pull: PullRequest, thread: Thread, text: str) -> None:
        parent = int(thread.comments[0].id.rpartition(".")[2])  # Our id of a comment is "THREAD.COMMENT".
        body = {"content": text, "commentType": "text", "parentCommentId": parent}
        self.http.write("POST", _pull_path(pull, f"threads/{thread.id}/comments"), body)

    def resolve(self, pull: PullRequest, thread: Thread) -> None:
        self.http.write("PATCH", _pull_path(pull, f"threads/{thread.id}"), {"status": "fixed"})

    def find_pull(self, branch: str) -> int | None:
        query: dict[str, object] = {
            "searchCriteria.status": "active",
            "searchCriteria.sourceRefName": f"refs/heads/{branch}",
        }
        pulls = self.http.get(api_path(self.repo.slug, "pullrequests", query), Listing[Numbered]).value
        return next((pull.pull_request_id for pull in pulls if not pull.fork_source), None)

    def default_branch(self) -> str:
        return self.http.get(api_path(self.repo.slug), RepositorySettings).default_branch.removeprefix("refs/heads/")

    def _open_pull(self, branch: str, base: str, title: str, description: str) -> int:
        refs = {"sourceRefName": f"refs/heads/{branch}", "targetRefName": f"refs/heads/{base}"}
        body = refs | {"title": title, "description": description}
        answer = self.http.write("POST", api_path(self.repo.slug, "pullrequests"), body)
        return parse(Numbered, answer, self.http.host).pull_request_id

    def _labels(self, pull: PullRequest) -> list[PullLabel]:
        labels = self.http.get(_pull_path(pull, "labels"), Listing[AttachedLabel]).value
        return [PullLabel(label.name, label.id) for label in labels if label.active]

    def _add_label(self, pull: PullRequest, name: str) -> None:
        self.http.write("POST", _pull_path(pull, "labels"), {"name": name})

    def _remove_label(self, pull: PullRequest, label: PullLabel) -> None:
        self.http.write("DELETE", _pull_path(pull, f"labels/{quote(label.key, safe='')}"))


def api_path(slug: str, part: str = "", query: dict[str, object] | None = None) -> str:
    """The path of a repository, or of a part of it."""
    project, _, name = map(quote, slug.partition("/"))
    parameters = urlencode({**(query or {}), "api-version": "7.1"}, quote_via=quote, safe="/$")
    return f"/{project}/_apis/git/repositories/{name}/{part}".removesuffix("/") + f"?{parameters}"


def _pull_path(pull: PullRequest, part: str) -> str:
    return api_path(pull.repo, f"pullRequests/{pull.number}/{part}")
