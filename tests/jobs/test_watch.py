"""The watch's looks, and when they are started, with a real store and a clock that the test moves."""

import os
import time
from types import SimpleNamespace
from unittest import mock

import pytest

from tests.support.dialects import DIALECTS
from tests.support.in_process import as_a_new_process
from tests.support.server import Reply
from worker.context import context
from worker.forges import http
from worker.jobs import watch
from worker.service import looks, watcher


@pytest.fixture
def listings_in(jobs, monkeypatch):
    """Lets so many seconds pass for the watch, and says how often it listed the PRs."""
    clock = SimpleNamespace(now=time.monotonic(), time=time.time)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(watcher, "time", clock)
    monkeypatch.setattr(watch, "time", clock)
    monkeypatch.setattr(http, "_rate_limits", {})
    monkeypatch.setattr(looks.Looks, "start", lambda self, repo, look: look())
    with as_a_new_process(jobs.env):
        lasting = context()  # Its forge remembers the last answer.
    for module in (watch, watcher):
        monkeypatch.setattr(module, "context", lambda: lasting)
    under_test = watcher.Watcher()

    def let_pass(seconds):
        jobs.forge.requests.clear()
        with mock.patch.dict(os.environ, jobs.env, clear=True):
            for _ in range(seconds):
                clock.now += 1
                under_test.every_second({"widgets": jobs.ledger.watched()})
        return sum(each.path.endswith(("/pulls", "/merge_requests", "/pullrequests")) for each in jobs.forge.requests)

    jobs.open_pr().step("ship")
    jobs.tick()
    let_pass.activity = lambda: under_test._repos["widgets"].watch.activity
    return let_pass


def the_pull(world):
    [pull] = world.forge.pulls.values()
    return pull


@pytest.mark.parametrize("world", DIALECTS, indirect=True)
def test_only_github_is_looked_at_quickly(jobs, listings_in):
    assert listings_in(11) == 1
    assert listings_in(20) == (10 if jobs.forge.dialect is DIALECTS["github"] else 2)


def test_an_old_wait_is_watched_slowly_until_its_label_changes(jobs, listings_in):
    jobs.overwrite(jobs.record().model_copy(update={"waiting_since": time.time() - 1800}))
    assert listings_in(31) == 3
    the_pull(jobs).step("fix", 1)
    assert listings_in(10) == 1
    jobs.reaches("wait awaiting-check")
    assert (listings_in(10), listings_in(10)) == (1, 5)


def test_a_label_that_follows_its_comment_wakes_another_tick(jobs, listings_in):
    listings_in(11)
    pull = the_pull(jobs).comment("fix", 1)
    listings_in(2)
    woken_by = jobs.record().woken_by
    jobs.until(lambda: jobs.record().pull.digest == woken_by)
    pull.change(labels=["pr-status/needs-check-fix"])
    listings_in(2)
    assert jobs.record().ticks["fix"].trigger == "change"


def test_only_a_changed_list_counts_as_paid(jobs, listings_in):
    assert listings_in(17) == 4 and len(listings_in.activity().paid_looks) == 1
    jobs.open_pr(7)
    assert listings_in(6) == 3 and len(listings_in.activity().paid_looks) == 2


@pytest.mark.parametrize(
    "headers", [{"X-Poll-Interval": 60}, {"X-RateLimit-Limit": 5000, "X-RateLimit-Remaining": 900}], ids=str
)
def test_the_forge_can_ask_for_fewer_looks(jobs, listings_in, headers):
    jobs.forge.intercept = lambda _: Reply([], headers=headers)
    assert (listings_in(11), listings_in(59), listings_in(2)) == (1, 0, 1)


def test_after_a_secondary_limit_the_looks_are_slow(jobs, listings_in):
    listings_in(11)
    jobs.forge.intercept = lambda _: Reply({"message": "You have exceeded a secondary rate limit"}, 403)
    assert listings_in(55) == 1
    jobs.forge.intercept = lambda _: None
    http._rate_limits.clear()
    listings_in(10)
    assert listings_in(30) == 3


@pytest.mark.parametrize(("watch_every", "expected"), [(0, 0), ("20s", 2)])
def test_a_person_can_ask_for_fewer_looks(jobs, listings_in, watch_every, expected):
    jobs.configure(watch_every=watch_every)
    assert listings_in(41) == expected
