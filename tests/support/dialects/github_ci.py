"""GitHub's statuses, check runs and Actions.

A check named "ci / test" is the job `test` of ci.yml. One named "lint" is the job `lint` of lint.yml.
`token_lacks` may also hold "read-check-runs", as every fine-grained token does in a private repository.
"""

import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from tests.support.builders import BASE_HEAD, CheckData
from tests.support.dialects.common import Refusal, checks_in, checks_on, conditional, page_of, pulls_of
from tests.support.server import Reply

_CONCLUSIONS = {"passed": "success", "failed": "failure", "optional": "failure", "cancelled": "cancelled"}
_STATUS_STATES = {"passed": "success", "failed": "failure", "pending": "pending"}


@dataclass
class Run:
    """One workflow on one commit."""

    workflow: str
    head: str
    checks: list  # Every attempt.

    @property
    def id(self):
        return zlib.crc32(f"{self.workflow}@{self.head}".encode())

    @cached_property
    def latest(self):
        return list({check.name: check for check in self.checks}.values())

    @property
    def state(self):
        states = {check.state for check in self.latest}
        return next((state for state in ("pending", "failed", "cancelled") if state in states), "passed")

    @cached_property
    def attempt(self):
        return max(Counter(check.name for check in self.checks).values())

    def attempt_of(self, check):
        return 1 + sum(each.name == check.name and each.id < check.id for each in self.checks)

    def as_json(self):
        event = "push" if self.head == BASE_HEAD else "pull_request"
        fields = {"id": self.id, "check_suite_id": self.id + 1, "run_attempt": self.attempt, "event": event}
        names = {"name": f"Build of {self.head[:7]}", "path": f".github/workflows/{self.workflow}.yml"}
        return fields | names | _progress(self.state) | {"updated_at": self.checks[-1].at}

    def job(self, check):
        attempt = self.attempt if check in self.latest else self.attempt_of(check)
        return _check_run(check) | {"name": check.name.split(" / ", 1)[-1], "run_attempt": attempt}


def answer(request, pulls, repo, path):
    match path.split("/"):
        case "commits", *ref, "status":
            refuse_without(pulls, "read-checks")
            commit = _commit(pulls, repo, "/".join(ref))
            latest = {check.name: check for check in checks_on(pulls, repo, commit) if check.is_external}
            statuses = [_status(check) for check in latest.values() if check.state in _STATUS_STATES]
            return _listing(request, "statuses", statuses, sha=commit)
        case "commits", *ref, "check-runs":
            refuse_without(pulls, "read-checks", "read-check-runs")
            return _listing(request, "check_runs", _check_runs(pulls, repo, _commit(pulls, repo, "/".join(ref))))
    refuse_without(pulls, "read-checks", "read-logs")
    runs = _runs(pulls, repo, request.query.get("head_sha"))
    match path.split("/")[1:]:
        case ["runs"]:
            return _listing(request, "workflow_runs", [run.as_json() for run in runs.values()])
        case "runs", run_id:
            return runs[int(run_id)].as_json()
        case "runs", run_id, "jobs":
            run = runs[int(run_id)]
            return _listing(request, "jobs", list(map(run.job, run.latest)))
        case "jobs", job_id:
            return {check.id: run.job(check) for run in runs.values() for check in run.checks}[int(job_id)]
        case "jobs", job_id, "logs":
            if not pulls.check_by_id(int(job_id)).log:
                raise Refusal(410, message="Server Error")
            return Reply(b"", 302, {"Location": f"{pulls.log_host.url}/{job_id}"})
    raise KeyError


def rerun(pulls, repo, run_id):
    refuse_without(pulls, "rerun")
    run = _runs(pulls, repo)[run_id]
    if run.state == "pending":
        raise Refusal(403, message="This workflow is already running")
    pull = next(pull for pull in pulls_of(pulls, repo) if run.checks[0] in pull.checks)
    failed = [check for check in run.latest if check.state != "passed"]
    pull.checks = [*pull.checks, *(CheckData(check.name, "pending", run.head) for check in failed)]
    return Reply({}, 201)


def refuse_without(pulls, *permissions):
    if pulls.token_lacks & set(permissions):
        raise Refusal(403, message="Resource not accessible by personal access token")


def _commit(pulls, repo, ref):
    if not ref.startswith("heads/"):
        return ref
    bases = {"main", *(pull.base for pull in pulls_of(pulls, repo))}
    return dict.fromkeys(bases, BASE_HEAD)[ref.removeprefix("heads/")]


def _runs(pulls, repo, only_on=None):
    runs = {}
    for commit in [only_on] if only_on else {check.head for check in checks_in(pulls, repo)}:
        for check in checks_on(pulls, repo, commit):
            if not check.is_external:
                run = Run(check.name.split(" / ")[0], commit, [])
                runs.setdefault(run.id, run).checks.append(check)
    return runs


def _check_runs(pulls, repo, commit):
    """Newest first, with the earlier attempts. Another app posts one where a status has no such state."""
    runs = _runs(pulls, repo, commit).values()
    jobs = [run.job(check) | {"check_suite": {"id": run.id + 1}} for run in runs for check in run.checks]
    external = {check.name: check for check in checks_on(pulls, repo, commit) if check.is_external}
    for check in external.values():
        if check.state not in _STATUS_STATES:
            conclusion = "neutral" if check.state == "optional" else check.state
            jobs.append(_check_run(check) | {"check_suite": {"id": 1}, "conclusion": conclusion})
    return sorted(jobs, key=lambda job: -job["id"])


def _check_run(check):
    fields = {"id": check.id, "name": check.name, "html_url": f"https://github.com/runs/{check.id}"}
    return fields | _progress(check.state) | {"completed_at": None if check.state == "pending" else check.at}


def _progress(state):
    return {"status": "in_progress" if state == "pending" else "completed", "conclusion": _CONCLUSIONS.get(state)}


def _status(check):
    fields = {"id": check.id, "context": check.name, "state": _STATUS_STATES[check.state], "updated_at": check.at}
    return fields | {"description": None, "target_url": f"https://ci.example/{check.id}"}


def _listing(request, key, items, **fields):
    size = min(int(request.query.get("per_page", 30)), 100)
    return conditional(request, {"total_count": len(items), key: page_of(request, items, size), **fields})
