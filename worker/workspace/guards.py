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
    agents_own: Path | None = None  # A worktree whose unfinished work is all our agent's, and so does not count.

    def require_none(self) -> None:
        """Raise if the person has uncommitted or unpushed work."""
        for worktree in self.worktrees:
            if worktree.path != self.agents_own and has_changes(self.checkout, worktree.git):
                raise DirtyWorktree(
                    f"{worktree.path} has changes, or a merge or rebase under way. Commit and push, or undo them."
                )
        for name, tip in self._tips().items():
            if count := self._count_unpushed(tip):
                raise UnpushedCommits(
                    f"{name} has {count} commit(s) that {self.checkout.remote} lacks. Push or drop them."
                )

    @cached_property
    def worktrees(self) -> list[Worktree]:
        """The worktrees that are on one of the `refs`, or are detached on top of the PR."""
        return [
            worktree
            for worktree in self.checkout.worktrees
            if worktree.ref in self.refs or (not worktree.ref and self._is_detached_on_top(worktree))
        ]

    @cached_property
    def refs(self) -> list[str]:
        """The local branches that stand for the PR's, whatever they are called."""
        git = self.checkout.git
        config = dict(self.checkout.config)
        ref = branch_ref(self.branch.name)
        base = branch_ref(self.branch.base)

        def upstream(local_ref: str, key: str) -> str | None:
            return config.get(f"branch.{local_ref.removeprefix('refs/heads/')}.{key}")

        def tracks_the_pr(local_ref: str) -> bool:
            return upstream(local_ref, "remote") == self.checkout.remote and upstream(local_ref, "merge") == ref

        if named := [each for each in git.refs("refs/heads") if each == ref or tracks_the_pr(each)]:
            return named  # Any other branch with the PR's commits is then stacked on it.
        # After `git push origin mine:theirs`, only its commits tell which branch is the PR's.
        contains_a_head = [f"--contains={head}" for head in self._pushed_heads if git.resolve(head)]
        if not contains_a_head:
            return []
        on_top = git.refs(*contains_a_head, "refs/heads")
        return [each for each in on_top if each != base and not _is_another_branch(upstream(each, "merge"), base)]

    def _tips(self) -> dict[str, str]:
        """The branches and detached HEADs that may have unpushed commits, by the name that a message gives them."""
        agents_refs = {tree.ref for tree in self.worktrees if tree.path == self.agents_own}
        branches = {f"The local {ref.removeprefix('refs/heads/')}": ref for ref in self.refs if ref not in agents_refs}
        detached = {str(tree.path): tree.git("rev-parse", "HEAD") for tree in self.worktrees if not tree.ref}
        return branches | detached

    @cached_property
    def _pushed_heads(self) -> list[str]:
        """Each commit that the remote branch is known to have been at."""
        tracked = self.checkout.git.past_values(self.checkout.tracking_ref(self.branch.name))
        return list(dict.fromkeys([self.branch.head, *self.branch.earlier_heads, *tracked]))

    def _is_detached_on_top(self, worktree: Worktree) -> bool:
        return any(worktree.git.contains("HEAD", head) for head in self._pushed_heads)

    def _count_unpushed(self, tip: str) -> int:
        git = self.checkout.git
        head = self.branch.head
        pushed = "".join(f"^{commit}\n" for commit in self._pushed_heads if git.resolve(commit))
        if not git("rev-list", "--max-count=1", "--stdin", tip, "--", stdin=pushed):
            return 0
        self.checkout.download(self.branch.name, head)
        # A commit that was rebased on the forge has a twin there, with the same patch.
        only_local = ("--cherry-pick", "--right-only", f"{head}...{tip}")
        pushed_earlier = pushed.replace(f"^{head}\n", "")  # Excluding the head would hide the twins.
        return int(git("rev-list", "--count", "--stdin", *only_local, "--", stdin=pushed_earlier))


def _is_another_branch(upstream: str | None, base: str) -> bool:
    """Whether the upstream is a branch other than the base. `refs/pull/…` is not a branch."""
    return upstream is not None and upstream.startswith("refs/heads/") and upstream != base
