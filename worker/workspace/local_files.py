"""Copying the person's untracked files into a workspace: hooks, Claude Code's settings and the named ignored files."""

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
DEFAULT_HOOKS = Path(".git/hooks")


def exclude(git: Git, paths: Iterable[str]) -> None:
    """Make sure that git ignores these paths, so that no agent commits them."""
    paths = list(paths)
    not_ignored = set(paths) - set(git.ignored(paths))
    lines = ["", *map(_as_pattern, sorted(not_ignored)), ""]
    with (git.folder / ".git/info/exclude").open("ab") as file:
        file.write(os.fsencode("\n".join(lines)))


def _as_pattern(path: str) -> str:
    """The line of a `.gitignore` that matches this path."""
    escaped = re.sub(r"([\\*?\[ ])", r"\\\1", path)
    return "/" + escaped.replace("\n", "?")


class LocalFiles:
    """Copies from the person's worktrees into one workspace. Where several have a file, the last one's is taken."""

    def __init__(self, checkout: UserCheckout, sources: list[Path], workspace: Git) -> None:
        self.checkout = checkout
        self.sources = sources
        self.workspace = workspace

    def hooks_path(self) -> Path:
        """The workspace's `core.hooksPath`. It is relative, unless the hooks are outside the checkout."""
        theirs = self._their_hooks()
        if theirs.is_relative_to(self.checkout.git_dir):
            return DEFAULT_HOOKS
        return self.checkout.relative_to_worktree(theirs) or theirs

    def wanted(self) -> dict[str, Path]:
        """Each file to copy, by its path in the workspace. A file that the PR's branch tracks is never replaced."""
        hooks = self.hooks_path()
        hooks_are_in_a_subfolder = not hooks.is_absolute() and hooks.parts[:1] not in ((), (".git",))
        files: dict[str, Path] = {}
        for root in self.sources:
            files |= {name: root / name for name in _included(Git(root))}
            if hooks_are_in_a_subfolder:
                files |= {str(path.relative_to(root)): path for path in files_in(root / hooks)}
        settings_roots = list(self.sources)
        shared_top = self.checkout.git_dir.parent  # Claude Code reads the settings there from any worktree.
        if self.checkout.git_dir.name == ".git" or shared_top in self.sources:
            settings_roots.append(shared_top)
        for root in settings_roots:
            if (root / CLAUDE_SETTINGS).is_file():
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
        """Replace the workspace's `.git/hooks` with the hooks that the person keeps in their git folder."""
        ours = self.workspace.folder / DEFAULT_HOOKS
        shutil.rmtree(ours, ignore_errors=True)
        ours.mkdir()
        if self.hooks_path() != DEFAULT_HOOKS:
            return
        theirs = self._their_hooks()
        for path in files_in(theirs):
            if path.suffix != ".sample":
                self._copy(path, ours / path.relative_to(theirs))

    def _their_hooks(self) -> Path:
        # Not `rev-parse --git-path hooks`, since our own git commands are run with hooks turned off.
        chosen = dict(self.checkout.config).get("core.hookspath")
        path = self.checkout.git.folder / os.path.expanduser(chosen) if chosen else self.checkout.git_dir / "hooks"
        return path.resolve()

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
            elif (inside := self.checkout.relative_to_worktree(source.resolve())) is None:
                target.symlink_to(source.resolve())
            elif source.is_file() and not self._will_have(source, inside):
                shutil.copy2(source, target)
            else:  # To the workspace's own copy, so that nothing leads back into the checkout.
                target.symlink_to(self.workspace.folder / inside)

    def _will_have(self, link: Path, destination: Path) -> bool:
        """Whether the workspace gets its own copy of the file that a link in the checkout leads to."""
        if destination.parts[0] == ".git":
            return False
        # Package managers link within one top-level folder, such as node_modules, which is copied whole.
        is_in_same_folder = (self.checkout.relative_to_worktree(link) or link).parts[:1] == destination.parts[:1]
        return is_in_same_folder or (self.workspace.folder / destination).exists()


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it exists."""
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
    theirs = source.stat()
    ours = target.lstat()
    return (theirs.st_size, theirs.st_mtime_ns, theirs.st_mode) == (ours.st_size, ours.st_mtime_ns, ours.st_mode)


def files_in(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)
