"""The person's checkout: its worktrees and its remote. Reading it runs no hook, and adds nothing but objects."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from enqueue.targets import Branch, Checkout
from worker.workspace.errors import GitRefused, HeadMoved
from worker.workspace.git import SLOW, Git, GitConfig, branch_ref


@dataclass(frozen=True)
class Worktree:
    path: Path
    is_main: bool
    ref: str | None  # The branch that is checked out, or is being rebased or bisected.

    @property
    def git(self) -> Git:
        return Git(self.path)


class UserCheckout:
    def __init__(self, git_dir: Path, remote: str, enqueued_from: Path | None) -> None:
        if remote.startswith("-"):
            raise GitRefused(f"{remote!r} is not a name that git allows")
        self.git_dir = git_dir
        self.remote = remote
        self._enqueued_from = enqueued_from

    @classmethod
    def of(cls, checkout: Checkout, remote: str) -> UserCheckout:
        return cls(Path(checkout.git_dir), remote, Path(checkout.worktree) if checkout.worktree else None)

    @cached_property
    def worktrees(self) -> list[Worktree]:
        """The worktrees that still exist, with the main working tree first."""
        found = []
        for path, ref in self._checked_out_refs().items():
            if own_git_dir := self._own_git_dir(path):
                is_main = own_git_dir == self.git_dir.resolve()
                found.append(Worktree(path, is_main, ref or _branch_to_return_to(own_git_dir)))
        return sorted(found, key=lambda worktree: not worktree.is_main)

    @cached_property
    def usual_worktree(self) -> Worktree | None:
        """The worktree from which the PR was enqueued, or the first one if that is gone."""
        for worktree in self.worktrees:
            if worktree.path == self._enqueued_from:
                return worktree
        return self.worktrees[0] if self.worktrees else None

    @cached_property
    def git(self) -> Git:
        """Runs in a worktree, so that its config applies and a relative URL means what it does to the person."""
        return self.usual_worktree.git if self.usual_worktree else Git(self.git_dir, self.git_dir)

    @cached_property
    def config(self) -> GitConfig:
        return self.git.config()

    def relative_to_worktree(self, path: Path) -> Path | None:
        """The path as seen from the innermost worktree that holds it. None if it is in no worktree."""
        roots = [tree.path for tree in self.worktrees if path.is_relative_to(tree.path)]
        return path.relative_to(max(roots, key=lambda root: len(root.parts))) if roots else None

    def tracking_ref(self, name: str) -> str:
        return f"refs/remotes/{self.remote}/{name}"

    def remote_head(self, name: str) -> str | None:
        return self.git.remote_head(self.remote, name, timeout=60)

    def require_head(self, branch: Branch) -> None:
        if (actual := self.remote_head(branch.name)) != branch.head:
            where = f"at {actual[:7]}" if actual else "missing"
            raise HeadMoved(f"The forge says {branch.head[:7]}, but {self.remote}/{branch.name} is {where}.")

    def download(self, name: str, commit: str) -> None:
        """Fetch objects only. Moving a tracking ref would disarm the person's `push --force-with-lease`."""
        if not self.git.resolve(commit):
            only_objects = ("--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap=")
            self.git("fetch", "--quiet", "--no-auto-gc", *only_objects, self.remote, branch_ref(name), timeout=SLOW)

    def _checked_out_refs(self) -> dict[Path, str | None]:
        """The branch of each folder that may be a worktree, or None where HEAD is detached."""
        git = Git(self.git_dir, self.git_dir)
        refs = {}
        for entry in filter(None, git("worktree", "list", "--porcelain", "-z").split("\0\0")):
            lines = (line.partition(" ") for line in entry.split("\0"))
            fields = {name: value for name, _, value in lines}
            if "bare" not in fields:
                refs[Path(fields["worktree"]).resolve()] = fields.get("branch")
        # git lists a submodule by its git folder, and a worktree that was moved by its old path.
        for unlisted in filter(None, [git.ask("config", "core.worktree"), self._enqueued_from]):
            path = (self.git_dir / str(unlisted)).resolve()
            if path not in refs and self._own_git_dir(path):
                refs[path] = Git(path).ask("symbolic-ref", "--quiet", "HEAD")
        return refs

    def _own_git_dir(self, path: Path) -> Path | None:
        """The git folder of the worktree at `path`. None if that is gone, or now holds another repository.

        This reads `.git` itself, since asking git would be slow with many worktrees.
        """
        own = path / ".git"
        if own.is_file():
            own = path / own.read_text(errors="surrogateescape").removeprefix("gitdir:").strip()
        own = own.resolve()
        shared = self.git_dir.resolve()
        return own if own.is_dir() and (own == shared or own.parent == shared / "worktrees") else None


def _branch_to_return_to(git_dir: Path) -> str | None:
    """The branch that a rebase or bisection will return to."""
    for note in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
        with suppress(FileNotFoundError):
            name = (git_dir / note).read_text(errors="surrogateescape").strip()
            return f"refs/heads/{name.removeprefix('refs/heads/')}"
    return None
