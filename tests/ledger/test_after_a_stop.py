"""A stop ends the acting, but the PR's row stays true, and each blocker that needs a person is notified once."""

import pytest

from enqueue.ledger.events import Decision, PullChanged
from enqueue.ledger.reports import report
from enqueue.ledger.states import Idle, Reason
from tests.support.builders import Pull
from tests.support.followed import Followed
from tests.support.reading import reading_of
from worker.policy.commit_findings import checks_digest
from worker.view.row import Row

OTHER = "b" * 40


def row_of(followed):
    return Row(followed.record, followed.now)


@pytest.fixture
def ready():
    followed, pull = Followed(), Pull().step("approved")
    followed.tick(pull)
    assert (row_of(followed).standing, followed.notified) == (("ready", "Ready to merge"), ["stop ready"])
    assert followed.record.message.endswith("Merge it when you like.") and row_of(followed).next_tick_at is None
    return followed, pull


@pytest.mark.parametrize(
    ("change", "blocker"),
    [
        (lambda pull: pull.change(pinned=OTHER), "stale-approval"),
        (lambda pull: pull.change(mergeable="conflicting"), "conflict"),
        (lambda pull: pull.check("tests"), "ci-failed"),
        (lambda pull: pull.request_changes("SQL injection here"), "changes-requested"),
        (lambda pull: pull.thread("SQL injection here"), "open-threads"),
    ],
)
def test_what_comes_after_ready_shows_and_is_notified_once_and_starts_nothing(ready, change, blocker):
    followed, pull = ready
    change(pull)
    for _ in range(3):
        followed.tick(pull)
    assert (row_of(followed).standing[0], row_of(followed).as_json()["blockers"]) == ("trouble", [blocker])
    assert followed.notified == ["stop ready", f"blocked by {blocker}"] and not followed.record.launch
    assert "when you like" not in followed.record.message


def test_ready_is_notified_when_the_checks_have_passed_and_checks_that_never_finish_are_notified_too():
    followed, pull = Followed(), Pull().step("approved").check("tests", "pending")
    followed.tick(pull)
    assert (row_of(followed).standing[0], followed.notified) == ("waiting", [])
    for _ in range(6):
        followed.tick(pull)
    assert (row_of(followed).standing[0], followed.notified) == ("trouble", ["blocked by ci-pending"])
    followed.tick(pull.check("tests", "passed"))
    assert followed.notified == ["blocked by ci-pending", "stop ready"]


def test_a_check_that_is_run_again_and_passes_is_no_news_and_the_watch_sees_each_pass(ready):
    followed, pull = ready
    for _ in range(2):
        followed.tick(pull.check("tests", "pending"))
        followed.apply(PullChanged(checks_digest(reading_of(pull.check("tests", "passed")).ci.checks), is_open=True))
        assert followed.gap == 0
        followed.tick(pull)
    assert followed.notified == ["stop ready"]


def test_ready_names_whose_feedback_was_skipped(ready):
    followed, pull = ready
    assert "Feedback by outsider was skipped" in followed.tick(pull.request_changes("No.", "outsider")).report.text


def test_ready_is_not_notified_while_the_forge_is_working_out_a_conflict():
    followed, pull = Followed(once=True), Pull(mergeable="unknown").step("approved")
    followed.tick(pull)
    followed.tick(pull.change(mergeable="conflicting"))
    assert (followed.notified, followed.next) == (["blocked by conflict"], None)


@pytest.mark.parametrize("pull", [Pull().step("approved"), Pull().step("check", 3), Pull(fork=True)])
def test_a_merged_pr_is_over_and_nobody_is_notified_of_that(pull):
    followed = Followed()
    followed.tick(pull)
    followed.apply(PullChanged("another digest", is_open=False))
    assert followed.gap == 0
    followed.tick(pull.change(state="merged"))
    assert (row_of(followed).standing, followed.next, len(followed.notified)) == (("over", "Merged"), None, 1)


def test_a_gate_that_passes_after_a_stop_starts_nothing_until_the_next_enqueue(ready):
    followed, pull = ready
    assert followed.tick(pull.step("review")).name == "stop changed" and not followed.record.launch
    assert followed.record.message.endswith("enqueue-monitor 'github.com/acme/widgets#123'")
    followed.order("enqueue")
    assert followed.tick(pull).name == "fix gate-passed"


def test_a_review_that_is_ordered_after_a_stop_leads_to_no_fix(ready):
    followed, pull = ready
    followed.order("enqueue", role="review")
    followed.tick(pull.step("ship"), role="review")
    followed.launch(pull)
    followed.tick(pull.step("review"))
    followed.end()
    assert followed.judge(pull) == "done"
    assert followed.tick(pull).name == "stop changed" and not followed.record.launch


def test_an_outage_does_not_change_a_stopped_row(ready):
    followed, _ = ready
    followed.tick(obstacle=Decision(Idle.WAIT, Reason.FORGE_UNREACHABLE, report("No answer.")))
    assert followed.record.reason == "ready" and followed.next.only_observes


@pytest.mark.parametrize("settings", [{}, {"auto_review": True}])
def test_it_is_forgotten_30_days_after_its_last_change(settings):
    followed, pull = Followed(follow_every=86400, **settings), Pull().step("approved")
    for _ in range(10):
        followed.tick(pull)
    pull.change(labels=[*pull.labels, "bug"])
    while followed.next:
        followed.tick(pull)
    assert (followed.now - followed.start, followed.notified) == (40 * 86400, ["stop ready"])


def test_with_auto_review_the_acting_goes_on_after_a_stop_and_past_follow_for():
    followed, pull = Followed(auto_review=True, follow_every=86400), Pull(draft=True)
    assert {followed.tick(pull).name for _ in range(10)} == {"wait draft"}
    assert followed.tick(pull.change(draft=False).step("approved")).name == "stop ready"
    assert followed.tick(pull.change(pinned=OTHER)).name == "review auto"
