"""The user's config file, and the settings that it gives each repository."""

import os
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import ValidationError

from enqueue.errors import Problem
from enqueue.settings import PREFIX, SERVICE_WIDE, Settings
from enqueue.table_names import covers, narrowness, table_name
from enqueue.text import keep_secret

Table = dict[str, Any]


def config_path() -> Path:
    chosen = os.environ.get(PREFIX + "CONFIG")
    return Path(chosen).expanduser().absolute() if chosen else user_config_path("pr-monitor") / "config.toml"


def setting_name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


class Config:
    """The file as it is now. A fault anywhere in it is an error at once."""

    def __init__(self) -> None:
        self.path = config_path()
        _refuse_misspelt_variables()
        self._top = self._tidy(self._read(), "the file")
        repos = self._as_table(self._top.pop("repos", {}), "[repos]")
        self.settings = self._validate(self._top, str(self.path))
        self._settings: dict[tuple[str, ...], Settings] = {(): self.settings}  # By the tables that apply.
        self.tables: dict[str, Table] = {}
        for key, table in repos.items():
            self._add_table(table_name(key), self._tidy(table, f'[repos."{table_name(key)}"]'))
        for key in repos:
            self._require_host(key)

    def for_repo(self, address: str) -> Settings:
        names = self._covering(address)
        if names not in self._settings:
            self._settings[names] = self._validate(self._top | self.overrides(address), str(self.path))
        return self._settings[names]

    def overrides(self, address: str) -> Table:
        """What the tables of a repository's host, its owner and itself say, the narrowest winning."""
        return {key: value for name in self._covering(address) for key, value in self.tables[name].items()}

    def _covering(self, address: str) -> tuple[str, ...]:
        return tuple(sorted((name for name in self.tables if covers(name, address)), key=narrowness))

    def _add_table(self, name: str, table: Table) -> None:
        """Tables whose names are spellings of the same thing are merged."""
        where = self._where(name)
        if misplaced := sorted(SERVICE_WIDE & table.keys()):
            raise Problem(f"{where}: {misplaced[0]} is for the whole service; move it above the tables")
        settings = self._validate(self._top | table, where)
        earlier = self.tables.get(name, {})
        for key in sorted(earlier.keys() & table.keys()):
            if getattr(self._validate(earlier, where), key) != getattr(settings, key):
                raise Problem(f"{where}: two tables mean this name, and give {key} different values; keep one")
        self.tables[name] = earlier | table
        self._settings[(name,)] = self._validate(self._top | self.tables[name], where) if earlier else settings

    def _require_host(self, key: str) -> None:
        name = table_name(key)
        has_host = re.match(r"(?i)\s*(\w+://)?(localhost|[^/]*\.)", key)
        if not has_host and "forge" not in self.overrides(name):
            raise Problem(f"{self._where(name)}: the name must start with the forge's host, as in github.com/{name}")

    def _where(self, name: str) -> str:
        return f'{self.path}, [repos."{name}"]'

    def _read(self) -> Table:
        try:
            return tomllib.loads(self.path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            return {}
        except UnicodeDecodeError:
            raise Problem(f"{self.path} is in another encoding than UTF-8; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise Problem(f"{self.path} is not valid TOML: {error}") from None

    def _as_table(self, value: object, where: str) -> Table:
        if not isinstance(value, dict):
            raise Problem(f'{self.path}: {where} must be a table, as in [repos."github.com/owner/name"]')
        return value

    def _tidy(self, table: object, where: str) -> Table:
        tidy: Table = {}
        for key, value in self._as_table(table, where).items():
            if setting_name(key) in tidy:
                raise Problem(f"{self.path}: {where} has {setting_name(key)} twice; keep one")
            tidy[setting_name(key)] = value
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
