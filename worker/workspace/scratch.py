"""A short-lived repository over the person's objects, for questions that would run a filter or a merge driver."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from worker.workspace.checkout import UserCheckout
from worker.workspace.git import Git, split
from worker.workspace.git_config import borrow_config
from worker.workspace.git_files import borrow_git_files, copy_shallow_boundary


@contextmanager
def scratch_repository(checkout: UserCheckout, commit: str) -> Iterator[Git]:
    """A repository with `commit` in its index. Only the `.gitattributes` files are checked out."""
    with tempfile.TemporaryDirectory(prefix="pr-monitor-") as name:
        git = Git(Path(name))
        git("init", "--quiet", "--template=")
        git_dir = git.folder / ".git"
        (git_dir / "objects/info/alternates").write_bytes(bytes(checkout.git_dir / "objects") + b"\n")
        copy_shallow_boundary(checkout, git_dir)
        borrow_config(checkout, git, git_dir, own=[])
        borrow_git_files(checkout, git_dir)
        git("read-tree", commit)
        if attributes := split(git("ls-files", "-z", "--", ":(glob)**/.gitattributes")):
            git("checkout-index", "--", *attributes)
        yield git
