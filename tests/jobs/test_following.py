"""Following, the watch and auto_review, on the real service."""

import pytest

from tests.support.dialects import DIALECTS


def looks(world):
    return [
        request
        for request in world.forge.requests
        if request.path.endswith(("/pulls", "/merge_requests", "/pullrequests"))
    ]


def after_more_looks(world, count=2):
    before = len(looks(world))
    world.until(lambda: len(looks(world)) >= before + count)


def test_a_review_that_lands_after_the_first_tick_is_fixed(service):
    service.configure(follow_every="1s", watch_every=0)
    pull = service.open_pr().step("ship")
    assert service.tick().reason == "awaiting-review"
    pull.step("review")
    assert service.outcome().outcome == "done" and looks(service) == []


def test_a_healthy_fix_causes_no_hold_or_stop_on_the_way(service):
    service.configure(follow_every="1s")
    service.open_pr().step("check", 1)
    service.script(fix=["push", ["pause", "pushed"], ["comment", "fix", 2], ["pause", "commented"], ["label", "fix"]])
    service.enqueue()
    for name in ("pushed", "commented"):
        paused_at = service.paused(name)["at"]
        service.until(lambda at=paused_at: service.record().ticked_at["fix"] > at + 0.5)
        service.release(name)
    service.outcome()
    seen = [event.what for event in service.tick().timeline if event.what != "enqueued"]
    assert seen == ["fix gate-passed", "fix started", "fix done", "wait awaiting-check"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_watch_wakes_a_tick_for_a_change_and_only_then(make_world, dialect):
    world = make_world(dialect)
    world.configure(watch_every="1s")
    world.up()
    pull = world.open_pr().step("ship")
    ticked_at = world.tick().ticked_at
    after_more_looks(world)
    assert world.record().ticked_at == ticked_at
    pull.step("review")
    assert world.outcome().outcome == "done"


def test_a_repository_with_no_followed_pr_is_not_watched(service):
    service.configure(watch_every="1s")
    service.open_pr(1, state="merged")
    service.open_pr(2, repo="acme/gadgets")
    service.tick(1), service.tick(2, repo="acme/gadgets")
    after_more_looks(service)
    assert {request.path for request in looks(service)} == {"/repos/acme/gadgets/pulls"}


def test_auto_review_closes_the_loop(service):
    service.configure(auto_review=True)
    service.open_pr().step("ship")
    service.script(check=[["check_passes_after", 3]])
    service.enqueue()
    record = service.reaches("stop ready")
    assert [start["action"] for start in service.agent_events()] == ["review", *["fix", "check"] * 3]
    assert ({run.outcome for run in record.runs}, record.pull.round) == ({"done"}, 3)
