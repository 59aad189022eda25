"""The private clone: where an agent works when no worktree of the person's will do."""

import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from enqueue.programs import ask_git, git
from enqueue.records import Target
from worker.git.branch import Branch, Worktree
from worker.policy.obstacles import Obstacle

_OWNER = ".git/pr-monitor"  # Holds the key of the PR's record.
_GIVEN = "refs/pr-monitor/head"  # What we last checked out, so it was on the remote once.


@dataclass(frozen=True)
class PrivateClone:
    path: Path
    key: str

    @classmethod
    def of(cls, target: Target, home: Path) -> "PrivateClone":
        name = re.sub(r"[^A-Za-z0-9]+", "-", target.checkout.repo.slug)[-60:].strip("-")
        digest = hashlib.sha256(f"{target.key} {target.checkout.git_dir}".encode()).hexdigest()[:8]
        return cls(home / "clones" / f"{name}-{target.pr}-{digest}", target.key)

    @classmethod
    def all(cls, home: Path) -> list["PrivateClone"]:
        paths = (path for path in home.glob("clones/*") if not path.suffix and (path / _OWNER).exists())
        return [cls(path, (path / _OWNER).read_text("utf-8")) for path in paths]

    def check(self) -> None:
        """Refuse to reuse it while it holds what an earlier agent, or a person after it, left unfinished."""
        if not self.path.exists():
            return
        if Worktree(self.path, is_main=False).is_dirty():
            raise Obstacle(
                "dirty-worktree", f"The private clone {self.path} has changed files. Push them, or delete it."
            )
        if self._has_unpushed("HEAD", "--branches"):
            raise Obstacle(
                "unpushed-commits", f"The private clone {self.path} has unpushed commits. Push them, or delete it."
            )

    def check_out(self, branch: Branch, head: str) -> Path:
        if not self.path.exists():
            self._create(branch)
        git(self.path, "fetch", "--quiet", "--no-recurse-submodules", branch.remote)  # Skills diff against the base.
        git(self.path, "fetch", "--quiet", branch.remote, f"+{branch.ref}:{branch.tracking_ref}")
        git(self.path, "checkout", "--quiet", "--detach", head)
        for ref in (branch.ref, _GIVEN):
            git(self.path, "update-ref", ref, head)
        git(self.path, "symbolic-ref", "HEAD", branch.ref)
        for key, value in (("remote", branch.remote), ("merge", branch.ref)):
            if ask_git(self.path, "config", f"branch.{branch.name}.{key}") != value:
                git(self.path, "config", f"branch.{branch.name}.{key}", value)
        return self.path

    def remove_unless_it_holds_work(self) -> None:
        tree = Worktree(self.path, is_main=False)
        if not (tree.is_dirty() or tree.changes(untracked=True) or self._has_unpushed("--all")):
            doomed = self.path.with_suffix(".old")  # Half a clone must never look like one.
            shutil.rmtree(doomed, ignore_errors=True)
            shutil.rmtree(self.path.rename(doomed))

    def _has_unpushed(self, *refs: str) -> bool:
        pushed = ("--remotes", "--tags", f"--glob={_GIVEN}*")
        return bool(git(self.path, "rev-list", "--max-count=1", *refs, "--not", *pushed, "--"))

    def _create(self, branch: Branch) -> None:
        draft = self.path.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        git(draft, "clone", "--quiet", "--no-checkout", "--origin=checkout", branch.git_dir, ".")  # By hard links.
        theirs = ask_git(draft, "symbolic-ref", "--quiet", "HEAD")
        git(draft, "remote", "remove", "checkout")
        git(draft, "symbolic-ref", "HEAD", "refs/heads/pr-monitor-unborn")
        if theirs:
            git(draft, "update-ref", "-d", theirs)
        _borrow_config(draft, branch)
        git(draft, "read-tree", "--empty")
        (draft / _OWNER).write_text(self.key, "utf-8")
        draft.rename(self.path)


def _borrow_config(clone: Path, branch: Branch) -> None:
    """Include the checkout's config files, for its remotes, identity and credentials. No secret is copied."""
    config = clone / ".git" / "config"
    own = config.read_bytes()
    config.write_bytes(b"")
    for path in _config_files(branch.folder):
        if path not in _config_files(clone):  # Like a global includeIf that matches only the checkout's path.
            git(clone, "config", "--add", "include.path", str(path))
    config.write_bytes(config.read_bytes() + own + b"[core]\n\tsparseCheckout = false\n")  # The last value wins.
    url = git(branch.folder, "ls-remote", "--get-url", branch.remote)
    if url.startswith("."):
        git(clone, "config", f"url.{(branch.folder / url).resolve()}.insteadOf", url)


def _config_files(folder: Path) -> list[Path]:
    origins = git(folder, "config", "--list", "--show-origin", "--name-only", "-z").split("\0")[::2]
    files = (origin.removeprefix("file:") for origin in origins if origin.startswith("file:"))
    return [(folder / file).resolve() for file in dict.fromkeys(files)]
