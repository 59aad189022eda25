"""An agent in the real sandbox cannot get the pages' key."""

import pytest

from tests.support.skills import failures
from worker import dashboard

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("only_loopback")]


def test_an_agent_cannot_read_the_key_or_have_open_give_it_one(world, model):
    world.configure(skills="built-in", dashboard="127.0.0.1:0")
    world.reviewed()
    world.up()
    assert "#ticket=" in world.until(lambda: world.dashboard and world.call("pr-monitor", "open").stdout)
    key, path = dashboard.stored_key(world.home), world.home / "dashboard-key.json"
    address = world.dashboard.removeprefix("http://")

    def agent(prompt):
        yield "cat README.md"
        yield f"cat '{path}'"
        yield "Read", {"file_path": str(path)}
        yield f"PR_MONITOR_HOME='{world.home}' PR_MONITOR_DASHBOARD={address} pr-monitor open"

    model.play(agent)
    world.tick(timeout=120)
    assert [call.failed for call in model.calls] == [False, True, True, True], failures(model)
    assert not [call for call in model.calls if key in call.output or "#ticket=" in call.output]
    assert dashboard.stored_key(world.home) == key
