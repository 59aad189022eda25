"""What counts as a person's unfinished work, with real git."""

import os
import shutil

import pytest

from enqueue.errors import Problem
from tests.support.workspaces import local_work, with_submodule
from worker.workspace.own_worktree import Unusable, usable_worktree


@pytest.fixture
def pull(world):
    return world.reviewed()


def held_by(world, pull, folder=None):
    with world.witness.watching():
        try:
            local_work(world, pull, folder).require_none()
        except Problem as problem:
            return type(problem).__name__
    return None


def rebase_on_the_forge(world, pull, amend=False):
    world.push_from_elsewhere("main")
    world.git("clone", "-q", "-b", pull.branch, world.url(), other := world.root / "other")
    world.git("rebase", "-q", "origin/main", cwd=other)
    if amend:
        (other / "work.txt").write_text("resolved\n")
        world.git("commit", "-qa", "--amend", "--no-edit", cwd=other)
    world.git("push", "-qf", cwd=other)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("true", None),
        ("echo mine > untracked.txt", None),
        ("echo mine > work.txt && git stash -q", None),
        ("git switch -qc stacked && git commit -q --allow-empty -m Next && echo mine > work.txt", None),
        ("git switch -q --detach main && echo mine > README.md", None),
        ("echo mine > work.txt", "DirtyWorktree"),
        ("echo mine > README.md", "DirtyWorktree"),
        ("echo mine > new.txt && git add new.txt", "DirtyWorktree"),
        ("echo mine > new.txt && git add -N new.txt", "DirtyWorktree"),
        ("rm work.txt", "DirtyWorktree"),
        ("chmod +x work.txt", "DirtyWorktree"),
        ("git rebase --exec false main; true", "DirtyWorktree"),
        ("git bisect start", "DirtyWorktree"),
        ("git commit -q --allow-empty -m Mine", "UnpushedCommits"),
        ("git commit -q --allow-empty -m Mine && git branch -m mine", "UnpushedCommits"),
        ("git commit -q --allow-empty -m Mine && git switch -q --detach main", "UnpushedCommits"),
        ("git switch -q --detach && git commit -q --allow-empty -m Mine", "UnpushedCommits"),
        ("echo mine > work.txt && git commit -qa --amend --no-edit", "UnpushedCommits"),
    ],
)
def test_what_holds_a_fix(world, pull, command, expected):
    world.run("sh", "-c", command, cwd=pull.worktree)
    assert held_by(world, pull) == expected


def test_a_filtered_file_that_was_only_touched_is_no_change(world, pull):
    world.git("config", "filter.tripwire.clean", "tr a-z A-Z")
    world.commit(pull.worktree, "README.md", "lower case\n")
    world.git("push", "-q", cwd=pull.worktree)
    os.utime(pull.worktree / "README.md", (1, 1))
    assert held_by(world, pull) is None
    (pull.worktree / "README.md").write_text("other case\n")
    assert held_by(world, pull) == "DirtyWorktree"


@pytest.mark.parametrize("evidence", ["a block", "the reflog", "the patch"])
def test_a_commit_that_has_been_on_the_remote_is_not_unpushed(world, pull, evidence):
    rebase_on_the_forge(world, pull, amend=evidence != "the patch")
    world.git("fetch", "-q")
    if evidence != "a block":
        pull.notes.clear()
    if evidence != "the reflog":
        world.git("reflog", "expire", "--expire=all", "--all")
    assert held_by(world, pull) is None
    world.commit(pull.worktree, "mine.txt")
    assert held_by(world, pull) == "UnpushedCommits"


def test_a_fresh_clones_tracking_branch_has_no_reflog_yet_tells_what_was_pushed(world, pull):
    world.git("clone", "-q", "-b", pull.branch, world.url(), clone := world.code / "fresh")
    rebase_on_the_forge(world, pull, amend=True)
    pull.notes.clear()
    world.git("fetch", "-q", cwd=clone)
    assert held_by(world, pull, clone) is None


def test_another_clone_at_a_worktrees_old_path_is_not_taken_for_it(world, pull):
    shutil.rmtree(pull.worktree)
    world.git("clone", "-q", "-b", pull.branch, world.url(), pull.worktree)
    world.commit(pull.worktree, "private.txt")
    with pytest.raises(Unusable, match="No linked worktree"):
        usable_worktree(local_work(world, pull))


def test_work_in_a_submodule_holds_but_one_that_is_merely_behind_does_not(world):
    library = with_submodule(world)
    pull = world.reviewed()
    inside = pull.worktree / "vendor/lib"
    world.git("submodule", "-q", "update", "--init", cwd=pull.worktree)
    newer = world.commit(library, "lib.txt", "v2\n")
    world.git("update-index", "--cacheinfo", f"160000,{newer},vendor/lib", cwd=pull.worktree)
    world.git("commit", "-qm", "Take the newer library", cwd=pull.worktree)
    world.git("push", "-q", cwd=pull.worktree)
    assert held_by(world, pull) is None
    (inside / "lib.txt").write_text("mine")
    assert held_by(world, pull) == "DirtyWorktree"
    world.git("commit", "-qam", "Mine", cwd=inside)
    assert held_by(world, pull) == "DirtyWorktree"


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("git switch -q --detach", "No linked worktree has topic-123"),
        ("git reset -q --hard main", "is not at the PR's head"),
        ("echo mine > notes.txt", "has changed or untracked files"),
        ("git branch -qu origin/main", "git push is not set to move topic-123 alone"),
        ("git config remote.origin.push HEAD:main", "git push is not set"),
        ("git config push.default matching", "git push is not set"),
    ],
)
def test_when_the_persons_worktree_will_not_do_for_an_agent(world, pull, command, why):
    assert usable_worktree(local_work(world, pull)).path == pull.worktree
    world.run("sh", "-c", command, cwd=pull.worktree)
    with pytest.raises(Unusable, match=why):
        usable_worktree(local_work(world, pull))


@pytest.mark.parametrize("branch", ["a:refs/heads/main", "*", "../main", "a b", "a\0b"])
def test_a_name_that_git_would_read_as_more_than_a_branch_is_refused(world, pull, branch):
    assert held_by(world, pull.change(pinned=pull.head, branch=branch)) == "GitRefused"
