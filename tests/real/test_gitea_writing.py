"""Reading reviews from a real Gitea, and writing to it with the least scopes."""

import pytest

from tests.support.reading import forge_of
from worker.forges.errors import Rejected

pytestmark = pytest.mark.xdist_group("gitea")


@pytest.fixture
def forge(world, project, gitea, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea.token("write:repository", "write:issue"))
    return forge_of(world)


def test_a_pr_is_opened_commented_on_and_labelled(project, gitea, forge):
    assert forge.find_pull("topic") is None
    assert forge.open_pull("topic", forge.default_branch(), "Retry", "Why.") == forge.find_pull("topic") == 1
    with pytest.raises(Rejected, match="already exists"):
        forge.open_pull("topic", "main", "Retry", "Why.")

    pull = forge.read(1)
    forge.add_comment(pull, "Done.")
    assert [(each.body, each.is_mine, each.author) for each in forge.read(1).comments] == [("Done.", True, pull.author)]

    gitea.ask("POST", "/orgs/acme/labels", name="pr-status/shared", color="#888888")
    project.ask("POST", "/labels", name="bug", color="#888888")
    project.ask("POST", "/issues/1/labels", labels=["bug"])
    for label in ("pr-status/needs-fix", "pr-status/shared", "PR-Status/Ready", "pr-status/ready"):
        forge.set_status(pull, label)
        assert set(forge.read(1).labels) == {"bug", label}
    defined = {label["name"] for label in project.ask("GET", "/labels")}
    assert "PR-Status/Ready" in defined and "pr-status/shared" not in defined


def test_threads_requests_and_rights_are_read(project, forge):
    project.open_pr()
    for user, event in [("outsider", "REQUEST_CHANGES"), ("dev", "COMMENT")]:
        remark = {"path": "work.txt", "new_position": 1, "body": f"From {user}."}
        project.ask("POST", "/pulls/1/reviews", user=user, event=event, body="See there.", comments=[remark])
    pull = forge.read(1)
    feedback = forge.feedback(pull)
    [thread] = feedback.threads
    assert (thread.path, thread.line, thread.is_resolved) == ("work.txt", 1, False)
    assert [comment.body for comment in thread.comments] == ["From outsider.", "From dev."]
    assert [(request.author, request.body) for request in feedback.requests] == [("outsider", "See there.")]
    assert feedback.can_push == {"dev"}

    project.ask("POST", "/pulls/1/reviews", user="outsider", event="APPROVED")
    assert forge.feedback(pull).requests == []
