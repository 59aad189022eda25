"""Where no new agent or merge may start. It is kept in a file, so it can be set while the service is down."""

import fcntl
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from enqueue.files import save_durably
from enqueue.home import private_folder
from enqueue.targets import Stored
from enqueue.times import local

EVERYWHERE = "*"


class Pauses(Stored):
    format: Literal[2] = 2
    ends: dict[str, float | None] = Field(default_factory=dict)  # By repository name, or EVERYWHERE. None: no end.

    def in_force(self, now: float) -> dict[str, float]:
        ends = {where: math.inf if end is None else end for where, end in self.ends.items()}
        return {where: end for where, end in ends.items() if end > now}

    def end_for(self, names: Iterable[str], now: float) -> float | None:
        """When work may start again in the repository that has these names. None if it is not paused."""
        in_force = self.in_force(now)
        return max((in_force[where] for where in (EVERYWHERE, *names) if where in in_force), default=None)

    def sentences(self, now: float) -> dict[str, str]:
        def sentence(where: str, end: float) -> str:
            place = "" if where == EVERYWHERE else f" in {where}"
            return f"Paused{place}: no agent or merge starts until {'you resume' if end == math.inf else local(end)}."

        return {where: sentence(where, end) for where, end in self.in_force(now).items()}


def load_pauses(home: Path) -> Pauses:
    try:
        return Pauses.model_validate_json((home / "pauses.json").read_bytes())
    except FileNotFoundError:
        return Pauses()
    except ValidationError:  # Somebody meant to pause something.
        return Pauses(ends={EVERYWHERE: None})


@contextmanager
def edit_pauses(home: Path) -> Iterator[Pauses]:
    with (private_folder(home) / "pauses.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pauses = load_pauses(home)
        yield pauses
        save_durably(home / "pauses.json", pauses.model_dump_json())
