"""Merging a PR's base into its branch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from enqueue.programs import ProgramFailed, output_of
from enqueue.targets import Branch
from worker.workspace.checkout import UserCheckout
from worker.workspace.errors import GitRefused, MergeConflict, NoWorktree
from worker.workspace.git import SLOW, Git, split
from worker.workspace.guards import LocalWork
from worker.workspace.scratch import scratch_repository
from worker.workspace.unfinished import mark_as_given


@dataclass(frozen=True)
class TrialMerge:
    is_needed: bool = True  # False if the branch has all of its base, so the forge's conflict is out of date.
    is_clean: bool = False
    conflicts: list[str] = field(default_factory=list)  # Also empty if the history is too shallow to try.


def require_worktree(local: LocalWork) -> None:
    if not local.worktrees:
        base = local.branch.base
        name = local.branch.name
        raise NoWorktree(f"It conflicts with {base}, and no worktree has {name}. Check it out, or merge by hand.")


def trial_merge(checkout: UserCheckout, branch: Branch) -> TrialMerge:
    """Find out what merging the base would do, without touching any working tree."""
    if not (base_head := checkout.remote_head(branch.base)):
        raise ProgramFailed(f"{checkout.remote} has no branch {branch.base}")
    checkout.download(branch.name, branch.head)
    checkout.download(branch.base, base_head)
    if checkout.git.contains(branch.head, base_head):
        return TrialMerge(is_needed=False)
    if not checkout.git.ask("merge-base", branch.head, base_head):  # The checkout is shallow.
        return TrialMerge()
    with scratch_repository(checkout, branch.head) as scratch:
        conflicts = _conflicts(scratch, branch.head, base_head)
    return TrialMerge(is_clean=not conflicts, conflicts=conflicts)


def require_no_conflict(conflicts: list[str] | None, base: str) -> None:
    if conflicts:
        raise MergeConflict(f"Merging {base} needs a person. It conflicts in: {', '.join(conflicts)}")


def start_merge(folder: Path, local: LocalWork) -> None:
    """Start merging the base in a workspace, and leave the merge for an agent to finish."""
    try:
        Git(folder)("merge", "--no-commit", *_merge_arguments(local), timeout=SLOW)
    except ProgramFailed:
        if not Git(folder).is_mid_operation():
            raise


def merge_base(folder: Path, local: LocalWork, environment: Mapping[str, str], timeout: float) -> str:
    """Merge the base in a workspace, with the person's hooks and signing. Returns the merge commit."""
    branch = local.branch
    git = Git(folder)
    require_no_conflict(_conflicts(git, branch.head, local.checkout.tracking_ref(branch.base)), branch.base)
    with_hooks(folder, environment, timeout, "merge", "--commit", *_merge_arguments(local))
    mark_as_given(git)  # It can be merged again, so a push that fails leaves no work to keep.
    return git("rev-parse", "HEAD")


def push_branch(folder: Path, environment: Mapping[str, str], timeout: float) -> None:
    with_hooks(folder, environment, timeout, "push", "--quiet")


def with_hooks(folder: Path, environment: Mapping[str, str], timeout: float, *arguments: str) -> None:
    """Run git with the person's hooks, which `Git` turns off."""
    try:
        output_of("git", *arguments, cwd=folder, name=f"git {arguments[0]}", environment=environment, timeout=timeout)
    except ProgramFailed as failure:
        if failure.status == 1:  # A hook or the remote said no. Where it cannot be reached, git gives 128.
            raise GitRefused(f"{failure} {failure.output}".strip()) from None
        raise


def _merge_arguments(local: LocalWork) -> list[str]:
    message = f"Merge branch '{local.branch.base}' into {local.branch.name}"
    options = ["--quiet", "--no-ff", "--no-squash", "--no-edit"]
    return [*options, "-m", message, local.checkout.tracking_ref(local.branch.base)]


def _conflicts(git: Git, head: str, base: str) -> list[str]:
    try:
        git("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", head, base)
    except ProgramFailed as failure:
        if failure.status != 1 or not failure.output:
            raise
        _tree, *paths = split(failure.output)
        return paths or ["a folder that was renamed"]
    return []
