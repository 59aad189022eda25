"""The checkouts from which the service can adopt PRs: one file in `home` for each repository.

They are not in the store, since `init` works while that is down, and adoption must outlast its loss.
"""

import fcntl
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from enqueue.errors import Problem
from enqueue.files import save_durably
from enqueue.home import private_folder
from enqueue.targets import Checkout, Stored


class Registration(Stored):
    format: Literal[1] = 1
    checkout: Checkout
    adopt_since: float | None = None
    cancelled: list[int] = []  # The PRs that were cancelled. Their records expire, and this list does not.


class UnreadableRegistration(Problem):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged, or is from a later release, so its repository's PRs are not adopted; "
            "upgrade pr-monitor, or run pr-monitor init in that checkout"
        )


def folder(home: Path) -> Path:
    return home / "checkouts"


def path_of(home: Path, repo_name: str) -> Path:
    return folder(home) / f"{hashlib.sha256(repo_name.encode()).hexdigest()[:16]}.json"


def read(path: Path) -> Registration | None:
    try:
        return Registration.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise UnreadableRegistration(path) from None


def update(home: Path, checkout: Checkout, change: Callable[[Registration], dict[str, object]]) -> Registration:
    """Set the fields that `change` gives, registering the checkout if its repository has none.

    `init` and the service both write, so `change` is called under a lock.
    """
    path = path_of(private_folder(home), checkout.repo.name)
    with (private_folder(path.parent) / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stored = read(path)
        before = stored or Registration(checkout=checkout)
        after = before.model_copy(update=change(before))
        if after != stored:
            save_durably(path, after.model_dump_json())
        return after
