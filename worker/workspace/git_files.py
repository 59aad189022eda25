"""The files in the person's `.git` that a repository of ours needs: excludes, attributes, keys and objects."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from worker.workspace.checkout import UserCheckout
from worker.workspace.local_files import files_in


def borrow_git_files(checkout: UserCheckout, git_dir: Path) -> None:
    """Copy the excludes and attributes, and link to the keys of git-crypt and transcrypt."""
    (git_dir / "info").mkdir(exist_ok=True)
    for name in ("info/exclude", "info/attributes"):
        theirs = checkout.git_dir / name
        (git_dir / name).write_bytes(theirs.read_bytes() if theirs.exists() else b"")
    for tool in ("git-crypt/keys", "crypt"):
        shutil.rmtree(git_dir / tool, ignore_errors=True)
        for their_git_dir in (checkout.git.own_git_dir(), checkout.git_dir):
            if (their_git_dir / tool).is_dir() and not (git_dir / tool).exists():
                shutil.copytree(their_git_dir / tool, git_dir / tool, copy_function=os.symlink)


def copy_shallow_boundary(checkout: UserCheckout, git_dir: Path) -> None:
    """A repository with the objects of a shallow clone must know where their history ends."""
    with suppress(FileNotFoundError):
        shutil.copy(checkout.git_dir / "shallow", git_dir)


def link_objects(theirs: Path, ours: Path) -> None:
    """Hard-link the files, which takes no room and outlives a `git gc` in the checkout. Across disks, copy them."""
    for path in files_in(theirs):
        target = ours / path.relative_to(theirs)
        if not target.exists() and not path.name.startswith(("tmp_", ".tmp")):
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # It was packed meanwhile, and the next fetch brings it.
                try:
                    os.link(path, target)
                except OSError:
                    draft = target.with_name(f"tmp_{path.name}")
                    shutil.copy(path, draft)
                    draft.rename(target)
