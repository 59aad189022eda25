"""The guards around a person's work, and the choice of where to act."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from enqueue.programs import ProgramFailed, git
from worker.git.branch import Branch, Worktree
from worker.git.clone import PrivateClone
from worker.policy.obstacles import Obstacle


@dataclass(frozen=True)
class Workplace:
    branch: Branch
    head: str
    worktree: Worktree | None  # One that an agent may use.
    clone: PrivateClone

    def prepare(self) -> Path:
        """A folder with the branch checked out at the head."""
        self.branch.download(self.head)
        if self.worktree:
            try:
                catch_up(self.worktree, self.branch, self.head)
                return self.worktree.path
            except ProgramFailed:
                pass  # An ignored file of the person's is in the way, or they have just begun to type.
        self.clone.check()
        return self.clone.check_out(self.branch, self.head)


def choose_workplace(action: str, branch: Branch, head: str, clone: PrivateClone, isolate: bool) -> Workplace:
    worktrees = branch.worktrees()
    try:
        guard(branch, worktrees, head)
    except Obstacle:
        if action == "fix":
            raise
        worktrees = []  # A review changes nothing, so it only has to keep out of the person's way.
    usable = (tree for tree in worktrees if not (isolate or tree.is_main or tree.changes(untracked=True)))
    worktree = next(usable, None)
    if not worktree:
        clone.check()
    return Workplace(branch, head, worktree, clone)


def guard(branch: Branch, worktrees: list[Worktree], head: str) -> None:
    """Refuse to move a branch that a person has unfinished work on."""
    for worktree in worktrees:
        if worktree.is_dirty():
            message = f"{worktree.path} has changes, or a merge or rebase under way. Commit and push, or undo them."
            raise Obstacle("dirty-worktree", message)
    if count := branch.unpushed(head):
        message = f"The local {branch.name} has {count} commit(s) that {branch.remote} lacks. Push or drop them."
        raise Obstacle("unpushed-commits", message)


def catch_up(worktree: Worktree, branch: Branch, commit: str) -> None:
    if git(worktree.path, "symbolic-ref", "HEAD") != branch.ref:
        raise ProgramFailed(f"{worktree.path} has left {branch.name}")
    if branch.resolve(branch.ref) != commit:
        worktree.fast_forward(commit)
        git(branch.git_dir, "update-ref", branch.tracking_ref, commit)
    if branch.resolve(branch.ref) != commit:
        raise ProgramFailed(f"{worktree.path} has new commits")


def fingerprint(folder: Path) -> str:
    """Changes when an agent commits, edits or adds anything. Empty if the folder cannot be read."""
    try:
        state = git(folder, "rev-parse", "HEAD") + Worktree(folder, is_main=False).changes(untracked=True)
    except ProgramFailed:
        return ""
    return hashlib.sha256(ascii(state).encode()).hexdigest()[:16]
