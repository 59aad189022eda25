"""A review of a commit that CI then rejects is wasted."""

from datetime import UTC, datetime, timedelta

import pytest


@pytest.fixture
def pull(jobs):
    jobs.configure(auto_review=True, auto_fix=["ci"], sandbox=False)
    jobs.script(review=[["step", "approved"]])
    return jobs.open_pr().check("tests", "pending")


@pytest.mark.parametrize("world", ["github", "gitlab", "gitea"], indirect=True)
def test_a_review_waits_for_the_checks(jobs, pull):
    record = jobs.tick()
    assert (record.status.name, record.runs) == ("wait ci-pending", [])
    pull.check("tests", "passed")
    assert [run.kind for run in jobs.tick().runs] == ["review"]


def test_it_waits_ten_minutes_at_most(jobs, pull):
    pull.updated_at = (datetime.now(UTC) - timedelta(minutes=10)).isoformat()
    assert [run.kind for run in jobs.tick().runs] == ["review"]
