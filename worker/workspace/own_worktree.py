"""With `isolate = false`: whether an agent may work in the person's own worktree."""

from enqueue.errors import Problem
from worker.workspace.changes import has_changes
from worker.workspace.checkout import Worktree
from worker.workspace.git import branch_ref
from worker.workspace.guards import LocalWork


class Unusable(Problem):
    """The agent cannot work there, and gets a workspace after all. The message says why."""


def usable_worktree(local: LocalWork) -> Worktree:
    branch = local.branch
    linked = (tree for tree in local.checkout.worktrees if tree.ref == branch_ref(branch.name) and not tree.is_main)
    if not (worktree := next(linked, None)):
        raise Unusable(f"No linked worktree has {branch.name}.")
    if worktree.git.resolve("HEAD") != branch.head:
        raise Unusable(f"{worktree.path} is not at the PR's head.")
    if not _pushes_only_itself(worktree, branch.name, local.checkout.remote):
        raise Unusable(f"In {worktree.path}, git push is not set to move {branch.name} alone.")
    if has_changes(local.checkout, worktree.git, untracked=True):
        raise Unusable(f"{worktree.path} has changed or untracked files.")
    return worktree


def _pushes_only_itself(worktree: Worktree, name: str, remote: str) -> bool:
    config = dict(worktree.git.config())
    push_remote = config.get(f"branch.{name}.pushremote") or config.get("remote.pushdefault") or remote
    upstream = config.get(f"branch.{name}.remote"), config.get(f"branch.{name}.merge")
    return (
        upstream == (remote, branch_ref(name))
        and push_remote == remote
        and config.get("push.default") not in ("matching", "nothing")
        and not config.keys() & {f"remote.{remote}.push", f"remote.{remote}.mirror", "push.followtags"}
    )
