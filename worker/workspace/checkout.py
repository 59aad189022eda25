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
    def __init__(self, git_dir: Path, remote: str, ordered_in: Path | None) -> None:
        if remote.startswith("-"):
            raise GitRefused(f"{remote!r} is not a name that git allows")
        self.git_dir, self.remote, self._ordered_in = git_dir, remote, ordered_in

    @classmethod
    def of(cls, checkout: Checkout, remote: str) -> "UserCheckout":
        return cls(Path(checkout.git_dir), remote, Path(checkout.worktree) if checkout.worktree else None)

    @cached_property
    def worktrees(self) -> list[Worktree]:
        """The main working tree comes first."""
        anywhere = Git(self.git_dir, self.git_dir)
        entries = anywhere("worktree", "list", "--porcelain", "-z").split("\0\0")
        listed = [dict(line.partition(" ")[::2] for line in entry.split("\0")) for entry in entries if entry]
        refs = {Path(facts["worktree"]).resolve(): facts.get("branch") for facts in listed if "bare" not in facts}
        # git lists a submodule by its git folder, and a worktree that was moved by its old path.
        for other in filter(None, [anywhere.ask("config", "core.worktree"), self._ordered_in]):
            if (path := (self.git_dir / str(other)).resolve()) not in refs and self._own_git_dir(path):
                refs[path] = Git(path).ask("symbolic-ref", "--quiet", "HEAD")
        found = [
            Worktree(path, is_main=own == self.git_dir.resolve(), ref=ref or _branch_set_aside(own))
            for path, ref in refs.items()
            if (own := self._own_git_dir(path))
        ]
        return sorted(found, key=lambda worktree: not worktree.is_main)

    @cached_property
    def usual_worktree(self) -> Worktree | None:
        """The one where the order was given, if that is still there."""
        ordered = [worktree for worktree in self.worktrees if worktree.path == self._ordered_in]
        return next(iter(ordered or self.worktrees), None)

    @cached_property
    def git(self) -> Git:
        """Run from a worktree, so that its config applies, and a relative URL means what it does to the person."""
        return self.usual_worktree.git if self.usual_worktree else Git(self.git_dir, self.git_dir)

    @cached_property
    def config(self) -> GitConfig:
        return self.git.config()

    def tracking_ref(self, name: str) -> str:
        return f"refs/remotes/{self.remote}/{name}"

    def remote_head(self, name: str) -> str | None:
        ref = branch_ref(name)
        lines = self.git("ls-remote", self.remote, ref, timeout=60).split("\n")
        return next((commit for commit, _, found in (line.partition("\t") for line in lines) if found == ref), None)

    def require_head(self, branch: Branch) -> None:
        if (actual := self.remote_head(branch.name)) != branch.head:
            where = f"at {actual[:7]}" if actual else "missing"
            raise HeadMoved(f"The forge says {branch.head[:7]}, but {self.remote}/{branch.name} is {where}.")

    def download(self, name: str, commit: str) -> None:
        """Fetch objects only. Moving a tracking ref would disarm the person's `push --force-with-lease`."""
        if not self.git.resolve(commit):
            only_objects = ("--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap=")
            self.git("fetch", "--quiet", "--no-auto-gc", *only_objects, self.remote, branch_ref(name), timeout=SLOW)

    def _own_git_dir(self, path: Path) -> Path | None:
        """None if the folder is gone, or now holds another repository. Asking git would be slow with many worktrees."""
        own, shared = path / ".git", self.git_dir.resolve()
        if own.is_file():
            own = path / own.read_text(errors="surrogateescape").removeprefix("gitdir:").strip()
        own = own.resolve()
        return own if own.is_dir() and (own == shared or own.parent == shared / "worktrees") else None


def _branch_set_aside(git_dir: Path) -> str | None:
    """The branch that a rebase or bisection will return to."""
    for note in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
        with suppress(FileNotFoundError):
            name = (git_dir / note).read_text(errors="surrogateescape").strip()
            return f"refs/heads/{name.removeprefix('refs/heads/')}"
    return None
