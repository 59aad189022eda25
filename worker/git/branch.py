"""A PR's branch as one checkout sees it: on the remote, locally, and in a worktree."""

from dataclasses import dataclass
from pathlib import Path

from enqueue.programs import ProgramFailed, ask_git, git
from worker.policy.obstacles import Obstacle

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_START", "rebase-merge", "rebase-apply")


@dataclass(frozen=True)
class Worktree:
    path: Path
    is_main: bool

    def changes(self, untracked: bool) -> str:
        shown = "normal" if untracked else "no"
        return git(self.path, "status", "--porcelain", "--ignore-submodules=none", f"--untracked-files={shown}")

    def is_dirty(self) -> bool:
        git_dir = _git_dir(self.path)
        return any((git_dir / name).exists() for name in _UNDER_WAY) or bool(self.changes(untracked=False))

    def fast_forward(self, commit: str) -> None:
        git(self.path, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)


@dataclass(frozen=True)
class Branch:
    """Branch names come from the forge. They reach git only behind `refs/`, where none can be an option."""

    git_dir: str
    remote: str
    name: str

    def __post_init__(self) -> None:
        if self.remote.startswith("-") or ask_git(self.git_dir, "check-ref-format", self.ref) is None:
            raise ProgramFailed(f"{self.name!r} on {self.remote!r} is not a name that git allows")

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    @property
    def tracking_ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.name}"

    @property
    def folder(self) -> Path:
        """Where to run git so that a relative remote URL means what it does to the person."""
        path = Path(self.git_dir)
        return path.parent if path.name == ".git" else path

    def remote_head(self) -> str | None:
        lines = git(self.folder, "ls-remote", self.remote, self.ref, timeout=60).split("\n")
        return next((line.partition("\t")[0] for line in lines if line.partition("\t")[2] == self.ref), None)

    def require_head(self, head: str) -> None:
        if (actual := self.remote_head()) != head:
            where = f"at {actual[:7]}" if actual else "missing"
            raise Obstacle("head-moved", f"The forge says {head[:7]}, but {self.remote}/{self.name} is {where}.")

    def download(self, commit: str) -> None:
        """Fetch objects only. Moving a tracking ref would disarm the person's `push --force-with-lease`."""
        if not self.resolve(commit):
            quietly = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head")
            git(self.folder, "fetch", *quietly, "--refmap=", self.remote, self.ref)

    def resolve(self, name: str) -> str | None:
        return ask_git(self.git_dir, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def unpushed(self, head: str) -> int:
        """How many commits of the local branch `head` lacks."""
        if self.resolve(self.ref) in (None, head):
            return 0
        self.download(head)
        return int(git(self.git_dir, "rev-list", "--count", self.ref, f"^{head}", "--"))

    def worktrees(self) -> list[Worktree]:
        """Those that have the branch checked out, or are rebasing it."""
        found = []
        entries = git(self.git_dir, "worktree", "list", "--porcelain", "-z").split("\0\0")
        for index, entry in enumerate(filter(None, entries)):
            facts = dict(line.partition(" ")[::2] for line in entry.split("\0"))
            path = Path(facts["worktree"])
            if (path / ".git").exists() and (
                facts.get("branch") == self.ref or ("detached" in facts and self._is_rebased_in(path))
            ):
                found.append(Worktree(path, is_main=index == 0))
        return found

    def _is_rebased_in(self, path: Path) -> bool:
        notes = _git_dir(path).glob("rebase-*/head-name")
        return any(note.read_text(errors="surrogateescape").strip() == self.ref for note in notes)


def _git_dir(worktree: Path) -> Path:
    return Path(git(worktree, "rev-parse", "--absolute-git-dir"))
