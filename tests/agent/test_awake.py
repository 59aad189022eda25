import sys
from types import SimpleNamespace

import pytest

from tests.support.world import is_alive
from worker.agent import awake

INHIBITORS = {"darwin": "caffeinate", "linux": "systemd-inhibit"}
RUN_THE_COMMAND = 'while [ "${1#-}" != "$1" ]; do shift; done; "$@"'


def install(world, behaviour=RUN_THE_COMMAND, platform=sys.platform):
    """Like the real ones, it takes options and then a command, and holds its lock for as long as it lives."""
    world.program(INHIBITORS[platform], f'echo "$$ $1" >> "$AGENT_DIR/inhibitors"; {behaviour}')


def started(world):
    path = world.agent / "inhibitors"
    lines = world.until(lambda: path.exists() and path.read_text().splitlines())
    return [(int(pid), option) for pid, option in map(str.split, lines)]


@pytest.mark.parametrize(("platform", "wanted"), [("darwin", "-i"), ("linux", "--what=sleep")])
def test_each_system_is_asked_in_its_own_way_and_no_process_is_left(world, monkeypatch, platform, wanted):
    install(world, platform=platform)
    monkeypatch.setattr(awake, "sys", SimpleNamespace(platform=platform))
    with awake.staying_awake():
        [(pid, option)] = started(world)
        world.until(lambda: len(world.processes()) == 2)  # It and its command.
        assert is_alive(pid) and option == wanted
    world.until(lambda: world.processes() == [])


@pytest.mark.parametrize(
    "behaviour", ["echo Failed to inhibit: Access denied >&2; exit 1", "exec sleep 600"], ids=["refuses", "hangs"]
)
def test_an_inhibitor_that_does_not_work_costs_the_run_nothing(jobs, behaviour):
    install(jobs, behaviour)
    jobs.reviewed()
    assert jobs.tick().runs[0].outcome == "done"
    [(pid, _)] = started(jobs)
    assert not is_alive(pid)


def test_a_refusal_is_logged_and_a_missing_inhibitor_is_not(world, caplog):
    caplog.set_level("INFO", "pr-monitor")
    with awake.staying_awake():
        pass
    assert not caplog.messages
    install(world, "exit 1")
    with awake.staying_awake():
        world.until(lambda: not is_alive(started(world)[0][0]))
    assert caplog.messages == [f"The machine was not kept awake: {INHIBITORS[sys.platform]} ended with status 1."]


def test_the_machine_may_sleep_again_when_the_worker_is_killed(service):
    install(service)
    service.reviewed()
    service.script(fix=[["pause", "go"]])
    service.enqueue()
    agent = service.paused("go")["pid"]
    [(inhibitor, _)] = started(service)
    assert is_alive(inhibitor)
    worker = service.part("runs")
    worker.parent().suspend()  # So nothing is restarted, and nothing cleans up.
    worker.kill()
    service.service.kill()
    service.until(lambda: not is_alive(inhibitor))
    assert is_alive(agent)
