"""Gitea reports a conflict for as long as it is checking a PR, which on a busy server takes a while."""

import pytest

from worker.policy.obstacles import CONFIRM_A_CONFLICT_FOR

pytestmark = pytest.mark.parametrize("world", ["gitea"], indirect=True)


@pytest.fixture
def pull(jobs, monkeypatch):
    monkeypatch.setattr("worker.forges.gitea._CONFIRMATIONS", 0)
    jobs.configure(auto_review=True, auto_fix=["conflicts"], sandbox=False)
    return jobs.open_pr()


def test_the_base_is_merged_only_once_the_report_has_stood_for_a_while(jobs, pull):
    head = pull.step("approved").change(mergeable="conflicting").head
    jobs.push_from_elsewhere("main")
    assert (jobs.tick().status.name, jobs.tick().status.name, pull.head) == (*["wait conflicting"] * 2, head)
    record = jobs.record()
    record.waiting_since -= CONFIRM_A_CONFLICT_FOR
    jobs.overwrite(record)
    jobs.configure(auto_review=False)
    jobs.tick()
    assert jobs.on_remote("rev-parse", f"{pull.head}^") == head


@pytest.mark.parametrize("has_the_base_moved", [True, False])
def test_a_review_that_was_cut_short_is_still_resumed(jobs, pull, has_the_base_moved):
    jobs.configure(forge_lag=60)
    jobs.script(review=[["shell", "kill -KILL $PPID"]], resume=[["step", "approved"]])
    assert jobs.tick().last_run.to_resume
    pull.change(mergeable="conflicting")
    if has_the_base_moved:
        jobs.push_from_elsewhere("main")
    jobs.tick()
    pull.change(mergeable="mergeable")
    assert [(run.attempt, run.outcome) for run in jobs.tick().runs] == [(1, "interrupted"), (2, "done")]
