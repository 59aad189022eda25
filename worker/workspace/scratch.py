"""A short-lived repository over the person's objects, for questions that would run a filter or a merge driver."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from worker.workspace.checkout import UserCheckout
from worker.workspace.git import Git, split
from worker.workspace.git_config import borrow_config
from worker.workspace.local_files import borrow_git_files


@contextmanager
def scratch_repository(checkout: UserCheckout, commit: str) -> Iterator[Git]:
    """Of the commit's files it has only each `.gitattributes`."""
    with tempfile.TemporaryDirectory(prefix="pr-monitor-") as name:
        git = Git(Path(name))
        git("init", "--quiet", "--template=")
        git_dir = git.folder / ".git"
        (git_dir / "objects/info/alternates").write_bytes(bytes(checkout.git_dir / "objects") + b"\n")
        with suppress(FileNotFoundError):
            shutil.copy(checkout.git_dir / "shallow", git_dir)
        borrow_config(checkout, git, git_dir, own=[])
        borrow_git_files(checkout, git_dir)
        git("read-tree", commit)
        if attributes := split(git("ls-files", "-z", "--", ":(glob)**/.gitattributes")):
            git("checkout-index", "--", *attributes)
        yield git
