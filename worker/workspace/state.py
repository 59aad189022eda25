"""What we note about a workspace. It is kept beside the workspace, out of an agent's reach."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError


class State(BaseModel):
    format: Literal[1] = 1
    # A crash leaves it where it was. `empty` has nothing worth keeping, and `preparing` has no edits worth keeping.
    phase: Literal["empty", "preparing", "ready"] = "ready"
    key: str = ""  # Of the record of the PR that used it last.
    tracking_ref: str = ""  # Of that PR's branch.
    used_at: float = 0
    inspected_at: float = 0  # Since its last use.
    holds: str | None = None  # What was found unfinished in it then.
    copied: list[str] = []  # The files that came from the person's checkout.
    generated: list[str] = []  # What the set-up made, and the project does not ignore.

    @classmethod
    def load(cls, path: Path) -> "State":
        """If the note is lost, the workspace is taken to have been used."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(self.model_dump_json(), "utf-8")
        draft.replace(path)
