"""What a run was started for. Its processes inherit this, and `post` keeps to it."""

import json
import os
from dataclasses import asdict, dataclass

_VARIABLE = "PR_MONITOR_ASSIGNMENT"


@dataclass(frozen=True)
class Assignment:
    id: str  # Stays the same when the run is resumed.
    key: str  # The ledger's key for the PR.
    kind: str  # The one kind of post that it may make.
    head: str

    @classmethod
    def inherited(cls) -> Assignment | None:
        return cls(**json.loads(os.environ[_VARIABLE])) if os.environ.get(_VARIABLE) else None

    def as_environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(asdict(self))}
