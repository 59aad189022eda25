"""Where Claude Code looks for a skill, and where ours are."""

import json
from itertools import chain
from pathlib import Path

from worker.agent.claude_settings import claude_home

PLUGIN = Path(__file__).parent.with_name("skills") / "plugin"
REPORT_FILE = ".pr-monitor-report.json"  # Where the built-in skills write what they give to `post`.


def find_skill(name: str, worktree: Path) -> Path | None:
    """The file of a skill that is not ours. As in Claude Code, the user's wins over the project's, then a plugin's."""
    for roots in ([claude_home(), worktree / ".claude"], _plugin_folders(worktree)):
        for file in (f"skills/{name}/SKILL.md", f"commands/{name}.md"):
            for path in (root / file for root in roots):
                if path.is_file() and not is_link_to_ours(path.parent):
                    return path
    return None


def is_link_to_ours(folder: Path) -> bool:
    """Whether it is a link such as `init` makes, even if the installation that it leads to is gone."""
    return folder.is_symlink() and folder.readlink().parent.match("worker/skills/plugin/skills")


def _plugin_folders(worktree: Path) -> list[Path]:
    """The plugins that are installed for the user or for this project."""
    try:
        plugins = json.loads((claude_home() / "plugins/installed_plugins.json").read_bytes())["plugins"]
        installs = chain.from_iterable(plugins.values())
        return [Path(each["installPath"]) for each in installs if each.get("projectPath") in (None, str(worktree))]
    except OSError, ValueError, LookupError, TypeError, AttributeError:  # Claude Code may change the file's format.
        return []
