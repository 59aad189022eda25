"""Where Claude Code looks for a skill."""

import json
import os
from pathlib import Path


def find_skill(name: str, worktree: Path) -> Path | None:
    """The user's own skill comes before the project's, and a plugin's last, as they do for Claude Code."""
    own = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    files = (f"skills/{name}/SKILL.md", f"commands/{name}.md")
    ranks = ([own, worktree / ".claude"], _plugins(own, worktree))
    places = (root / file for roots in ranks for file in files for root in roots)
    return next((place for place in places if place.is_file()), None)


def _plugins(own: Path, worktree: Path) -> list[Path]:
    try:
        plugins = json.loads((own / "plugins/installed_plugins.json").read_bytes())["plugins"]
        installs = (install for each in plugins.values() for install in each)
        return [Path(i["installPath"]) for i in installs if i.get("projectPath") in (None, str(worktree))]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # The file is Claude Code's to change.
        return []
