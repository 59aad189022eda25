"""The package as a user installs it, away from the checkout."""

import subprocess
import sys
import zipfile

import pytest

from tests.support.tools import AMBIENT, ROOT


def pip(*arguments):
    """The one step that leaves loopback: pip needs its index, so it gets the ambient environment."""
    done = subprocess.run(
        [sys.executable, "-m", "pip", *map(str, arguments)], env=AMBIENT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.long
def test_installed_outside_the_checkout_it_runs_the_main_job(make_world, tmp_path):
    """pip builds the wheel from what is committed, as it does when it installs from the repository's URL."""
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{ROOT.as_uri()}")
    [wheel] = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.partition("/")[0] for name in names} == {"enqueue", "worker", "pr_monitor-0.2.0.dist-info"}
    assert {
        "worker/skills/plugin/.claude-plugin/plugin.json",
        "worker/skills/plugin/skills/fix/SKILL.md",
        "worker/web/templates/front.html",
    } <= set(names)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip("--python", tmp_path / "venv/bin/python", "install", "--no-compile", wheel)

    world = make_world(scripts=tmp_path / "venv/bin")
    world.configure(dashboard="127.0.0.1:0")
    world.up()
    world.reviewed()
    assert world.tick().runs[0].outcome == "done" and world.dashboard
    assert [start["arguments"][1] for start in world.agent_events()] == ["/fix 123"]
