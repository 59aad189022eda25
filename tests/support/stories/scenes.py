"""What stories have happen while the model is at work, and the project that one of them needs."""

import json
import threading

EDIT = "Only the first attempt wrote this."


class Interlude:
    """The model thinks until the story has had its turn."""

    def __init__(self):
        self._begun, self._ended = threading.Event(), threading.Event()
        self.has_begun, self.end = self._begun.is_set, self._ended.set

    def __call__(self, pull):
        self._begun.set()
        self._ended.wait()


class MidEdit:
    """Another scene, after an edit that the model never makes again. So that reaches the forge only if it survives."""

    def __init__(self, scene):
        self.scene, self.is_made = scene, False

    def __call__(self, pull):
        if not self.is_made:
            yield f"grep -q '{EDIT}' {pull.file} || echo '{EDIT}' >> {pull.file}"
            self.is_made = True
        yield from self.scene(pull) or ()


def add_a_node_project(team, file):
    """Its test needs an installed package, and passes once `file` is mended."""
    world, top = team.world, team.checkout
    (library := world.root / "left-pad").mkdir()
    (library / "package.json").write_text('{"name": "left-pad", "version": "1.0.0"}')
    (library / "index.js").write_text("module.exports = (text) => ' ' + text;\n")
    world.run("npm", "pack", cwd=library)
    test = f"require('node:assert').match(require('left-pad')(require('fs').readFileSync('{file}')), /mended/);\n"
    with world.witness.person_acts():
        (top / "package.json").write_text(json.dumps({"name": "app", "scripts": {"test": "node --test"}}))
        (top / "app.test.js").write_text(test)
        (top / ".gitignore").write_text("node_modules/\n")
    world.run("npm", "install", "--no-audit", library / "left-pad-1.0.0.tgz", cwd=top)
    team.git("add", "--all")
    team.git("commit", "-qm", "Add the project")
    team.git("push", "-q")
