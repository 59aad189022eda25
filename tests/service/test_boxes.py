"""Two machines on one Redis."""

import pytest

from tests.support.world import PROGRAMS, signal_all


@pytest.fixture
def boxes(make_world):
    first = make_world()
    second = make_world(forge=first.forge)
    server = PROGRAMS.get("redis-server") or PROGRAMS["valkey-server"]
    first.spawn(server, "--port", 0, "--unixsocket", first.root / "r", "--save", "", cwd=first.root)
    first.pull = first.reviewed()
    second.git("config", "--global", f"url.{first.bare()}.insteadOf", first.url(), cwd=second.root)
    second.git("clone", "-q", first.url(), "code", cwd=second.root)
    second.checkouts["acme/widgets"] = second.root / "code"
    for world, box in ((first, "first"), (second, "second")):
        world.configure(redis_url=f"unix://{first.root / 'r'}", box=box)
        world.script(fix=[["pause", "go"]])
    first.up()
    return first, second


def test_a_job_runs_where_its_checkout_is_and_claims_are_shared(boxes):
    first, second = boxes
    assert "The service is not running" in second.enqueue().stdout
    second.up()
    second.paused("go")
    first.enqueue()
    assert first.reaches("wait busy")
    second.release("go")
    second.outcome()
    assert (first.tick().reason, first.agent_events(), len(second.agent_events())) == ("already-tried", [], 1)
    assert first.part("store") is None


def test_another_machines_run_is_waited_for_until_its_time_out(boxes):
    first, second = boxes
    second.configure(agent_timeout="4s")
    second.up()
    second.enqueue()
    second.paused("go")
    signal_all(second.processes())
    first.configure(follow_every="1s")
    first.enqueue()
    record = first.reaches("hold already-tried")
    assert [event.what for event in record.timeline][-2:] == ["fix interrupted", "hold already-tried"]
    assert record.runs[0].ended_at >= record.runs[0].started_at + 4 and first.agent_events() == []


def test_two_services_cannot_share_a_box(boxes):
    _, second = boxes
    second.configure(box="first")
    done = second.run("pr-monitor", "up", check=False)
    assert done.returncode == 1 and "give each service its own box" in done.stderr
