"""Finding the person's unfinished work on a PR's branch, so that no fix or merge races with it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from enqueue.targets import Branch
from worker.workspace.changes import has_changes
from worker.workspace.checkout import UserCheckout, Worktree
from worker.workspace.errors import DirtyWorktree, UnpushedCommits
from worker.workspace.git import branch_ref


@dataclass(frozen=True)
class LocalWork:
    """What the checkout has of one PR's branch."""

    checkout: UserCheckout
    branch: Branch
    agents_own: Path | None = None  # A worktree where all that is unfinished is our own agent's.

    def require_none(self) -> None:
        agents_refs = {worktree.ref for worktree in self.worktrees if worktree.path == self.agents_own}
        for worktree in self.worktrees:
            if worktree.path != self.agents_own and has_changes(self.checkout, worktree.git):
                raise DirtyWorktree(
                    f"{worktree.path} has changes, or a merge or rebase under way. Commit and push, or undo them."
                )
        tips = {f"The local {ref.removeprefix('refs/heads/')}": ref for ref in self.refs if ref not in agents_refs}
        tips |= {str(tree.path): tree.git("rev-parse", "HEAD") for tree in self.worktrees if not tree.ref}
        for name, tip in tips.items():
            if count := self._count_unpushed(tip):
                raise UnpushedCommits(
                    f"{name} has {count} commit(s) that {self.checkout.remote} lacks. Push or drop them."
                )

    @cached_property
    def worktrees(self) -> list[Worktree]:
        """Those on one of the `refs`, and those that are detached on top of the PR."""
        return [
            worktree
            for worktree in self.checkout.worktrees
            if worktree.ref in self.refs or (not worktree.ref and self._is_detached_on_top(worktree))
        ]

    @cached_property
    def refs(self) -> list[str]:
        """The local branches that stand for the PR's, whatever they are called."""
        git, remote = self.checkout.git, self.checkout.remote
        ref, base = branch_ref(self.branch.name), branch_ref(self.branch.base)
        config, local = dict(self.checkout.config), git("for-each-ref", "--format=%(refname)", "refs/heads").split("\n")

        def upstream(local_ref: str) -> tuple[str | None, str | None]:
            section = f"branch.{local_ref.removeprefix('refs/heads/')}"
            return config.get(f"{section}.remote"), config.get(f"{section}.merge")

        if named := [each for each in local if each == ref or upstream(each) == (remote, ref)]:
            return named
        # After `git push origin mine:theirs`, only the commits tell. With a named one, these would be stacked on it.
        if not (heads := [f"--contains={head}" for head in self._pushed_heads if git.resolve(head)]):
            return []
        on_top = git("for-each-ref", "--format=%(refname)", *heads, "refs/heads").split()
        return [each for each in on_top if each != base and not _has_its_own(upstream(each)[1], base)]

    @cached_property
    def _pushed_heads(self) -> list[str]:
        """Each commit that the remote branch is known to have been at."""
        tracked = self.checkout.git.past_values(self.checkout.tracking_ref(self.branch.name))
        return list(dict.fromkeys([self.branch.head, *self.branch.earlier_heads, *tracked]))

    def _is_detached_on_top(self, worktree: Worktree) -> bool:
        return any(worktree.git.contains("HEAD", head) for head in self._pushed_heads)

    def _count_unpushed(self, tip: str) -> int:
        git, head = self.checkout.git, self.branch.head
        pushed = "".join(f"^{commit}\n" for commit in self._pushed_heads if git.resolve(commit))
        if not git("rev-list", "--max-count=1", "--stdin", tip, "--", stdin=pushed):
            return 0
        self.checkout.download(self.branch.name, head)
        # A commit that was rebased on the forge has a twin there, with the same patch.
        only_local = ("--cherry-pick", "--right-only", f"{head}...{tip}")
        return int(git("rev-list", "--count", "--stdin", *only_local, "--", stdin=pushed.replace(f"^{head}\n", "")))


def _has_its_own(upstream: str | None, base: str) -> bool:
    """Whether a local branch follows some other branch than the base. `refs/pull/…` is no branch."""
    return upstream is not None and upstream.startswith("refs/heads/") and upstream != base
