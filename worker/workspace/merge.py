"""Merging a PR's base into its branch."""

from collections.abc import Mapping
from pathlib import Path

from enqueue.programs import ProgramFailed, output_of
from worker.workspace.errors import MergeConflict, NoWorktree
from worker.workspace.git import Git, split
from worker.workspace.guards import LocalWork
from worker.workspace.scratch import scratch_repository
from worker.workspace.unfinished import mark_as_given


def needs_merge(local: LocalWork) -> bool:
    """False if the branch already has all of its base: the forge's word on the conflict is out of date."""
    checkout, branch = local.checkout, local.branch
    if not local.worktrees:
        raise NoWorktree(
            f"It conflicts with {branch.base}, and no worktree has {branch.name}. Check it out, or merge by hand."
        )
    local.require_none()
    if not (base_head := checkout.remote_head(branch.base)):
        raise ProgramFailed(f"{checkout.remote} has no branch {branch.base}")
    checkout.download(branch.name, branch.head)
    checkout.download(branch.base, base_head)
    if checkout.git.contains(branch.head, base_head):
        return False
    if checkout.git.ask("merge-base", branch.head, base_head):  # A shallow checkout cannot tell. The workspace will.
        with scratch_repository(checkout, branch.head) as scratch:
            _require_no_conflict(scratch, branch.head, base_head, branch.base)
    return True


def merge_and_push(folder: Path, local: LocalWork, environment: Mapping[str, str], timeout: float) -> str:
    """With the person's hooks and signing. Returns the merge commit."""
    branch, git = local.branch, Git(folder)

    def with_hooks(*arguments: str) -> None:
        name = f"git {arguments[0]}"
        output_of("git", *arguments, cwd=folder, name=name, environment=environment, timeout=timeout)

    base = local.checkout.tracking_ref(branch.base)
    _require_no_conflict(git, branch.head, base, branch.base)
    message = f"Merge branch '{branch.base}' into {branch.name}"
    with_hooks("merge", "--quiet", "--no-ff", "--commit", "--no-squash", "--no-edit", "-m", message, base)
    mark_as_given(git)  # It can be merged again, so a push that fails leaves no work to keep.
    with_hooks("push", "--quiet")
    return git("rev-parse", "HEAD")


def _require_no_conflict(git: Git, head: str, base: str, base_name: str) -> None:
    try:
        git("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", head, base)
    except ProgramFailed as failure:
        if failure.status != 1 or not failure.output:
            raise
        files = ", ".join(split(failure.output)[1:])
        raise MergeConflict(f"Merging {base_name} needs a person. It conflicts in: {files}") from None
