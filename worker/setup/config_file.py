"""Changing one setting in the user's config file, and leaving the rest of it as they wrote it."""

import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomlkit

from enqueue.config import setting_name
from enqueue.files import save_durably
from enqueue.table_names import table_name


def set_setting(path: Path, name: str, value: object, repo: str | None = None) -> None:
    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if path.exists() else "")
    table: Any = document
    if repo:
        repos = document.setdefault(_as_written(document, "repos", setting_name), tomlkit.table(is_super_table=True))
        table = repos.setdefault(_as_written(repos, table_name(repo), table_name), {})
    table[_as_written(table, name, setting_name)] = value
    replace_file(path, tomlkit.dumps(document))


def replace_file(path: Path, text: str) -> None:
    """Replace a file of the user's in one step. A symlink is followed, and the file keeps its mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
    save_durably(path, text.encode(), mode)


def _as_written(table: Any, name: str, normalise: Callable[[str], str]) -> str:
    """The table's key for `name` as the user spelled it. `normalise` gives a key's standard spelling."""
    return next((str(key) for key in table if normalise(key) == name), name)
