"""Gitea's statuses and Actions. Each job has a run of its own, whose id is not the number in its page's address."""

from urllib.parse import unquote

from tests.support.builders import BASE_HEAD
from tests.support.dialects.common import Refusal, checks_on, log_reply, page_of, pulls_of
from tests.support.server import Reply

_STATES = {"passed": "success", "failed": "failure", "cancelled": "failure", "optional": "warning"}


def answer(request, pulls, repo, path):
    if "read-checks" in pulls.token_lacks:
        raise lacks_scope(pulls, "read:repository")
    match path.split("/"):
        case "commits", ref, "status":
            bases = {"main", *(pull.base for pull in pulls_of(pulls, repo))}
            commit = ref if len(ref) == 40 else dict.fromkeys(bases, BASE_HEAD)[unquote(ref)]
            latest = list({check.name: check for check in checks_on(pulls, repo, commit)}.values())
            statuses = [_status(repo, check) for check in page_of(request, latest[::-1], 50)]
            body = {"sha": commit, "total_count": len(statuses), "statuses": statuses or None}
            return Reply(body, headers={"X-Total-Count": len(latest)})
        case "actions", "runs":
            if "read-logs" in pulls.token_lacks:
                raise Refusal(403, message="user should be the owner of the repo")
            checks = [check for check in checks_on(pulls, repo, request.query.get("head_sha")) if not check.is_external]
            runs = [{"id": check.id, "html_url": f"https://gitea.com{_run_page(repo, check)}"} for check in checks]
            return {"total_count": len(runs), "workflow_runs": page_of(request, runs, 50)}
        case "actions", "runs", run_id, "jobs":
            check = pulls.check_by_id(int(run_id))
            job = {"id": check.id, "html_url": f"https://gitea.com{_run_page(repo, check)}/jobs/0"}
            return {"total_count": 1, "jobs": [job]}
        case "actions", "jobs", job_id, "logs" if pulls.check_by_id(int(job_id)).log:
            return log_reply(request, pulls.check_by_id(int(job_id)))
    raise KeyError


def lacks_scope(pulls, required):
    level = "read" if "post" in pulls.token_lacks else "write"
    kinds = ["issue", "user"] if "read-checks" in pulls.token_lacks else ["issue", "repository", "user"]
    scopes = ",".join(f"{level}:{kind}" for kind in kinds)
    message = f"token does not have at least one of required scope(s), required=[{required}], token scope={scopes}"
    return Refusal(403, message=message)


def _run_page(repo, check):
    return f"/{repo}/actions/runs/{check.id - 900}"


def _status(repo, check):
    # Every change is a new status, with a new id.
    fields = {"id": 2 * check.id + (check.state != "pending"), "updated_at": check.at}
    fields["status"] = _STATES.get(check.state, "pending")
    fields["description"] = "Has been cancelled" if check.state == "cancelled" else ""
    if check.is_external:
        return fields | {"context": check.name, "target_url": f"https://ci.example/{check.id}"}
    event = "push" if check.head == BASE_HEAD else "pull_request"
    return fields | {"context": f"{check.name} ({event})", "target_url": f"{_run_page(repo, check)}/jobs/0"}
