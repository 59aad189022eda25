"""GitLab's pipelines. A check named "BRIDGE / JOB" runs in a child pipeline."""

import zlib
from typing import NamedTuple
from urllib.parse import unquote

from tests.support.builders import BASE_HEAD
from tests.support.dialects.common import linked_page, log_reply, pulls_of
from tests.support.server import Reply

FORBIDDEN = Reply({"message": "403 Forbidden"}, 403)
NO_SCOPE = Reply({"error": "insufficient_scope", "scope": "api"}, 403)
STATUSES = {
    "pending": "running",
    "passed": "success",
    "failed": "failed",
    "optional": "failed",
    "cancelled": "canceled",
}


class Pipeline(NamedTuple):
    project: int
    ref: str
    sha: str
    checks: list  # With those of its children.
    prefix: str = ""  # Of the names in a child pipeline.

    @property
    def id(self):
        return zlib.crc32(f"{self.project} {self.ref} {self.sha} {self.prefix}".encode())

    @property
    def latest(self):
        """By name, without the prefix."""
        return {check.name.removeprefix(self.prefix): check for check in self.checks}

    def children(self):
        names = {name.partition(" / ")[0] for name, check in self.latest.items() if is_in_a_child(name, check)}
        prefixes = {name: f"{self.prefix}{name} / " for name in sorted(names)}
        return {name: self._child(prefix) for name, prefix in prefixes.items()}

    def _child(self, prefix):
        checks = [check for check in self.checks if check.name.startswith(prefix) and not check.is_external]
        return self._replace(prefix=prefix, checks=checks)

    def family(self):
        return [self, *(each for child in self.children().values() for each in child.family())]

    def json(self):
        states = {check.state for check in self.latest.values()}
        worst = next((state for state in ("pending", "failed", "cancelled") if state in states), "passed")
        source = "external" if all(check.is_external for check in self.checks) else "push"
        facts = {"id": self.id, "project_id": self.project, "sha": self.sha, "ref": self.ref, "source": source}
        return facts | {"status": STATUSES[worst], "web_url": f"https://gitlab.com/-/pipelines/{self.id}"}

    def jobs(self):
        own = [(name, check) for name, check in self.latest.items() if not is_in_a_child(name, check)]
        return [job_json(name, check) for name, check in own if not check.is_external]

    def bridges(self):
        return [
            {"id": child.id, "name": name, "status": child.json()["status"], "downstream_pipeline": child.json()}
            for name, child in self.children().items()
        ]

    def statuses(self):
        """Jobs, bridges and outside statuses, with nothing to tell them apart."""
        outside = [job_json(name, check) for name, check in self.latest.items() if check.is_external]
        keys = ("id", "name", "status", "allow_failure", "finished_at")
        entries = [*self.jobs(), *self.bridges(), *outside]
        return [{key: entry[key] for key in keys if key in entry} | {"pipeline_id": self.id} for entry in entries]


def is_in_a_child(name, check):
    return " / " in name and not check.is_external


def job_json(name, check):
    return {
        "id": check.id,
        "name": name,
        "status": STATUSES[check.state],
        "allow_failure": check.state == "optional",
        "finished_at": None if check.state == "pending" else check.at,
        "failure_reason": "script_failure" if STATUSES[check.state] == "failed" else None,
        "web_url": f"https://gitlab.com/-/jobs/{check.id}",
    }


class GitLabCi:
    def __init__(self, pulls):
        self.pulls = pulls

    def of_request(self, pull):
        if "read-checks" in self.pulls.token_lacks:
            return {}
        pipeline = self._head_pipeline(pull)
        return {"head_pipeline": pipeline.json() if pipeline else None}

    def answer(self, request, project, parts):
        lacks, size = self.pulls.token_lacks, min(int(request.query.get("per_page", 20)), 100)
        if "read-checks" in lacks:
            return FORBIDDEN
        match parts:
            case ["pipelines"]:
                return FORBIDDEN if "read-logs" in lacks else []
            case ["pipelines", key, "jobs" | "bridges" as part]:
                return linked_page(request, getattr(self._pipeline(key), part)()[::-1], size)
            case ["repository", "commits", sha, "statuses"]:
                pipeline = self._pipeline(request.query["pipeline_id"])
                return linked_page(request, pipeline.statuses() if pipeline.sha == sha else [], size)
            case ["repository", "commits", branch]:
                pipeline = self._base_pipeline(self.pulls.current_name(project), unquote(branch))
                return {"id": BASE_HEAD, "parent_ids": [], "last_pipeline": pipeline.json() if pipeline else None}
            case ["jobs", key, "trace"]:
                return FORBIDDEN if "read-logs" in lacks else log_reply(request, self._job(int(key)))
        raise KeyError

    def retry(self, job_id):
        if "rerun" in self.pulls.token_lacks:
            return NO_SCOPE
        job = self._job(job_id)
        pull = next(pull for pull in self.pulls.values() if job in pull.checks)
        attempts = [check for check in pull.checks if (check.name, check.head) == (job.name, job.head)]
        if job is not attempts[-1] or job.state == "pending":
            return Reply({"message": "403 Forbidden - Job is not retryable"}, 403)
        return Reply(job_json(job.name, pull.check(job.name, "pending", job.head).checks[-1]), 201)

    def _job(self, job_id):
        check = self.pulls.check_by_id(job_id)
        if check.is_external:
            raise KeyError
        return check

    def _head_pipeline(self, pull):
        """That of an older head, until the new head has one."""
        if not pull.checks:
            return None
        head = pull.head
        sha = head if any(check.head == head for check in pull.checks) else pull.checks[-1].head
        checks = [check for check in pull.checks if check.head == sha]
        return Pipeline(self.pulls.id_of(pull.repo), f"refs/merge-requests/{pull.number}/head", sha, checks)

    def _base_pipeline(self, repo, branch):
        checks = [check for pull in pulls_of(self.pulls, repo) if pull.base == branch for check in pull.base_checks]
        return Pipeline(self.pulls.id_of(repo), branch, BASE_HEAD, checks) if checks else None

    def _pipeline(self, key):
        pulls = list(self.pulls.values())
        bases = [self._base_pipeline(*each) for each in {(pull.repo, pull.base) for pull in pulls}]
        roots = filter(None, [*map(self._head_pipeline, pulls), *bases])
        return {pipeline.id: pipeline for root in roots for pipeline in root.family()}[int(key)]
