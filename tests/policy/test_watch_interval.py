from dataclasses import replace

import pytest

from worker.policy.watch_interval import QUICK_FOR, Activity, intervals

NOW = 1_800_000_000
JUST_PUSHED = Activity(can_look_for_free=True, progressed_at=NOW, response_time=0.2)


def interval(activity, watch_every=10, now=NOW):
    return intervals({"repo": (watch_every, activity)}, now)["repo"]


@pytest.mark.parametrize(("minutes", "expected"), [(0, 2), (20, 2), (29.9, 2), (30, 10), (600, 10)])
def test_it_is_quick_for_half_an_hour(minutes, expected):
    assert interval(JUST_PUSHED, now=NOW + minutes * 60) == expected


@pytest.mark.parametrize(("watch_every", "expected"), [(0, 0), (1, 1), (5, 2), (10, 2), (11, 11), (3600, 3600)])
def test_a_setting_that_is_off_raised_or_quicker_stands(watch_every, expected):
    assert interval(JUST_PUSHED, watch_every) == expected


def test_a_forge_that_counts_every_request_gets_no_more():
    assert interval(replace(JUST_PUSHED, can_look_for_free=False)) == 10


def test_a_rate_limit_ends_it_for_half_an_hour():
    assert interval(replace(JUST_PUSHED, rate_limited_at=NOW - QUICK_FOR + 1)) == 10
    assert interval(replace(JUST_PUSHED, rate_limited_at=NOW - QUICK_FOR)) == 2


def test_a_list_that_always_changes_costs_little_more_than_without_quick_looks():
    activity, now, looks = JUST_PUSHED, NOW, 0
    while now < NOW + 10 * 3600:
        activity = replace(activity, progressed_at=now).after_a_paid_look(now)
        now, looks = now + interval(activity, now=now), looks + 1
    assert 3600 <= looks <= 3600 + 90
    assert interval(replace(activity, progressed_at=now + 900), now=now + 900) == 2


@pytest.mark.parametrize(
    ("count", "response_time", "expected"), [(2, 0.2, 2), (5, 0.2, 5), (50, 0.2, 10), (1, 1.5, 4.5), (2, 1.5, 9)]
)
def test_many_repositories_or_slow_answers_spread_the_looks(count, response_time, expected):
    repos = {f"busy-{number}": (10, replace(JUST_PUSHED, response_time=response_time)) for number in range(count)}
    found = intervals(repos | {"calm": (10, Activity(can_look_for_free=True, response_time=9))}, NOW)
    assert found == pytest.approx(dict.fromkeys(repos, expected) | {"calm": 10})
