"""Changing one setting in the user's config file, and leaving the rest of it as they wrote it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomlkit

from enqueue.config import setting_name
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
    """All of the new text or none of it, through any symlink, and no more readable than the file was."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch(mode=path.stat().st_mode if path.exists() else 0o600)
    draft.write_bytes(text.encode())
    draft.replace(path)


def _as_written(table: Any, name: str, spelling: Callable[[str], str]) -> str:
    return next((str(key) for key in table if spelling(key) == name), name)
