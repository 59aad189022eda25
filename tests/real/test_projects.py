"""A real Node project and a real Python project, shipped from the main working tree, with nothing but `init`."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.builders import Pull
from tests.support.skills import commit_own_skill
from tests.support.tools import need, need_file

pytestmark = pytest.mark.long


class Node:
    tools, test, source, dependency = ["node", "npm"], "npm test", "answer.js", "node_modules/left-pad/index.js"
    correct, wrong = "module.exports = 42;\n", "module.exports = 41;\n"

    def create(self, world, top):
        (library := world.root / "left-pad").mkdir()
        (library / "package.json").write_text('{"name": "left-pad", "version": "1.0.0"}')
        (library / "index.js").write_text("module.exports = (n) => String(n).padStart(3, '0');\n")
        world.env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
        world.run("npm", "pack", cwd=library)
        (top / "package.json").write_text(json.dumps({"name": "widgets", "scripts": {"test": "node --test"}}))
        (top / "answer.test.js").write_text(
            "require('node:test')('answer', () => require('node:assert')"
            ".equal(require('left-pad')(require('./answer')), require('fs').readFileSync('.env', 'utf8')));\n"
        )
        world.run("npm", "install", "--no-audit", library / "left-pad-1.0.0.tgz")
        return top / "node_modules/.bin"


class Python:
    tools, test, source, dependency = [], "pytest -q", "src/widgets.py", ".venv/bin/pytest"
    correct, wrong = "ANSWER = 42\n", "ANSWER = 41\n"

    def create(self, world, top):
        world.program("python3", f'exec "{os.path.realpath(sys.executable)}" "$@"')
        world.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(need_file("wheels"))}
        (top / "src").mkdir()
        (top / self.source).write_text(self.wrong)
        (top / "pyproject.toml").write_text(
            '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'
            '[project]\nname = "widgets"\nversion = "1"\ndescription = ""\noptional-dependencies.test = ["pytest"]\n'
        )
        (top / "test_widgets.py").write_text(
            "import widgets\n\ndef test_answer():\n    assert f'{widgets.ANSWER:03}' == open('.env').read()\n"
        )
        world.run("python3", "-m", "venv", "--without-pip", ".venv")
        world.run(
            sys.executable, "-m", "pip", "--python", ".venv/bin/python", "install", "--no-compile", "-qe", ".[test]"
        )
        world.env |= {"VIRTUAL_ENV": str(top / ".venv"), "PYTHONPATH": str(top / "src")}
        return top / ".venv/bin"


def ship(world, number, name):
    world.git("switch", "-qc", f"topic-{number}", "main")
    world.commit(world.checkout, name)
    world.git("push", "-qu", "origin", "HEAD")
    return world.forge.add(Pull(number, branch=f"topic-{number}", bare=world.bare())).step("ship").step("review")


@pytest.mark.parametrize("project", [Node(), Python()], ids=["node", "python"])
def test_the_agents_tests_run_on_the_workspaces_code_with_dependencies_that_stay_warm(world, project):
    top = world.checkout
    for name in project.tools:
        (world.bin / name).symlink_to(need(name))
    world.env["PATH"] = f"{project.create(world, top)}:{world.env['PATH']}"  # The service starts in the person's shell.
    (top / project.source).write_text(project.wrong)
    (top / ".gitignore").write_text("node_modules/\n.venv/\n.env\n__pycache__/\n")
    (top / ".worktreeinclude").write_text(".env\n")
    (top / ".env").write_text("042")
    commit_own_skill(world)
    assert "Set setup_command" in world.run("pr-monitor", "init").stdout
    world.git("add", "--all")
    world.git("commit", "-qm", "Add the project")
    world.git("push", "-q")
    assert (
        world.run("sh", "-c", project.test, check=False).returncode == 1
    )  # The checkout's code is wrong, and stays so.
    mend = f"! {project.test} && printf '{project.correct}' > {project.source} && {project.test}"
    world.script(fix=[["shell", f"{mend} && git commit -qam Fix && git push -q"], ["step", "fix"]])
    world.up()

    ship(world, 1, "first.txt")
    first = world.tick(1, timeout=120).runs[0]
    assert first.outcome == "done", world.run("pr-monitor", "logs", 1).stdout
    installed = Path(first.folder, project.dependency).stat()
    ship(world, 2, "second.txt")
    second = world.tick(2, timeout=120).runs[0]
    assert (second.outcome, second.folder) == ("done", first.folder)
    assert Path(first.folder, project.dependency).stat().st_mtime_ns == installed.st_mtime_ns
    assert [path.name for path in Path(first.folder).glob("*.txt")] == ["second.txt"]
