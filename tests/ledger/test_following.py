"""What each decision does to a record, and when the next tick is."""

import math

import pytest

from enqueue.ledger import events
from enqueue.ledger.events import ClockSetBack, Decision, JobFailed, PullChanged
from enqueue.ledger.reports import report
from enqueue.ledger.states import Idle, Reason, TaskKind
from tests.support.builders import Pull
from tests.support.followed import Followed
from worker.policy import obstacles


def wait(reason, retry_at=0):
    return Decision(Idle.WAIT, Reason(reason), report("Something."), retry_at=retry_at)


@pytest.mark.parametrize(
    ("options", "pull", "gap"),
    [
        ({}, Pull().step("ship"), 900),
        ({}, Pull().step("review"), 900),
        ({}, Pull(labels=["pr-status/needs-fix"]), 900),
        ({}, Pull().step("ready"), 900),
        ({}, Pull(state="merged"), None),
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
        followed.tick(obstacle=wait("forge-unreachable"))
        gaps.append(followed.gap)
    assert gaps == [5, 10, 20, 40, 80, 160, 320, 640, 900, 900]
    followed.tick(obstacle=wait("forge-unreachable", retry_at=followed.next.due + 3000))
    assert followed.gap == 3000


@pytest.mark.parametrize(
    ("pull", "missing"),
    [
        (Pull().step("ship"), "No reviewer has come"),
        (Pull().step("ship").comment("review"), "label was never switched. Set pr-status/needs-fix"),
        (Pull().step("fix", 1, head="b" * 40), "no report on its latest commit"),
    ],
)
def test_a_wait_becomes_overdue_and_in_the_end_we_give_up(pull, missing):
    followed, seen = Followed(), {}
    while not followed.next.only_observes:
        decision = followed.tick(pull)
        seen.setdefault(decision.reason, (followed.now - followed.start, str(decision.report)))
    assert seen["overdue"][0] == 3600 and missing in seen["overdue"][1]
    assert seen["gave-up"][0] == 3 * 86400
    assert followed.notified == ["hold overdue", "stop gave-up"]


def test_a_takeover_is_followed_at_the_usual_pace_and_becomes_overdue():
    followed, pull = Followed(), Pull().step("review", created_at="1970-01-01T00:00:00Z")
    followed.order("takeover")
    seen = [followed.tick(pull) for _ in range(5)]
    assert [decision.reason for decision in seen] == ["taken-over"] * 4 + ["overdue"]
    assert followed.gap == 900 and "pr-monitor retry 'github.com/acme/widgets#123'" in str(seen[-1].report)


@pytest.mark.parametrize(("outages", "end"), [(10, "gate-passed"), (11, "gave-up")])
def test_waking_after_days_with_no_network_is_no_reason_to_give_up_at_once(outages, end):
    followed = Followed()
    followed.now += 4 * 86400
    for _ in range(outages):
        decision = followed.tick(obstacle=wait("forge-unreachable"))
    assert (followed.tick(Pull().step("review")) if followed.next else decision).reason == end


def test_a_change_starts_the_wait_anew():
    followed, pull = Followed(), Pull().step("ship")
    assert [followed.tick(pull).action for _ in range(5)][-1] == "hold"
    assert followed.tick(pull.change(pinned="b" * 40)).action == "wait"


def test_an_outage_between_two_like_holds_is_no_change_but_a_recovery_is():
    followed, held = Followed(), Pull(labels=["pr-status/needs-fix"])
    followed.tick(held)
    followed.tick(obstacle=wait("forge-unreachable"))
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
    assert len(followed.record.timeline) == 40


@pytest.mark.parametrize(
    ("reason", "waits", "then"), [("git-failed", 6, "hold"), ("internal-error", 2, "hold"), ("not-found", 10, "stop")]
)
def test_a_fault_is_a_wait_until_it_has_lasted(reason, waits, then):
    followed = Followed(once=True)
    for _ in range(20):  # Another kind of wait uses up none of the patience.
        followed.tick(obstacle=wait("budget"))
    actions = [followed.tick(obstacle=wait(reason)).action for _ in range(waits + 1)]
    assert (actions, followed.notified) == (["wait"] * waits + [then], [f"{then} {reason}"])
    assert bool(followed.next) == (then == "hold"), "a hold heals by itself"


def test_a_launch_that_keeps_failing_backs_off_and_becomes_a_hold_that_says_why():
    followed, gaps = Followed(), []
    for _ in range(5):
        followed.tick(Pull().step("review"))
        followed.apply(JobFailed(followed.record.launch.id, "OSError: No space left"))
        gaps.append(followed.gap)
    assert (gaps, followed.notified, followed.record.claims) == ([5, 10, 20, 40, 80], ["hold internal-error"], [])
    assert "No space left" in followed.record.message


def test_a_launch_of_a_single_tick_does_not_end_a_following_that_began_later():
    followed, pull = Followed(once=True), Pull().step("review")
    followed.tick(pull)
    followed.order("enqueue")
    followed.tick(pull)
    followed.apply(JobFailed(followed.record.launch.id, "A fault"))
    assert followed.next.follows


def test_the_watch_pulls_forward_only_a_routine_tick_and_once_for_each_change():
    followed, change = Followed(delay=900), PullChanged("a digest that no read agrees with", is_open=True)
    gaps = []
    for _ in range(3):
        followed.apply(change)
        gaps.append(followed.gap)
        followed.tick(Pull())
    assert gaps == [900, 0, 900]


def test_when_the_clock_is_set_back_each_wait_starts_again():
    followed = Followed()
    followed.tick(Pull())
    followed.now -= 3600
    followed.apply(ClockSetBack())
    assert followed.gap == 900 and followed.record.ordered_at == {}


@pytest.mark.parametrize("role", ["fix", "review"])
def test_a_long_pause_is_not_given_up_on_and_its_end_makes_the_tick_due(role):
    followed, pull = Followed(role), Pull().step("review")
    while followed.now < followed.start + 4 * 86400:
        followed.tick(pull, obstacles.paused(TaskKind(role), until=math.inf))
    assert (followed.record.status.name, followed.gap, followed.notified) == ("wait paused", 900, [])
    followed.apply(events.Resumed())
    assert followed.gap == 0 and followed.tick(pull).action == role


def test_the_end_of_a_pause_does_not_move_a_tick_that_was_ordered():
    followed = Followed(delay=900)
    followed.apply(events.Resumed())
    assert followed.gap == 900
