"""The person's Claude Code settings, and the part of them that a built-in skill runs with."""

import json
import os
from pathlib import Path
from typing import Any

from enqueue.errors import Problem

Json = dict[str, Any]
# With `env`, these choose the model and its provider. They are never taken from the branch's own settings.
_PERSONAL = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "otelHeadersHelper"),
    *("model", "modelOverrides", "effortLevel", "attribution", "includeCoAuthoredBy", "language"),
)


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def read_settings(top: Path) -> dict[Path, Json]:
    """The user's, the project's and the local settings, by the path of each file that exists."""
    found = {}
    for path in (claude_home() / "settings.json", top / ".claude/settings.json", top / ".claude/settings.local.json"):
        try:
            found[path] = dict(json.loads(path.read_text("utf-8-sig").strip() or "{}"))
        except FileNotFoundError:
            continue
        except (ValueError, TypeError) as error:  # To go on would be to drop their deny rules.
            raise Problem(f"{path} is not a JSON object in UTF-8 ({error}); mend it") from None
    return found


def listed(settings: Json, *keys: str) -> list[Any]:
    """The list under these keys, or an empty one if anything on the way is missing or of another type."""
    value: Any = settings
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, list) else []


def table(settings: Json, key: str) -> Json:
    """The object under this key, or an empty one if it is missing or of another type."""
    value = settings.get(key)
    return value if isinstance(value, dict) else {}


def carried_over(top: Path) -> Json:
    """The person's deny rules, hooks and provider. Nothing that allows more, so none can open the sandbox."""
    kept: Json = {"permissions": {"deny": []}, "hooks": {}, "env": {}}
    for path, settings in read_settings(top).items():
        kept["permissions"]["deny"] += listed(settings, "permissions", "deny")
        for event in table(settings, "hooks"):
            kept["hooks"].setdefault(event, []).extend(listed(settings, "hooks", event))
        if path != top / ".claude/settings.json":
            kept["env"] |= table(settings, "env")
            kept |= {key: settings[key] for key in _PERSONAL if key in settings}
    return kept
