"""Merging a PR's base into its branch."""

from collections.abc import Mapping
from pathlib import Path

from enqueue.programs import ProgramFailed, output_of
from worker.workspace.errors import GitRefused, MergeConflict, NoWorktree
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


def merge_base(folder: Path, local: LocalWork, environment: Mapping[str, str], timeout: float) -> str:
    """In a workspace, with the person's hooks and signing. Returns the merge commit."""
    branch, git, base = local.branch, Git(folder), local.checkout.tracking_ref(local.branch.base)
    _require_no_conflict(git, branch.head, base, branch.base)
    options = ("--quiet", "--no-ff", "--commit", "--no-squash", "--no-edit")
    message = f"Merge branch '{branch.base}' into {branch.name}"
    _with_hooks(folder, environment, timeout, "merge", *options, "-m", message, base)
    mark_as_given(git)  # It can be merged again, so a push that fails leaves no work to keep.
    return git("rev-parse", "HEAD")


def push_merge(folder: Path, environment: Mapping[str, str], timeout: float) -> None:
    _with_hooks(folder, environment, timeout, "push", "--quiet")


def _with_hooks(folder: Path, environment: Mapping[str, str], timeout: float, *arguments: str) -> None:
    try:
        output_of("git", *arguments, cwd=folder, name=f"git {arguments[0]}", environment=environment, timeout=timeout)
    except ProgramFailed as failure:
        if failure.status == 1:  # A hook or the remote said no. Where it cannot be reached, git gives 128.
            raise GitRefused(f"{failure} {failure.output}".strip()) from None
        raise


def _require_no_conflict(git: Git, head: str, base: str, base_name: str) -> None:
    try:
        git("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", head, base)
    except ProgramFailed as failure:
        if failure.status != 1 or not failure.output:
            raise
        files = ", ".join(split(failure.output)[1:])
        raise MergeConflict(f"Merging {base_name} needs a person. It conflicts in: {files}") from None
