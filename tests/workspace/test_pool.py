"""Which workspace a run gets, which are deleted, and what becomes of one that is broken."""

import shutil
import subprocess
import time

import pytest

from tests.support.workspaces import prepared, with_submodule, workspace_for
from worker.workspace.pool import KEEP_IDLE, all_workspaces, tidy
from worker.workspace.workspace import Workspace

WORK = {
    "echo mine > work.txt": "changed files",
    "echo mine > new.txt": "changed files",
    "git update-index --assume-unchanged work.txt && echo mine > work.txt": "files that git overlooks",
    "echo mine > work.txt && git stash -q": "a stash",
    "git bisect start": "a merge or rebase under way",
    "git commit -q --allow-empty -m Mine": "unpushed commits",
    "git switch -q --detach && git commit -q --allow-empty -m Mine": "unpushed commits",
    "git commit -q --allow-empty -m Mine && git tag mine && git reset -q --hard HEAD^": "unpushed commits",
    "echo try >> .git/info/exclude && git worktree add -q try && echo mine > try/work.txt": "a worktree of its own",
    "echo mine > vendor/lib/lib.txt": "changed files",
    "cd vendor/lib && git branch mine $(git commit-tree -m Mine HEAD^{tree})": "unpushed commits in lib",
    "echo mine > work.txt && rm -rf .git": "files that git cannot read",
}
DAMAGE = [
    "echo junk > .git/HEAD",
    "echo junk > .git/index",
    "echo [junk > .git/config",
    "rm -rf .git/objects/??",
    "rm -rf .git",
    ": > .git/index.lock",
    "rm -rf ../*.notes",
    'rm -rf "$PWD"',
]


def delete_all_that_may_go(world):
    tidy(world.home, most_idle=0, is_reserved=lambda _: False)


def is_whole(world, folder, pull):
    state = world.git("status", "--porcelain", "--branch", cwd=folder)
    return (
        state == f"## {pull.branch}...origin/{pull.branch}" and world.git("rev-parse", "HEAD", cwd=folder) == pull.head
    )


@pytest.mark.parametrize("work", WORK)
def test_one_that_holds_work_is_neither_reused_nor_deleted(world, work):
    if "vendor" in work:
        with_submodule(world)
    pull = world.reviewed()
    folder = workspace_for(world, pull)
    tidy(world.home, most_idle=1, is_reserved=lambda _: False)  # It was seen to be clean, before the work was done.
    world.run("sh", "-c", work, cwd=folder)
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert folder not in (workspace_for(world, world.reviewed(124)), workspace_for(world, pull))
    delete_all_that_may_go(world)
    assert [(each.path, each.state.holds) for each in all_workspaces(world.home)] == [(folder, WORK[work])]
    assert {path: path.read_bytes() for path in files} == files


def test_what_was_pushed_is_no_work_even_after_a_forced_push(world):
    pull = world.reviewed()
    folder = workspace_for(world, pull)
    world.commit(folder, "fixed.txt")
    world.git("push", "-q", cwd=folder)
    world.commit(pull.worktree, "rewritten.txt")
    world.git("push", "-qf", cwd=pull.worktree)
    world.git("fetch", "-q", cwd=folder)
    assert workspace_for(world, pull) == folder and is_whole(world, folder, pull)


@pytest.mark.parametrize("damage", DAMAGE)
def test_one_that_is_broken_is_made_again(world, damage):
    world.git("init", "-q", world.root, cwd=world.root)  # So `home` is inside a repository, as with dotfiles.
    pull = world.reviewed()
    folder = workspace_for(world, pull)
    tidy(world.home, most_idle=1, is_reserved=lambda _: False)
    world.run("sh", "-c", damage, cwd=folder)
    assert workspace_for(world, pull) == folder and is_whole(world, folder, pull)


class CutShort(BaseException):
    """Nothing catches this, as nothing would catch SIGKILL."""


@pytest.mark.long
@pytest.mark.parametrize("warm", [False, True])
def test_one_whose_making_is_cut_short_at_any_step_is_made_again(world, monkeypatch, warm):
    with_submodule(world)
    world.git("tag", "private", world.commit(world.checkout, "unpushed.txt"))
    world.git("reset", "-q", "--hard", "origin/main")
    pulls, start, left = [world.reviewed(1), world.reviewed(2)], subprocess.Popen, None
    reads = {"rev-parse", "config", "for-each-ref", "check-ref-format", "rev-list", "ls-files", "status", "ls-remote"}

    def start_or_die(command, **options):
        nonlocal left
        changes_the_workspace = str(world.home) in "".join(command[:3]) and not reads.intersection(command)
        if left is not None and changes_the_workspace and (left := left - 1) < 0:
            left = None
            raise CutShort
        return start(command, **options)

    monkeypatch.setattr(subprocess, "Popen", start_or_die)
    for step in range(100):
        if warm:
            workspace_for(world, pulls[0]) if step == 0 else pulls.reverse()
        else:
            shutil.rmtree(world.home, ignore_errors=True)
        left = step
        try:
            workspace_for(world, pulls[1])
            break
        except CutShort:
            folder = workspace_for(world, pulls[1])
        assert is_whole(world, folder, pulls[1]) and (folder / "vendor/lib/lib.txt").exists(), step
        assert [each.path for each in all_workspaces(world.home)] == [folder], step
    assert 10 < step < 99


def test_a_failed_fetch_costs_neither_the_workspace_nor_its_dependencies(world):
    world.commit(world.checkout, ".gitignore", "warm\n")
    pull = world.reviewed()
    (workspace_for(world, pull) / "warm").touch()
    pull.change(pinned=pull.head)
    away = world.bare().rename(world.root / "away")
    with pytest.raises(Exception, match="does not appear to be a git repository"):
        workspace_for(world, pull)
    away.rename(world.bare())
    assert (workspace_for(world, pull) / "warm").exists()


def test_only_so_many_idle_ones_are_kept_and_for_14_days(world):
    pulls = [world.open_pr(number) for number in (1, 2, 3)]
    with prepared(world, pulls[0]) as old, prepared(world, pulls[1]) as newer, prepared(world, pulls[2]) as newest:
        delete_all_that_may_go(world)
        assert all_workspaces(world.home) == [newest, newer, old]
    tidy(world.home, most_idle=2, is_reserved=lambda workspace: workspace == old)
    assert len(all_workspaces(world.home)) == 3
    tidy(world.home, most_idle=2, is_reserved=lambda _: False)
    assert all_workspaces(world.home) == [newest, newer]
    newer.update(used_at=time.time() - KEEP_IDLE - 1)
    tidy(world.home, most_idle=2, is_reserved=lambda _: False)
    assert all_workspaces(world.home) == [newest]


def test_one_that_a_person_is_in_is_left_alone(world):
    pull = world.reviewed()
    folder = workspace_for(world, pull)
    world.spawn("sleep", 600, cwd=folder)
    assert workspace_for(world, pull) != folder
    delete_all_that_may_go(world)
    assert all_workspaces(world.home) == [Workspace(folder)]
