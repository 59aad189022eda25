"""Repairs over time: how many are started, and what a person hears."""

import time
from datetime import UTC, datetime

import pytest

from tests.support.builders import Note, Pull
from tests.support.followed import Followed
from tests.support.reading import reading_of
from worker.policy.posts import Item, Post, compose


class Repaired(Followed):
    def __init__(self, pull=None, **settings):
        super().__init__(start=int(time.time()), auto_fix=["ci", "feedback", "conflicts"], **settings)
        self.pull = pull or Pull()

    @property
    def stamp(self):
        return datetime.fromtimestamp(self.now, UTC).isoformat()

    def fail_check(self, name="tests", state="failed"):
        self.pull.check(name, state, at=self.stamp)

    def thread(self, author="teammate"):
        thread = self.pull.thread("Rename this.", author=author)
        thread.notes[0].created_at = self.stamp
        return thread

    def answer(self, outcome="fixed", pushes=True):
        """As the agent and `post` would."""
        self.now += 30
        reading = reading_of(self.pull)
        if pushes:
            self.pull.change(pinned=f"{int(self.pull.head, 16) + 1:040x}")
        attempt = next((check.attempt for check in reading.ci.checks), "")
        facts = {"outcome": outcome, "kind": "repair", "head": self.pull.head, "attempt": attempt}
        items = [Item({"id": each.finding.id} | facts, "My words.") for each in reading.candidates if each.is_open]
        [text] = compose(Post("Done.", items), f"key{len(self.pull.notes)}", 60_000)
        self.pull.change(notes=[*self.pull.notes, Note(text, created_at=self.stamp)])
        for thread in self.pull.threads:
            thread.resolved |= outcome == "fixed"

    def go_on(self, ticks, repair):
        """`repair` is what each repair does. Every review approves."""
        for _ in range(ticks):
            self.tick(self.pull)
            if self.record.launch and (run := self.launch(self.pull)):
                repair() if run.kind == "repair" else self.pull.step("approved", created_at=self.stamp)
                self.end()
                while not self.judge(self.pull):
                    pass
        return [run.kind for run in self.record.runs]


def test_three_checks_and_five_threads_within_a_minute_give_one_run():
    pr = Repaired(follow_every=5)
    for name in "abc":
        pr.fail_check(name, "pending")
    arrivals = [lambda: pr.fail_check("a"), *[pr.thread] * 2, lambda: pr.fail_check("b"), *[pr.thread] * 2]
    for arrive in [*arrivals, lambda: pr.fail_check("c"), pr.thread]:
        arrive()
        assert pr.go_on(1, pr.answer) == []
    assert pr.go_on(30, pr.answer) == ["repair"] and len(reading_of(pr.pull).answers) == 8
    assert (pr.record.reason, pr.notified) == ("awaiting-merge", [])


def test_a_repair_waits_ten_minutes_at_most_for_the_other_checks():
    pr = Repaired()
    pr.fail_check("slow", "pending"), pr.fail_check()
    assert (pr.tick(pr.pull).name, pr.gap) == ("wait ci-pending", 600)
    assert pr.tick(pr.pull).name == "repair ci-failed"


@pytest.mark.parametrize("auto_review", [False, True])
@pytest.mark.parametrize("cause", ["a check", "a bot"])
def test_what_never_ends_is_held_after_five_runs_and_notified_once(cause, auto_review):
    pr = Repaired(auto_review=auto_review)
    complain = pr.fail_check if cause == "a check" else lambda: pr.thread("coderabbitai[bot]")
    complain()
    assert pr.go_on(30, lambda: (pr.answer(), complain())) == ["repair"] * 5
    complain()
    assert (pr.go_on(5, pr.answer), pr.notified) == (["repair"] * 5, ["hold run-limit"])

    emptied = Repaired(pr.pull, auto_review=auto_review)
    emptied.now = pr.now
    assert (emptied.go_on(3, pr.answer), emptied.record.reason) == ([], "run-limit")


@pytest.mark.parametrize("way_out", ["feedback", "retry"])
def test_a_person_starts_the_count_anew(way_out):
    pr = Repaired()
    pr.fail_check()
    pr.go_on(10, lambda: (pr.answer(), pr.fail_check()))
    pr.thread() if way_out == "feedback" else pr.order("retry")
    assert pr.go_on(15, lambda: (pr.answer(), pr.fail_check())) == ["repair"] * 10


@pytest.mark.parametrize("outcome", ["needs-human", "declined", "fixed"])
def test_a_check_that_still_fails_after_its_answer_is_held_with_the_agents_words(outcome):
    pr = Repaired()
    pr.fail_check()
    assert pr.go_on(3, lambda: pr.answer(outcome, pushes=False)) == ["repair"]
    pr.fail_check()  # Somebody runs it again by hand.
    assert (pr.go_on(3, pr.answer), pr.notified) == (["repair"], ["hold unresolved"])
    assert 'On the check tests: "My words."' in pr.record.message
    assert Repaired(pr.pull).go_on(3, pr.answer) == []


def test_a_check_that_fails_again_after_its_rerun_gets_one_more_run():
    pr = Repaired(follow_every=5, auto_review=True)
    pr.fail_check()
    assert (pr.go_on(3, lambda: pr.answer("rerun", pushes=False)), pr.record.reason) == (["repair"], "ci-pending")
    pr.fail_check()
    assert (pr.go_on(3, lambda: pr.answer("needs-human", pushes=False)), pr.notified) == (
        ["repair"] * 2,
        ["hold unresolved"],
    )


def test_a_repair_that_posts_nothing_is_not_repeated_until_something_is_new():
    pr = Repaired()
    first, _ = pr.thread(), pr.thread()
    assert pr.go_on(4, lambda: None) == ["repair"]
    first.resolved = True
    assert (pr.go_on(2, pr.answer), pr.record.reason) == (["repair"], "already-tried")
    pr.thread()
    assert pr.go_on(4, pr.answer) == ["repair"] * 2


def test_a_review_that_is_cut_short_is_still_resumed_after_a_wait_for_the_checks():
    pr = Repaired(auto_review=True)
    pr.fail_check()
    pr.go_on(1, pr.answer), pr.tick(pr.pull)
    pr.run(pr.pull, "interrupted")
    pr.fail_check(state="pending")
    assert pr.tick(pr.pull).name == "wait ci-pending"
    pr.fail_check(state="passed")
    assert pr.tick(pr.pull).name == "review auto" and pr.launch(pr.pull).attempt == 2


def test_a_repair_that_is_cut_short_after_its_push_is_resumed_to_answer():
    pr = Repaired(Pull().step("approved"))
    pr.fail_check()
    assert (
        pr.run(pr.pull, "interrupted", does=lambda: (pr.pull.change(pinned="b" * 40), pr.tick(pr.pull)))
        == "interrupted"
    )
    assert pr.tick(pr.pull).name == "repair ci-failed"
    assert (pr.launch(pr.pull).attempt, len(pr.record.claims), pr.notified) == (2, 1, [])
