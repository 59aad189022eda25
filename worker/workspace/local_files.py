"""What a checkout has that no clone gets: hooks, excludes, keys, LFS objects and the named ignored files."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from worker.workspace.checkout import UserCheckout
from worker.workspace.git import Git, split

CLAUDE_SETTINGS = ".claude/settings.local.json"
INCLUDE_LIST = ".worktreeinclude"


def borrow_git_files(checkout: UserCheckout, git_dir: Path) -> None:
    """The excludes and attributes, and the keys of git-crypt and transcrypt. Keys are linked, not copied."""
    (git_dir / "info").mkdir(exist_ok=True)
    for name in ("info/exclude", "info/attributes"):
        theirs = checkout.git_dir / name
        (git_dir / name).write_bytes(theirs.read_bytes() if theirs.exists() else b"")
    for tool in ("git-crypt/keys", "crypt"):
        shutil.rmtree(git_dir / tool, ignore_errors=True)
        for their_git_dir in (checkout.git.own_git_dir(), checkout.git_dir):
            if (their_git_dir / tool).is_dir() and not (git_dir / tool).exists():
                shutil.copytree(their_git_dir / tool, git_dir / tool, copy_function=os.symlink)


def link_objects(theirs: Path, ours: Path) -> None:
    """Hard links take no room, and outlive a `git gc` in the checkout. Across disks the files are copied."""
    for path in _files_in(theirs):
        target = ours / path.relative_to(theirs)
        if not target.exists() and not path.name.startswith(("tmp_", ".tmp")):
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # It was packed meanwhile, and the next fetch brings it.
                try:
                    os.link(path, target)
                except OSError:
                    shutil.copy(path, draft := target.with_name(f"tmp_{path.name}"))
                    draft.rename(target)


def exclude(git: Git, paths: Iterable[str]) -> None:
    """Make sure that git ignores these paths, so that no agent commits them."""
    paths = list(paths)
    shown = set(paths) - set(git.ignored(paths))
    patterns = ("/" + re.sub(r"([\\*?\[ ])", r"\\\1", path).replace("\n", "?") for path in sorted(shown))
    with (git.folder / ".git/info/exclude").open("ab") as file:
        file.write(os.fsencode("".join(f"\n{pattern}" for pattern in patterns) + "\n"))


class LocalFiles:
    """Copies from the person's worktrees into one workspace. Where several have a file, the last one's is taken."""

    def __init__(self, checkout: UserCheckout, sources: list[Path], workspace: Git) -> None:
        self.checkout, self.sources, self.workspace = checkout, sources, workspace
        self._roots = sorted((tree.path for tree in checkout.worktrees), key=lambda path: -len(path.parts))

    def hooks_path(self) -> Path:
        """The workspace's `core.hooksPath`. It is relative, unless the hooks are outside the checkout."""
        theirs = self._their_hooks()
        if theirs.is_relative_to(self.checkout.git_dir):
            return Path(".git/hooks")
        return self._in_a_worktree(theirs) or theirs

    def wanted(self) -> dict[str, Path]:
        """Each file to copy, by its path in the workspace. A file that the PR's branch tracks is never replaced."""
        files, hooks = dict[str, Path](), self.hooks_path()
        for root in self.sources:
            files |= {name: root / name for name in _included(Git(root))}
            if not hooks.is_absolute() and hooks.parts[:1] not in ((), (".git",)):
                files |= {str(path.relative_to(root)): path for path in _files_in(root / hooks)}
        for root in (*self.sources, self.checkout.git_dir.parent):
            if (root / CLAUDE_SETTINGS).is_file() and (root in self.sources or self.checkout.git_dir.name == ".git"):
                files[CLAUDE_SETTINGS] = (root / CLAUDE_SETTINGS).resolve()
        # In lower case, since on a Mac's disk `.env` and `.ENV` are one file.
        tracked = set(split(self.workspace("ls-files", "-z").lower())) if files else set()

        def is_free(name: str) -> bool:
            return tracked.isdisjoint([name, *map(str, Path(name).parents)])

        return {name: path for name, path in files.items() if is_free(name.lower())}

    def copy(self, files: dict[str, Path]) -> None:
        for name, source in files.items():
            self._copy(source, self.workspace.folder / name)
        exclude(self.workspace, files)

    def copy_git_hooks(self) -> None:
        """Those that are kept in the git folder. Whatever the workspace had there before is dropped."""
        ours, theirs = self.workspace.folder / ".git/hooks", self._their_hooks()
        shutil.rmtree(ours, ignore_errors=True)
        ours.mkdir()
        for path in _files_in(theirs) if self.hooks_path() == Path(".git/hooks") else ():
            if path.suffix != ".sample":
                self._copy(path, ours / path.relative_to(theirs))

    def _their_hooks(self) -> Path:
        # Not `rev-parse --git-path hooks`, since our own git commands are run with hooks turned off.
        chosen = dict(self.checkout.config).get("core.hookspath")
        path = self.checkout.git.folder / os.path.expanduser(chosen) if chosen else self.checkout.git_dir / "hooks"
        return path.resolve()

    def _in_a_worktree(self, path: Path) -> Path | None:
        return next((path.relative_to(root) for root in self._roots if path.is_relative_to(root)), None)

    def _copy(self, source: Path, target: Path) -> None:
        if not target.parent.resolve().is_relative_to(self.workspace.folder.resolve()):
            return  # A link leads out of the workspace here.
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # The person may be deleting it.
            if _is_same(source, target):
                return
            remove(target)
            if not source.is_symlink():
                shutil.copy2(source, target)
            elif (inside := self._in_a_worktree(source.resolve())) is None:
                target.symlink_to(source.resolve())
            elif source.is_file() and not self._will_have(source, inside):
                shutil.copy2(source, target)
            else:  # To the workspace's own copy, so that nothing leads back into the checkout.
                target.symlink_to(self.workspace.folder / inside)

    def _will_have(self, link: Path, destination: Path) -> bool:
        """Package managers link within one tree, which is copied whole."""
        same_tree = (self._in_a_worktree(link) or link).parts[:1] == destination.parts[:1] != (".git",)
        return same_tree or (destination.parts[0] != ".git" and (self.workspace.folder / destination).exists())


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        for parent, folders, _ in os.walk(path):  # Go's caches, for one, are read-only.
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _included(tree: Git) -> list[str]:
    """The files that `.worktreeinclude` names and git ignores."""
    if not (tree.folder / INCLUDE_LIST).is_file():
        return []
    named = split(tree("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_LIST}"))
    # A copy of a virtual environment would still run the checkout's code.
    venvs = tuple(name.removesuffix("pyvenv.cfg") for name in named if name.endswith("/pyvenv.cfg"))
    return tree.ignored(name for name in named if not name.endswith("/") and not name.startswith(venvs))


def _is_same(source: Path, target: Path) -> bool:
    if source.is_symlink() or not os.path.lexists(target):
        return False
    theirs, ours = source.stat(), target.lstat()
    return (theirs.st_size, theirs.st_mtime_ns, theirs.st_mode) == (ours.st_size, ours.st_mtime_ns, ours.st_mode)


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)
