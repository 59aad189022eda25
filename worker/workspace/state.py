"""What we note about a workspace. It is kept beside the workspace, out of an agent's reach."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from enqueue.files import save_durably


class State(BaseModel):
    format: Literal[1] = 1
    # What may be thrown away after a crash: all of an `empty` workspace, and the edits in one that is `preparing`.
    phase: Literal["empty", "preparing", "ready"] = "ready"
    key: str = ""  # The ledger's key for the PR that used it last.
    tracking_ref: str = ""  # The tracking ref of that PR's branch.
    used_at: float = 0
    inspected_at: float = 0  # 0 if it has not been inspected since its last use.
    holds: str | None = None  # The unfinished work that the inspection found, in words.
    copied: list[str] = []  # The files that came from the person's checkout.
    generated: list[str] = []  # What the set-up made, and the project does not ignore.

    @classmethod
    def load(cls, path: Path) -> State:
        """If the file is lost, the defaults say that the workspace may hold work."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError, ValidationError:
            return cls()

    def save(self, path: Path) -> None:
        save_durably(path, self.model_dump_json())
