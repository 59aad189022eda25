"""Taking back what a run pushed, with a new commit."""

from collections.abc import Mapping
from pathlib import Path

from enqueue.errors import Problem
from enqueue.ledger.records import Push, Run
from enqueue.programs import ProgramFailed
from worker.workspace.git import SLOW, Git
from worker.workspace.guards import LocalWork
from worker.workspace.merge import with_hooks
from worker.workspace.unfinished import discard_changes, mark_as_given


def commit_revert(folder: Path, run: Run, local: LocalWork, environment: Mapping[str, str], timeout: float) -> str:
    """Commit the revert in a workspace at the PR's head, with the person's hooks and signing. Returns the commit."""
    git = Git(folder)
    try:
        for push in reversed(run.pushes):
            _require_revertible(git, push, local)
            _revert(git, push)
        if git.ask("diff", "--cached", "--quiet") is not None:  # Nothing is staged.
            raise Problem("its changes are already gone from the branch")
        with_hooks(folder, environment, timeout, "commit", "--quiet", "--message", _message(run))
    except Problem:
        discard_changes(git)
        raise
    mark_as_given(git)  # It can be made again, so a push that fails leaves no work to keep.
    return git("rev-parse", "HEAD")


def _require_revertible(git: Git, push: Push, local: LocalWork) -> None:
    if not git.contains("HEAD", push.after):
        raise Problem(f"the branch has been rewritten since, and no longer has its commit {push.after[:7]}")
    if not git.contains(push.after, push.before):
        raise Problem(f"it rewrote the branch, which was at {push.before[:12]}, and this never forces a push")
    base = local.branch.base
    base_ref = local.checkout.tracking_ref(base)
    if git.ask("merge-base", push.before, base_ref) != git.ask("merge-base", push.after, base_ref):
        raise Problem(f"it merged {base}, and a revert of that would take work out of {base} when the PR is merged")


def _revert(git: Git, push: Push) -> None:
    """Revert the push as one change, so that a teammate's commits which the run had to merge are kept."""
    change = git("commit-tree", "--no-gpg-sign", "-m", "Change", "-p", push.before, f"{push.after}^{{tree}}")
    try:
        git("revert", "--no-commit", change, config=["rerere.enabled=false"], timeout=SLOW)
    except ProgramFailed:
        if conflicts := git.conflicted_files():
            raise Problem(f"later work has changed the same lines of {', '.join(conflicts[:20])}") from None
        raise


def _message(run: Run) -> str:
    subject = run.commits[0].subject if run.commits else run.kind
    listed = "".join(f"\n{commit.sha[:12]} {commit.subject}" for commit in run.commits)
    return f'Revert "{subject}"\n\nThis takes back what an agent pushed in a {run.kind}:\n{listed}'
