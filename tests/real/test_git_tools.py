"""The real pre-commit, git-lfs, git-crypt and ssh signing, as a person has them set up."""

import shutil
from pathlib import Path

import pytest

from tests.support.tools import need
from tests.support.workspaces import with_submodule

pytestmark = pytest.mark.long
SCANNER = """repos:
- repo: local
  hooks:
  - {id: secrets, name: secrets, entry: 'SECRET[0-9]', language: pygrep, stages: [commit, push]}
"""


@pytest.fixture
def install(world):
    return lambda name: (world.bin / name).symlink_to(need(name))


def fix(world, command):
    world.script(fix=[["shell", f"{command} && git add --all && git commit -qm Fix && git push -q"], ["step", "fix"]])
    return world.tick().runs[-1]


def test_a_scanner_that_refuses_the_person_refuses_the_agent_and_the_merge(world, install):
    install("pre-commit")
    world.commit(world.checkout, ".pre-commit-config.yaml", SCANNER)
    world.git("push", "-q")
    pull, other = world.reviewed(), world.open_pr(124, mergeable="conflicting").step("ship")
    world.run("pre-commit", "install", "--overwrite", "-t", "pre-commit", "-t", "pre-push")
    (world.checkout / "README.md").write_text("SECRET1\n")
    assert world.run("git", "commit", "-am", "Mine", check=False).returncode == 1
    world.up()

    head = pull.head
    assert (fix(world, "echo SECRET2 > key.txt").outcome, pull.head) == ("failed", head)
    assert "key.txt:1:SECRET2" in world.run("pr-monitor", "logs", 123).stdout
    pull.step("check", 1)
    assert fix(world, "echo harmless > key.txt").outcome == "done"

    world.push_from_elsewhere("main")
    assert world.tick(124).reason == "base-merged"  # The person's edit is not stashed, as it would be in their tree.
    head = world.push_from_elsewhere(other.branch, "leak.txt", "SECRET3\n")
    world.push_from_elsewhere("main", "leak-on-main.txt", "fine\n")
    (world.checkout / ".git/hooks/pre-push").write_text("#!/bin/sh\nexec pre-commit run --all-files >&2\n")
    assert "leak.txt:1:SECRET3" in world.tick(124).message and other.head == head


def test_lfs(world, install):
    install("git-lfs")
    shutil.rmtree(world.checkout / ".git/hooks")
    world.git("lfs", "install")
    world.git("config", "lfs.url", world.bare().as_uri())
    world.git("lfs", "track", "*.bin")
    world.git("add", ".gitattributes")
    world.commit(world.checkout, "model.bin", "weights\n")
    world.git("push", "-q")
    pull = world.reviewed()
    shutil.rmtree(world.bare() / "lfs")  # So the workspace can have it only from the checkout.
    (pull.worktree / "model.bin").touch()
    world.up()

    assert fix(world, "grep -x weights model.bin && echo better > new.bin").outcome == "done"
    assert world.git("show", f"{pull.head}:new.bin", cwd=world.bare()).startswith("version https://git-lfs")
    assert "better\n" in [path.read_text() for path in world.bare().glob("lfs/objects/*/*/*")]
    (pull.worktree / "model.bin").write_text("WEIGHTS\n")
    pull.step("check", 1)
    assert world.tick().reason == "dirty-worktree"


def test_git_crypt(world, install):
    install("git-crypt")
    pull = world.open_pr()
    world.move_to_main_tree(pull)
    world.run("git-crypt", "init")
    world.commit(world.checkout, ".gitattributes", "*.secret filter=git-crypt diff=git-crypt\n")
    world.commit(world.checkout, "db.secret", "made-up\n")
    world.git("push", "-q")
    (world.checkout / "db.secret").touch()
    pull.step("review")
    world.up()

    run = fix(world, "grep -x made-up db.secret && echo also-made-up > api.secret")
    assert run.outcome == "done"
    stored = world.run("sh", "-c", f"git show {pull.head}:api.secret | head -c 9", cwd=world.bare()).stdout
    assert stored == "\0GITCRYPT" and Path(run.folder, "api.secret").read_text() == "also-made-up\n"


def test_ssh_signing_of_a_fix_and_of_a_merge_in_a_project_with_a_submodule(world, install):
    install("ssh-keygen")
    with_submodule(world)
    pull, key = world.reviewed(), world.user / "signing"
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    (world.user / "signers").write_text(f"developer@example.com {key.with_suffix('.pub').read_text()}")
    world.git("config", "--global", "gpg.ssh.allowedSignersFile", world.user / "signers")
    for name, value in {"gpg.format": "ssh", "user.signingKey": key, "commit.gpgSign": "true"}.items():
        world.git("config", name, value)
    world.up()

    assert fix(world, "cat vendor/lib/lib.txt > seen.txt").outcome == "done"
    world.push_from_elsewhere("main")
    pull.change(mergeable="conflicting")
    assert world.tick().reason == "base-merged"
    signatures = world.git("log", "-2", "--first-parent", "--format=%G?", pull.head, cwd=world.bare())
    assert signatures.split() == ["G", "G"] and world.git("show", f"{pull.head}:seen.txt", cwd=world.bare()) == "v1"
