import time

import pytest

from enqueue.records import Checkout, Record, Repo, Target, Tick
from enqueue.settings import Settings
from tests.support.builders import Pull
from tests.support.reading import reading_of
from worker.policy.decision import decide
from worker.policy.following import settle
from worker.policy.obstacles import Obstacle, check_spend

REPO = Repo(address="github.com/acme/widgets", forge="github", site="https://github.com", slug="acme/widgets")
TARGET = Target(checkout=Checkout(repo=REPO, git_dir="/code/.git", remote="origin", box="default"), pr=123)


class Followed:
    """One PR's record, taken from tick to tick on a clock of its own."""

    def __init__(self, role="fix", once=False):
        self.now = self.start = int(time.time()) + 1000
        self.record = Record(target=TARGET, active_at=self.now)
        self.next = Tick(target=TARGET, role=role, once=once, due=self.now)

    def tick(self, pull=None, obstacle=None):
        self.now, reading = self.next.due, pull and reading_of(pull)
        self.record.ticks = {}
        decision = obstacle.decision if obstacle else decide(reading, self.next.role)
        decision = settle(self.record, self.next, decision, reading, Settings(), self.now)
        self.next = self.record.ticks.get(self.next.role)
        return decision

    @property
    def gap(self):
        return self.next and self.next.due - self.now

    @property
    def notified(self):
        return [event.what for event in self.record.events if event.notify]


@pytest.mark.parametrize(
    ("options", "pull", "gap"),
    [
        ({}, Pull().step("ship"), 900),
        ({}, Pull().step("review"), 900),
        ({}, Pull(labels=["pr-status/needs-fix"]), 900),
        ({}, Pull().step("ready"), None),
        ({"once": True}, Pull().step("ship"), None),
        ({"role": "review"}, Pull().step("ship"), None),
    ],
)
def test_the_next_tick(options, pull, gap):
    followed = Followed(**options)
    followed.tick(pull)
    assert followed.gap == gap


def test_unknown_mergeability_is_looked_at_five_more_times_ten_seconds_apart():
    followed, gaps = Followed(once=True), []
    while followed.next:
        followed.tick(Pull(mergeable="unknown", labels=["pr-status/needs-fix"]))
        gaps.append(followed.gap)
    assert gaps == [10] * 5 + [None]
    assert followed.notified == ["hold no-block"]


@pytest.mark.parametrize("options", [{}, {"once": True}, {"role": "review"}])
def test_an_unreachable_forge_is_always_tried_again_with_back_off(options):
    followed, gaps = Followed(**options), []
    for _ in range(10):
        followed.tick(obstacle=Obstacle("forge-unreachable", "502"))
        gaps.append(followed.gap)
    assert gaps == [5, 10, 20, 40, 80, 160, 320, 640, 900, 900]
    followed.tick(obstacle=Obstacle("forge-unreachable", "429", retry_at=followed.next.due + 3000))
    assert followed.gap == 3000


@pytest.mark.parametrize(
    ("pull", "missing"),
    [
        (Pull().step("ship"), "No reviewer has come"),
        (Pull().step("ship").comment("review"), "label was never switched. Set pr-status/needs-fix"),
        (Pull().step("fix", 1, head="b" * 40), "no block for the present head"),
    ],
)
def test_a_wait_becomes_overdue_and_in_the_end_we_give_up(pull, missing):
    followed, seen = Followed(), {}
    while followed.next:
        decision = followed.tick(pull)
        seen.setdefault(decision.reason, (followed.now - followed.start, decision.message))
    assert seen["overdue"][0] == 3600 and missing in seen["overdue"][1]
    assert seen["gave-up"][0] == 3 * 86400
    assert followed.notified == ["hold overdue", "stop gave-up"]


def test_a_takeover_is_followed_at_the_usual_pace_and_becomes_overdue():
    followed, pull = Followed(), Pull().step("review")
    seen = [followed.tick(pull, Obstacle("taken-over", "")) for _ in range(5)]
    assert [decision.reason for decision in seen] == ["taken-over"] * 4 + ["overdue"]
    assert followed.gap == 900 and "pr-monitor retry 123" in seen[-1].message


@pytest.mark.parametrize(("outages", "end"), [(10, "gate-passed"), (11, "gave-up")])
def test_waking_after_days_with_no_network_is_no_reason_to_give_up_at_once(outages, end):
    followed = Followed()
    followed.next.due += 4 * 86400
    for _ in range(outages):
        decision = followed.tick(obstacle=Obstacle("forge-unreachable", "No answer"))
    assert (followed.tick(Pull().step("review")) if followed.next else decision).reason == end


def test_a_change_starts_the_wait_anew():
    followed, pull = Followed(), Pull().step("ship")
    assert [followed.tick(pull).action for _ in range(5)][-1] == "hold"
    assert followed.tick(pull.change(pinned="b" * 40)).action == "wait"


def test_an_outage_between_two_like_holds_is_no_change_but_a_recovery_is():
    followed, held = Followed(), Pull(labels=["pr-status/needs-fix"])
    followed.tick(held)
    followed.tick(obstacle=Obstacle("forge-unreachable", "502"))
    followed.tick(held)
    assert followed.notified == ["hold no-block"]
    followed.tick(Pull().step("ship"))
    followed.tick(held)
    assert followed.notified == ["hold no-block"] * 2


def test_history_is_bounded():
    followed = Followed()
    for _ in range(100):
        followed.tick(Pull())
        followed.tick(Pull(draft=True))
    assert len(followed.record.events) == 40


@pytest.mark.parametrize(
    ("run", "daily", "spent", "starts"),
    [
        (25, 200, 175, True),
        (25, 200, 176, False),
        (25, 10, 0, True),
        (0, 200, 199, True),
        (0, 200, 200, False),
        (25, 0, 999, True),
    ],
)
def test_a_run_starts_only_if_its_whole_budget_fits_the_day(run, daily, spent, starts):
    try:
        check_spend(Settings(run_budget_usd=run, daily_budget_usd=daily), spent, 0, time.time())
    except Obstacle as obstacle:
        assert (obstacle.decision.reason, starts) == ("budget", False)
    else:
        assert starts
