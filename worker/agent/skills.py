"""Where Claude Code looks for a skill."""

import os
from pathlib import Path


def find_skill(name: str, worktree: Path) -> Path | None:
    """The user's own skill comes before the project's, as it does for Claude Code."""
    own = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    places = (
        root / file
        for file in (f"skills/{name}/SKILL.md", f"commands/{name}.md")
        for root in (own, worktree / ".claude")
    )
    return next((place for place in places if place.is_file()), None)
