"""Whether a workspace holds anything that exists nowhere else."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from enqueue.programs import ProgramFailed
from worker.workspace.git import Git, split

GIVEN = "refs/pr-monitor"  # Under this, a workspace keeps a ref to each commit that it was given, and did not make.


def changed_files(git: Git) -> list[str]:
    """The files that differ from HEAD or are untracked."""
    options = ("--no-renames", "--ignore-submodules=none", "--untracked-files=all")
    return [entry[3:] for entry in split(git("status", "--porcelain", "-z", *options))]


def unfinished_files(git: Git) -> str | None:
    """The unfinished work in the working tree, in words, or None."""
    if git.is_mid_operation():
        return "a merge or rebase under way"
    if changed_files(git):
        return "changed files"
    if any(not entry.startswith("H") for entry in split(git("ls-files", "-v", "-z"))):  # Such as skip-worktree.
        return "files that git overlooks"
    return None


def unfinished_history(git: Git, pushed: Iterable[str] = ()) -> str | None:
    """The unfinished work in `.git`, in words, or None. `pushed` are commits that the remote is known to have had."""
    if git.resolve("refs/stash"):
        return "a stash"
    if any(_worktree_exists(entry) for entry in git.own_git_dir().glob("worktrees/*")):
        return "a worktree of its own"
    if has_unpushed(git, pushed, "--all"):
        return "unpushed commits"
    for submodule in git.checked_out_submodules():
        if found := unfinished_history(submodule):
            return f"{found} in {submodule.folder.name}"
    return None


def has_unpushed(git: Git, pushed: Iterable[str], *tips: str) -> bool:
    known = "".join(f"^{commit}\n" for commit in pushed)
    safe = ("--not", "--remotes", f"--glob={GIVEN}", "--")
    return bool(git("rev-list", "--max-count=1", "--ignore-missing", "--stdin", *tips, *safe, stdin=known))


def mark_as_given(git: Git) -> None:
    """Remember HEAD, the branches and the tags as safe to lose. The repository must hold nothing of its own."""
    wanted = set(git("for-each-ref", "--format=%(objectname)", "refs/heads", "refs/tags").split())
    wanted.update(filter(None, [git.resolve("HEAD")]))
    present = set(git("for-each-ref", "--format=%(objectname)", GIVEN).split())
    orders = [f"update {GIVEN}/{name} {name}\n" for name in wanted - present]
    orders += [f"delete {GIVEN}/{name}\n" for name in present - wanted]
    git("update-ref", "--stdin", stdin="".join(orders))
    for submodule in git.checked_out_submodules():
        mark_as_given(submodule)


def set_aside(git: Git, destination: Path) -> bool:
    """Copy the changed files to `destination`, and undo the changes. Returns whether it did.

    An unfinished merge and a changed submodule are left alone, since a copy of the files would not save them.
    """
    if git.is_mid_operation() or not (changed := changed_files(git)):
        return False
    submodules = {submodule.folder for submodule in git.checked_out_submodules()}
    if any(git.folder / name in submodules for name in changed):
        return False
    for name in changed:
        source = git.folder / name
        copy = destination / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, copy, symlinks=True, dirs_exist_ok=True)
        elif source.is_file() or source.is_symlink():
            copy.unlink(missing_ok=True)
            shutil.copy2(source, copy, follow_symlinks=False)
    discard_changes(git)
    return True


def discard_changes(git: Git) -> None:
    git("reset", "--quiet", "--hard", "--no-recurse-submodules")
    git("clean", "-ffdq")


def fingerprint(folder: Path) -> str:
    """A hash that changes when anybody commits, edits or adds anything. Empty if the folder cannot be read."""
    try:
        state: list[object] = [Git(folder)("rev-parse", "HEAD")]
        for name in changed_files(Git(folder)):
            state += [name, os.path.lexists(folder / name) and (folder / name).lstat().st_mtime_ns]
    except ProgramFailed, OSError:
        return ""
    return hashlib.sha256(ascii(state).encode()).hexdigest()[:16]


def _worktree_exists(entry: Path) -> bool:
    """`entry` is a folder in `.git/worktrees`, which stays when its worktree is deleted."""
    pointer = entry / "gitdir"
    return pointer.exists() and (entry / pointer.read_text(errors="surrogateescape").strip()).exists()
