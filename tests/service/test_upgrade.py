import shutil
import sys

import pytest

from tests.support.tools import ROOT
from tests.support.world import is_alive

READY = "will restart when no agent is running"
REFUSED = "the new program does not start"


def install(world, name):
    """Copy the packages into a folder with a command of its own, and put that command on PATH."""
    site = world.root / name
    for package in ("enqueue", "worker"):
        shutil.copytree(ROOT / package, site / package)
    program = site / "pr-monitor"
    program.write_text(
        f"#!{sys.executable}\nimport os\nos.environ['PYTHONPATH'] = {str(site)!r}\n"
        "from worker.cli.main import main\nmain()\n"
    )
    program.chmod(0o755)
    (world.bin / "pr-monitor").unlink()
    (world.bin / "pr-monitor").symlink_to(program)
    return site


def release(site):
    """Change the code, in a way that the log shows."""
    path = site / "worker/service/log.py"
    path.write_text(path.read_text().replace("%(asctime)s %(message)s", "%(asctime)s v2 %(message)s"))


def logged(world, words):
    return world.log.read_text().count(words)


def wait_for_restart(world):
    world.until(lambda: logged(world, "v2 pr-monitor is starting"))
    assert world.service.poll() is None


@pytest.fixture
def site(world):
    site = install(world, "site")
    world.up()
    return site


def start_agent(world):
    world.reviewed()
    world.script(fix=[["pause", "go"], ["step", "fix"]])
    world.enqueue()
    return world.paused("go")["pid"]


@pytest.mark.long
def test_it_restarts_with_the_same_pid_once_the_agent_is_done(world, site):
    agent = start_agent(world)
    release(site)
    world.until(lambda: logged(world, READY))
    world.open_pr(2)
    world.tick(2)
    assert is_alive(agent) and not logged(world, "Restarting")
    world.release("go")
    wait_for_restart(world)
    assert world.outcome().outcome == "done"
    world.down()


@pytest.mark.long
def test_a_release_that_does_not_start_is_left_until_it_is_mended(world, site):
    runs = world.part("runs")
    release(site)
    broken = site / "worker/jobs/broken.py"
    broken.write_text("import a_missing_dependency\n")
    world.until(lambda: logged(world, REFUSED))
    world.reviewed()
    world.tick()
    assert world.outcome().outcome == "done" and world.part("runs") == runs
    broken.unlink()
    wait_for_restart(world)
    assert logged(world, REFUSED) == logged(world, "No module named 'a_missing_dependency'") == 1


@pytest.mark.long
def test_an_installation_that_went_away_gives_way_to_the_one_on_path(world, site):
    release(install(world, "new-site"))
    shutil.rmtree(site)
    wait_for_restart(world)
    world.reviewed()
    world.tick()
    assert world.outcome().outcome == "done"


@pytest.mark.long
def test_a_runs_part_that_dies_meanwhile_does_not_hold_the_restart_up(world, site):
    start_agent(world)
    release(site)
    world.until(lambda: logged(world, READY))
    world.part("runs").kill()
    wait_for_restart(world)


@pytest.mark.long
def test_a_runs_part_that_is_still_starting_is_asked_again(world, site):
    gate = world.root / "gate"
    path = site / "worker/service/__main__.py"
    stall = f"    while not os.path.exists({str(gate)!r}):\n        __import__('time').sleep(0.05)\n"
    path.write_text(path.read_text().replace('"__main__":\n', f'"__main__":\n{stall}'))
    release(site)
    world.part("runs").kill()
    world.until(lambda: logged(world, READY))
    world.open_pr(2)
    world.tick(2)
    assert not logged(world, "Restarting")
    gate.touch()
    wait_for_restart(world)
    assert logged(world, "The runs part ended") == 1
