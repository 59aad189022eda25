"""Merging a PR's base into its branch, worked out without touching a file."""

from dataclasses import dataclass, replace

from enqueue.programs import ProgramFailed, ask_git, git
from worker.git.branch import Branch, Worktree
from worker.git.workplace import catch_up, guard
from worker.policy.obstacles import Obstacle


@dataclass(frozen=True)
class Merge:
    branch: Branch
    worktree: Worktree
    head: str
    base: str
    base_head: str
    tree: str

    def push(self) -> str:
        """Commit it, push that one branch, and say what happened."""
        branch = self.branch
        sign = ["-S"] if ask_git(branch.folder, "config", "--type=bool", "commit.gpgSign") == "true" else []
        message = f"Merge branch '{self.base}' into {branch.name}"
        parents = ("-p", self.head, "-p", self.base_head)
        commit = git(self.worktree.path, "commit-tree", *sign, *parents, "-m", message, self.tree)
        only_this = ("--no-follow-tags", "--recurse-submodules=no")
        git(branch.folder, "push", "--quiet", *only_this, branch.remote, f"{commit}:{branch.ref}")
        done = f"Merged {self.base} into {branch.name} as {commit[:7]}, and pushed it."
        try:
            catch_up(self.worktree, branch, commit)
        except ProgramFailed as failure:
            return f"{done} {self.worktree.path} is left behind it ({failure})."
        return done


def plan_merge(branch: Branch, head: str, base_name: str) -> Merge | None:
    """None if the branch already has all of its base: the forge's word on the conflict is out of date."""
    worktrees = branch.worktrees()
    if not worktrees:
        message = f"It conflicts with {base_name}, and no worktree has {branch.name}. Check it out, or merge by hand."
        raise Obstacle("no-worktree", message)
    guard(branch, worktrees, head)
    base = replace(branch, name=base_name)
    if not (base_head := base.remote_head()):
        raise ProgramFailed(f"{branch.remote} has no branch {base_name}")
    branch.download(head)
    base.download(base_head)
    if ask_git(branch.git_dir, "merge-base", "--is-ancestor", base_head, head) is not None:
        return None
    try:
        tree = git(
            worktrees[0].path, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", head, base_head
        )
    except ProgramFailed as failure:
        if failure.status != 1 or not failure.output:
            raise
        files = ", ".join(filter(None, failure.output.split("\0")[1:]))
        raise Obstacle("merge-conflict", f"Merging {base_name} needs a person. It conflicts in: {files}") from None
    return Merge(branch, worktrees[0], head, base_name, base_head, tree.rstrip("\0"))
