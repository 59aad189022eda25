"""The user's config file, and the settings that it gives each repository."""

import os
import re
import tomllib
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import ValidationError

from enqueue.errors import Problem
from enqueue.settings import PREFIX, SERVICE_WIDE, Settings
from enqueue.text import keep_secret

Table = dict[str, Any]


def config_path() -> Path:
    chosen = os.environ.get(PREFIX + "CONFIG")
    return Path(chosen).expanduser().absolute() if chosen else user_config_path("pr-monitor") / "config.toml"


def setting_name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def table_name(key: str) -> str:
    """`host/owner/name`, or the start of it, however it was pasted."""
    return re.sub(r"^\w+://|:\d+(?=/|$)|(\.git)?/*$", "", key.strip().lower())


class Config:
    """The file as it is now. A fault anywhere in it is an error at once."""

    def __init__(self) -> None:
        self.path = config_path()
        _refuse_misspelt_variables()
        self._top = self._tidy(self._read(), setting_name, "the file")
        repos = self._tidy(self._top.pop("repos", {}), table_name, "[repos]")
        self.tables = {name: self._tidy(table, setting_name, f'[repos."{name}"]') for name, table in repos.items()}
        self.settings = self._validate(self._top, str(self.path))
        self._settings = {"": self.settings}
        for name, table in self.tables.items():
            where = f'{self.path}, [repos."{name}"]'
            if misplaced := sorted(SERVICE_WIDE & table.keys()):
                raise Problem(f"{where}: {misplaced[0]} is for the whole service; move it above the tables")
            if not re.match(r"localhost|[^/]*\.", name) and "forge" not in self.overrides(name):
                raise Problem(f"{where}: the name must start with the forge's host, as in github.com/{name}")
            self._settings[name] = self._validate(self._top | self.overrides(name), where)

    def for_repo(self, address: str) -> Settings:
        return self._settings[max(self._covering(address), key=len, default="")]

    def overrides(self, address: str) -> Table:
        """What the tables of a repository's host, its owner and itself say, the narrowest winning."""
        names = sorted(self._covering(address), key=len)
        return {key: value for name in names for key, value in self.tables[name].items()}

    def _covering(self, address: str) -> list[str]:
        return [name for name in self.tables if f"{address.lower()}/".startswith(f"{name}/")]

    def _read(self) -> Table:
        try:
            return tomllib.loads(self.path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            return {}
        except UnicodeDecodeError:
            raise Problem(f"{self.path} is in another encoding than UTF-8; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise Problem(f"{self.path} is not valid TOML: {error}") from None

    def _tidy(self, table: object, spelling: Callable[[str], str], where: str) -> Table:
        if not isinstance(table, dict):
            raise Problem(f'{self.path}: {where} must be a table, as in [repos."github.com/owner/name"]')
        tidy: Table = {}
        for key, value in table.items():
            if spelling(key) in tidy:
                raise Problem(f"{self.path}: {where} has {spelling(key)} twice; keep one")
            tidy[spelling(key)] = value
        return tidy

    def _validate(self, table: Table, where: str) -> Settings:
        for key in sorted(table.keys() - Settings.model_fields.keys()):
            [nearest] = get_close_matches(key, [*Settings.model_fields, "repos"], n=1, cutoff=0)
            raise Problem(f"{where}: there is no setting {key!r}; the nearest is {nearest!r}")
        try:
            settings = Settings(**table)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            variable = PREFIX + name.upper()
            source = variable if os.environ.get(variable) else f"{where}: {name}"
            raise Problem(f"{source}: {fault['msg'].removeprefix('Value error, ')}") from None
        for secret in (str(table.get("token", "")), *settings.notify):
            keep_secret(secret)
        return settings


def _refuse_misspelt_variables() -> None:
    for variable in os.environ:
        name = variable.removeprefix(PREFIX).lower()
        if variable.startswith(PREFIX) and name not in Settings.model_fields:
            for nearest in get_close_matches(name, Settings.model_fields, n=1, cutoff=0.8):
                raise Problem(f"there is no setting {variable}; the nearest is {PREFIX}{nearest.upper()}")
