"""Azure DevOps's policies, builds and statuses. A check is a build policy, or a status if it is external."""

import zlib

from tests.support.builders import BASE_HEAD
from tests.support.dialects.common import log_reply
from tests.support.server import Reply

NO_SCOPE = Reply(b"", 401)
BUILD, STATUS = "0609b952-1397-4640-95ec-e00a01b2c241", "cbdc66da-9728-4af8-aada-9a5a32e4a226"
REVIEWERS, COMMENTS = "fd2167ab-b0be-447a-8ec8-39368250530e", "c6a1889d-b943-4856-b76f-9e46bb6b0df2"
RESULTS = {"passed": "succeeded", "failed": "failed", "optional": "failed", "cancelled": "canceled"}
STATES = RESULTS | {"pending": "pending", "cancelled": "notApplicable"}  # A status cannot be cancelled.
FAILED_TASK_LOG = 7


def listing(items):
    return {"count": len(items), "value": items}


def tips(pulls):
    """Each branch of these pull requests, with its commit."""
    bases = {pull.base for pull in pulls} - {pull.branch for pull in pulls}
    return [*((pull.branch, pull.head) for pull in pulls), *((base, BASE_HEAD) for base in sorted(bases))]


def policy_json(kind, key, status, is_blocking=True, **settings):
    policy = {"id": zlib.crc32(key.encode()), "type": {"id": kind}, "isEnabled": True, "isBlocking": is_blocking}
    return {"evaluationId": key, "status": status, "configuration": policy | {"settings": settings}}


def status_json(check, **fields):
    genre, _, name = check.name.rpartition("/")
    context = {"name": name} | ({"genre": genre} if genre else {})
    return {"id": check.id, "context": context, "state": STATES[check.state], "creationDate": check.at} | fields


def build_json(check, **fields):
    ending = {"result": RESULTS[check.state], "finishTime": check.at} if check.state in RESULTS else {}
    return {"id": check.id, "definition": {"name": check.name}, "validationResults": []} | ending | fields


def evaluation_id(pull, check):
    return f"evaluation-{pull.number}-{zlib.crc32(check.name.encode())}"


def evaluation_json(pull, check):
    status = {"pending": "running", "passed": "approved"}.get(check.state, "rejected")
    facts = evaluation_id(pull, check), status, check.state != "optional"
    if check.is_external:
        genre, _, name = check.name.rpartition("/")
        return policy_json(STATUS, *facts, statusGenre=genre, statusName=name)
    context = {"buildId": check.id, "buildDefinitionName": check.name, "lastMergeSourceCommitId": check.head}
    ending = {} if check.state == "pending" else {"completedDate": check.at}
    return policy_json(BUILD, *facts, displayName="Validation", buildDefinitionId=1) | {"context": context} | ending


class AzureCi:
    def __init__(self, pulls):
        self.pulls = pulls

    def answer(self, request, parts):
        is_preview = parts == ["policy", "evaluations"]
        assert request.query["api-version"] == ("7.1-preview.1" if is_preview else "7.1")
        if {"policy": "read-checks", "build": "read-logs"}[parts[0]] in self.pulls.token_lacks:
            return NO_SCOPE
        match parts:
            case ["policy", "configurations"]:
                return listing([])
            case ["policy", "evaluations"]:
                number = request.query["artifactId"].removeprefix("vstfs:///CodeReview/CodeReviewId/project-guid/")
                pull = {pull.number: pull for pull in self.pulls.values()}[int(number)]
                skip, top = int(request.query["$skip"]), int(request.query["$top"])
                return listing(self._evaluations(pull)[skip : skip + top])
            case ["build", "builds"]:
                return listing(self._builds(request.query))
            case ["build", "builds", key, *part]:
                return self._of_build(request, self.pulls.check_by_id(int(key)), part)
        raise KeyError

    def statuses(self, pull):
        """Every one that was ever posted."""
        heads = self._heads(pull)
        outside = [check for check in pull.checks if check.is_external]
        return listing([status_json(check, iterationId=heads.index(check.head) + 1) for check in outside[::-1]])

    def iterations(self, pull):
        pushes = [{"id": n, "sourceRefCommit": {"commitId": head}} for n, head in enumerate(self._heads(pull), 1)]
        return listing([push | {"createdDate": pull.created_at} for push in pushes])

    def commit_statuses(self, own, commit):
        checks = [check for pull in own if dict(tips(own))[pull.base] == commit for check in pull.base_checks]
        return listing([status_json(check) for check in checks if check.is_external])

    def requeue(self, request, key):
        assert (request.method, request.query["api-version"]) == ("PATCH", "7.1-preview.1")
        if "rerun" in self.pulls.token_lacks:
            return NO_SCOPE
        known = {evaluation_id(pull, check): (pull, check) for pull in self.pulls.values() for check in pull.checks}
        pull, check = known[key]
        return evaluation_json(pull, pull.check(check.name, "pending").checks[-1])

    def _heads(self, pull):
        head = pull.head
        return [*dict.fromkeys(check.head for check in pull.checks if check.head != head), head]

    def _evaluations(self, pull):
        """A policy shows an older head's result until the new head has one. Only an optional status has a policy."""
        head = pull.head
        latest = {check.name: check for check in sorted(pull.checks, key=lambda check: check.head == head)}
        with_policy = [check for check in latest.values() if not check.is_external or check.state == "optional"]
        others = [policy_json(REVIEWERS, "reviewers", "queued"), policy_json(COMMENTS, "comments", "rejected")]
        return [*others, *(evaluation_json(pull, check) for check in with_policy)]

    def _builds(self, query):
        if "buildIds" in query:
            return [build_json(self.pulls.check_by_id(int(key))) for key in query["buildIds"].split(",")]
        if "branchName" not in query:
            return []
        assert (query["queryOrder"], query["maxBuildsPerDefinition"]) == ("queueTimeDescending", "1")
        own = [pull for pull in self.pulls.values() if f"guid-{self.pulls.id_of(pull.repo)}" == query["repositoryId"]]
        base = query["branchName"].removeprefix("refs/heads/")
        checks = [check for pull in own if pull.base == base for check in pull.base_checks if not check.is_external]
        latest = {check.name: check for check in checks}
        return [build_json(check, sourceVersion=dict(tips(own))[base]) for check in latest.values()]

    def _of_build(self, request, check, part):
        match part:
            case []:
                return build_json(check)
            case ["timeline"]:
                result = RESULTS.get(check.state)
                checkout = {"type": "Task", "result": "succeeded", "log": {"id": 3}, "issues": None}
                task = {"type": "Task", "result": result, "log": {"id": FAILED_TASK_LOG}}
                job = {"type": "Job", "result": result, "log": {"id": 9}}
                return {"records": [job, task, checkout, {"type": "Stage", "result": result, "log": None}]}
            case ["logs", key] if int(key) == FAILED_TASK_LOG:
                if "json" in request.headers.get("accept", ""):
                    return listing(check.log.decode(errors="replace").splitlines())
                return log_reply(request, check)
        raise KeyError
