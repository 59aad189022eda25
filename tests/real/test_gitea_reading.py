"""Which blocks count on a real Gitea: after a rename, in a formal review, and in a comment that was rewritten."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.gitea_project import FIX, REVIEW, SHIP
from tests.support.world import wait_for

pytestmark = pytest.mark.xdist_group("gitea")


def review_text(world):
    words = ["block", "pr-review", 1, "--verdict", "changes-requested", "--comment", "No test."]
    return world.call("pr-monitor", *words).stdout


def ask_for_a_fix(project):
    project.ask("PUT", "/issues/1/labels", labels=["pr-status/needs-fix"])


def test_earlier_blocks_count_after_a_rename(world, project):
    project.open_pr(SHIP, REVIEW)
    renamed = project.ask("PATCH", "", name="gadgets")
    assert world.explain(1)["reason"] == "gate-passed"

    world.git("remote", "set-url", "origin", renamed["clone_url"])
    assert world.explain(1)["reason"] == "gate-passed"

    project.gitea.ask("POST", "/orgs/acme/repos", name=project.api.rpartition("/")[2])  # Another takes the old name.
    assert world.explain(1)["reason"] == "no-block"


@pytest.mark.parametrize(("event", "reason"), [("COMMENT", "gate-passed"), ("PENDING", "not-a-review")])
def test_a_formal_review_counts_once_it_is_published(world, project, event, reason):
    project.open_pr(SHIP)
    project.ask("POST", "/pulls/1/reviews", event=event, body=review_text(world))
    ask_for_a_fix(project)
    assert world.explain(1)["reason"] == reason


def test_a_review_on_the_second_page_counts_until_it_is_dismissed(world, project):
    world.configure(trusted_authors=["outsider"])
    project.open_pr(SHIP)
    for _ in range(50):
        project.ask("POST", "/pulls/1/reviews", event="COMMENT", body="A remark.")
    review = project.ask("POST", "/pulls/1/reviews", event="REQUEST_CHANGES", body=review_text(world), user="outsider")
    ask_for_a_fix(project)
    assert world.explain(1)["reason"] == "gate-passed"

    project.ask("POST", f"/pulls/1/reviews/{review['id']}/dismissals", message="Withdrawn.")
    assert world.explain(1)["reason"] == "not-a-review"


def test_a_review_that_is_rewritten_after_the_fix_is_the_newest(world, project):
    project.open_pr(SHIP, REVIEW, FIX)
    review = project.ask("GET", "/issues/1/comments")[1]
    # An edit within the second of posting leaves no trace in whole-second stamps.
    wait_for(lambda: datetime.now(UTC) >= datetime.fromisoformat(review["created_at"]) + timedelta(seconds=1))
    project.ask("PATCH", f"/issues/comments/{review['id']}", body=review_text(world))
    ask_for_a_fix(project)
    assert world.explain(1)["reason"] == "gate-passed"
