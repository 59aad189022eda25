"""Commit statuses, own PRs, scopes and dismissed reviews on a real Gitea."""

import pytest

from tests.support.reading import forge_of
from worker.forges.errors import Unreachable

pytestmark = pytest.mark.xdist_group("gitea")
NEEDS = ["read-checks", "read-logs", "rerun", "post"]


def states(checks):
    return {check.name: check.state for check in checks}


def forge_with(world, monkeypatch, token):
    monkeypatch.setenv("GITEA_TOKEN", token)
    return forge_of(world)


@pytest.fixture
def forge(world, project, monkeypatch):
    """Its token has only read:repository and read:issue."""
    return forge_with(world, monkeypatch, world.env["GITEA_TOKEN"])


def test_the_latest_status_of_each_name_on_the_head_counts(project, forge):
    project.open_pr()
    head = project.pull["head"]["sha"]
    assert forge.checks(1, head) == []
    meanings = {"pending": "pending", "success": "passed", "skipped": "passed", "warning": "optional"}
    meanings |= {"failure": "failed", "error": "failed"}
    for state in meanings:
        project.ask("POST", f"/statuses/{head}", context=state, state="pending")
        project.ask("POST", f"/statuses/{head}", context=state, state=state)
    more = {f"job {number}": "passed" for number in range(46)}
    for name in more:
        project.ask("POST", f"/statuses/{head}", context=name, state="success")
    checks = forge.checks(1, head)
    assert states(checks) == meanings | more
    assert forge.check_log(checks[0]) == "" and not checks[0].can_rerun

    assert states(forge.base_checks("topic")) == states(checks)
    assert forge.base_checks("main") == forge.base_checks("gone") == []
    with pytest.raises(Unreachable, match="does not have the commit"):
        forge.checks(1, "1" * 40)


def test_own_pulls_and_missing_scopes(world, project, forge, monkeypatch):
    project.open_pr(title="Mine")
    project.ask("PUT", "/collaborators/outsider", permission="write")
    project.ask("POST", "/contents/new.txt", content="", new_branch="theirs")
    project.open_pr(head="theirs", user="outsider")
    assert [(own.number, own.title) for own in forge.own_pulls()] == [(1, "Mine")]
    project.ask("PATCH", "/pulls/1", state="closed")
    assert forge.own_pulls() == []

    for scopes, needs, missing in [
        (["read:repository", "read:issue"], ["read-checks", "read-logs"], []),
        (["read:repository", "read:issue"], NEEDS, ["write:repository", "write:issue"]),
        (["write:repository", "read:issue", "read:user"], NEEDS, ["write:issue"]),
        (["read:issue"], ["read-checks"], ["read:repository"]),
        (["all"], NEEDS, []),
    ]:
        assert forge_with(world, monkeypatch, project.gitea.token(*scopes)).missing_permissions(needs) == missing


def test_inline_comments_outlast_a_second_request_but_not_a_dismissal(project, forge):
    def request_changes(**fields):
        return project.ask("POST", "/pulls/1/reviews", event="REQUEST_CHANGES", body="No.", user="outsider", **fields)

    def feedback():
        found = forge.feedback(forge.read(1))
        return [thread.comments[0].body for thread in found.threads], [request.id for request in found.requests]

    project.open_pr()
    first = request_changes(comments=[{"path": "work.txt", "new_position": 1, "body": "A bug."}])
    assert feedback() == (["A bug."], [f"review-{first['id']}"])

    second = request_changes()
    assert project.ask("GET", f"/pulls/1/reviews/{first['id']}")["dismissed"]
    assert feedback() == (["A bug."], [f"review-{second['id']}"])

    for _ in range(50):  # The dismissal would be on the timeline's second page.
        project.ask("POST", "/issues/1/comments", body="A remark.")
    project.ask("POST", f"/pulls/1/reviews/{second['id']}/dismissals", message="Withdrawn.")
    assert feedback() == ([], [])

    third = request_changes()
    assert feedback() == ([], [f"review-{third['id']}"])
