"""Where Claude Code looks for a skill, and where ours are."""

import json
from pathlib import Path

from worker.agent.claude_settings import claude_home

PLUGIN = Path(__file__).parent.with_name("skills") / "plugin"
REPORT_FILE = ".pr-monitor-report.json"  # Where the built-in skills write what they give to `post`.


def find_skill(name: str, worktree: Path) -> Path | None:
    """The user's own skill comes before the project's, and a plugin's last, as they do for Claude Code."""
    own = claude_home()
    files = (f"skills/{name}/SKILL.md", f"commands/{name}.md")
    ranks = ([own, worktree / ".claude"], _plugins(own, worktree))
    places = (root / file for roots in ranks for file in files for root in roots)
    return next((place for place in places if place.is_file() and not is_link_to_ours(place.parent)), None)


def is_link_to_ours(folder: Path) -> bool:
    """As `init` makes them, though the installation that it leads to may be gone."""
    return folder.is_symlink() and folder.readlink().parent.match("worker/skills/plugin/skills")


def _plugins(own: Path, worktree: Path) -> list[Path]:
    try:
        plugins = json.loads((own / "plugins/installed_plugins.json").read_bytes())["plugins"]
        installs = (install for each in plugins.values() for install in each)
        return [Path(i["installPath"]) for i in installs if i.get("projectPath") in (None, str(worktree))]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # The file is Claude Code's to change.
        return []
