"""Every way that we know of to have a PR's branch checked out. Each gives the folder where the person works."""

import shutil

import pytest

from tests.support.workspaces import local_work, workspace_for
from worker.workspace.errors import DirtyWorktree

LAYOUTS = {}


def layout(function):
    LAYOUTS[function.__name__] = function
    return function


def cloned(world, pull, *options, name="clone"):
    world.git("config", "uploadpack.allowFilter", "true", cwd=world.bare())
    world.git("clone", "-q", "--no-local", f"--branch={pull.branch}", *options, world.url(), world.code / name)
    return world.code / name


def worktree_of(world, pull, git_dir):
    world.git(f"--git-dir={git_dir}", "worktree", "add", "-q", world.code / "topic", pull.branch)
    return world.code / "topic"


@layout
def main_working_tree(world, pull):
    return world.move_to_main_tree(pull)


@layout
def linked_worktree(world, pull):
    return pull.worktree


@layout
def worktree_inside_the_checkout(world, pull):
    inside = world.checkout / ".claude/worktrees/topic"
    inside.parent.mkdir(parents=True)
    world.git("worktree", "move", pull.worktree, inside)
    return inside


@layout
def worktree_moved_with_mv(world, pull):
    return pull.worktree.rename(world.code / "moved")


@layout
def separate_clone_where_a_worktree_was(world, pull):
    shutil.rmtree(pull.worktree)
    world.git("clone", "-q", f"--branch={pull.branch}", world.url(), pull.worktree)
    return pull.worktree


@layout
def behind_a_symlink(world, pull):
    (world.code / "link").symlink_to(pull.worktree)
    return world.code / "link"


@layout
def other_local_name(world, pull):
    world.git("branch", "-m", "pr-123", cwd=pull.worktree)
    return pull.worktree


@layout
def other_local_name_without_upstream(world, pull):
    world.git("branch", "--unset-upstream", cwd=other_local_name(world, pull))
    return pull.worktree


@layout
def detached_head(world, pull):
    world.git("switch", "-q", "--detach", cwd=pull.worktree)
    return pull.worktree


@layout
def upstream_is_main(world, pull):
    world.git("branch", "--set-upstream-to=origin/main", cwd=pull.worktree)
    world.git("config", "--global", "push.default", "upstream")
    return pull.worktree


@layout
def pushes_everything_elsewhere(world, pull):
    world.git("init", "-q", "--bare", world.root / "fork.git")
    world.git("remote", "add", "upstream", world.root / "fork.git")
    world.git("tag", "-am", "Private", "private", cwd=pull.worktree)
    for key, value in {
        "remote.pushDefault": "upstream",
        f"branch.{pull.branch}.pushRemote": "upstream",
        "remote.origin.push": "HEAD:refs/heads/main",
        "remote.origin.mirror": "true",
        "push.followTags": "true",
    }.items():
        world.git("config", key, value)
    return pull.worktree


@layout
def global_push_refspec(world, pull):
    world.git("config", "--global", "remote.origin.push", "HEAD:refs/heads/main")
    return pull.worktree


@layout
def remote_of_another_name(world, pull):
    world.git("remote", "rename", "origin", "work/forge")
    return pull.worktree


@layout
def shallow(world, pull):
    return cloned(world, pull, "--depth=1")


@layout
def single_branch_of_main(world, pull):
    folder = cloned(world, pull, "--single-branch", "--branch=main")
    world.git("fetch", "-q", "origin", f"{pull.branch}:{pull.branch}", cwd=folder)
    world.git("switch", "-q", pull.branch, cwd=folder)
    return folder


@layout
def blobless(world, pull):
    return cloned(world, pull, "--filter=blob:none")


@layout
def treeless_and_sparse(world, pull):
    return cloned(world, pull, "--filter=tree:0", "--sparse")


@layout
def borrowed_objects(world, pull):
    return cloned(world, pull, f"--reference={world.checkout}")


@layout
def separate_git_dir(world, pull):
    return cloned(world, pull, f"--separate-git-dir={world.code}/apart.git")


@layout
def bare_with_worktrees_and_safe_bare_repository(world, pull):
    folder = worktree_of(world, pull, cloned(world, pull, "--bare", name=".bare"))
    world.git("config", "--global", "safe.bareRepository", "explicit")
    return folder


@layout
def mirror_with_worktrees(world, pull):
    return worktree_of(world, pull, cloned(world, pull, "--mirror", name="mirror.git"))


@layout
def submodule_of_another_project(world, pull):
    world.git("init", "-q", outer := world.code / "outer")
    add = ("submodule", "-q", "add", "-b", pull.branch, world.url(), "lib")
    world.git("-c", "protocol.file.allow=always", *add, cwd=outer)
    return outer / "lib"


@layout
def worktree_config_and_fsmonitor(world, pull):
    world.program("monitor", "exit 1")
    world.git("config", "extensions.worktreeConfig", "true")
    world.git("config", "--worktree", "core.fsmonitor", world.bin / "monitor", cwd=pull.worktree)
    world.git("config", "status.showUntrackedFiles", "no")
    return pull.worktree


@layout
def stale_index_lock(world, pull):
    (world.checkout / ".git/index.lock").touch()
    return pull.worktree


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_dirty_tree_holds_the_fix_and_then_two_rounds_pass(world, name):
    """The guard, the workspace and an agent's bare `git push`. test_runs.py has them on the service."""
    (world.checkout / "deep").mkdir()
    world.commit(world.checkout, "deep/file.txt")
    world.git("push", "-q")
    pull = world.reviewed()
    folder = LAYOUTS[name](world, pull)
    reviewed, saved, workspaces = pull.head, (folder / "work.txt").read_text(), []
    others = [ref for ref in world.remote_refs() if pull.branch not in ref]

    (folder / "work.txt").write_text("half-typed")
    with world.witness.watching(), pytest.raises(DirtyWorktree):
        local_work(world, pull, folder).require_none()
    (folder / "work.txt").write_text(saved)
    for round in (1, 2):
        with world.witness.watching():
            local = local_work(world, pull, folder)
            local.checkout.require_head(local.branch)
            local.require_none()
        workspaces.append(workspace := workspace_for(world, pull, folder))
        assert (workspace / "deep/file.txt").exists()
        assert world.git("merge-base", f"{local.checkout.remote}/main", "HEAD", cwd=workspace)
        world.commit(workspace, "fixed.txt")
        world.git("push", "-q", cwd=workspace)
        pull.step("fix", round).step("check", round)

    assert workspaces[0] == workspaces[1] and world.on_remote("rev-parse", f"{pull.head}~2") == reviewed
    assert [ref for ref in world.remote_refs() if pull.branch not in ref] == others
