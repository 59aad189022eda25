"""The jobs of Actions and their logs, on a real Gitea."""

import base64

import pytest
import requests

from tests.support.reading import forge_of
from tests.support.world import wait_for
from worker.forges.errors import TokenRefused

pytestmark = [pytest.mark.xdist_group("gitea"), pytest.mark.long]
WORKFLOW = """name: CI
on: [push, pull_request]
jobs:
  test: {runs-on: any, steps: [{run: make test}]}
  lint: {runs-on: any, steps: [{run: make lint}]}
"""


class Runner:
    """Takes jobs by the runners' protocol, and reports on them without running them."""

    def __init__(self, project):
        self._url, self._session = f"{project.gitea.url}/api/actions/runner.v1.RunnerService", requests.Session()
        self._session.trust_env = False
        token = project.ask("POST", "/actions/runners/registration-token")["token"]
        runner = self._call("Register", name="runner", token=token, labels=["any"])["runner"]
        self._session.headers.update({"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]})

    def finish_a_job(self, **results):
        task = wait_for(lambda: self._call("FetchTask").get("task"))
        job = task["context"]["job"]
        row = {"time": "2026-01-01T00:00:00Z", "content": f"Output of {job} on {task['context']['sha']}"}
        self._call("UpdateLog", taskId=task["id"], rows=[row], noMore=True)
        self._call("UpdateTask", state={"id": task["id"], "result": f"RESULT_{results[job]}"})

    def _call(self, method, **body):
        answer = self._session.post(f"{self._url}/{method}", json=body, timeout=60)
        assert answer.ok, answer.text
        return answer.json()


def states(checks):
    return {check.name: check.state for check in checks}


def test_jobs_of_actions_have_the_bases_names_and_a_log(world, project, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", world.env["GITEA_TOKEN"])
    forge = forge_of(world)
    project.ask("POST", "/contents/.gitea/workflows/ci.yml", content=base64.b64encode(WORKFLOW.encode()).decode())
    head = project.ask("POST", "/contents/new.txt", content="", new_branch="with/ci")["commit"]["sha"]
    project.open_pr(head="with/ci")
    runner, expected = Runner(project), {"CI / test": "failed", "CI / lint": "cancelled"}
    for _ in range(6):  # Two jobs each, for two pushes and the PR.
        runner.finish_a_job(test="FAILURE", lint="CANCELLED")
    wait_for(lambda: states(forge.checks(1, head)) == states(forge.base_checks("main")) == expected)
    lint, test = forge.checks(1, head)
    assert f"Output of test on {head}" in forge.check_log(test)
    assert f"Output of lint on {head}" in forge.check_log(lint)
    assert test.url.startswith(project.gitea.url)

    project.ask("PUT", "/collaborators/outsider", permission="write")
    token = project.gitea.ask("POST", "/users/outsider/tokens", user="outsider", name=head, scopes=["all"])["sha1"]
    monkeypatch.setenv("GITEA_TOKEN", token)
    theirs = forge_of(world)
    assert states(theirs.checks(1, head)) == expected
    assert theirs.missing_permissions(["read-logs"]) == ["ownership of the repository, for the logs of Actions"]
    with pytest.raises(TokenRefused, match="owner"):
        theirs.check_log(test)
