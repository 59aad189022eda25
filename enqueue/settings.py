"""Every setting, with its type and default. docs/settings.md says what each is for."""

import json
import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_state_path
from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from enqueue.times import DAY, parse_duration

PREFIX = "PR_MONITOR_"
SERVICE_WIDE = {"home", "redis_url", "box", "dashboard", "max_agents", "daily_budget_usd"}


def _arguments(value: object) -> object:
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.lstrip().startswith("[") else shlex.split(value)


def _items(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _word(value: object) -> str:
    return str(value).strip().lower()


def _absolute(value: object) -> Path:
    path = Path(str(value).strip()).expanduser()
    if not path.is_absolute():
        raise ValueError("give an absolute path")
    return path


def _like(pattern: str, example: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"write it like {example}")
        return value

    return AfterValidator(check)


ForgeName = Literal["github", "azure", "gitlab", "gitea", "script"]
RepairKind = Annotated[Literal["ci", "feedback", "conflicts"], BeforeValidator(_word)]
Duration = Annotated[float, BeforeValidator(parse_duration)]
Period = Annotated[Duration, Field(gt=0)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(str)]  # Or `false` would be 0, no cap.
Arguments = Annotated[list[str], BeforeValidator(_arguments)]
Items = Annotated[list[str], BeforeValidator(_items)]
AbsolutePath = Annotated[Path, BeforeValidator(_absolute)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, enable_decoding=False, str_strip_whitespace=True
    )

    home: AbsolutePath = Field(default_factory=lambda: user_state_path("pr-monitor"))
    redis_url: Annotated[str, _like(r"(rediss?|unix)://\S+", "redis://localhost:6379/0")] | None = None
    box: Annotated[str, _like(r"[A-Za-z0-9_.-]{1,64}", "my-laptop")] = "default"
    dashboard: Annotated[str, _like(r"off|\S+:[0-9]{1,5}", "127.0.0.1:9181, or off")] = "127.0.0.1:9181"

    forge: Annotated[ForgeName, BeforeValidator(_word)] | None = None
    repo: Annotated[str, _like(r"[^/]+(/[^/]+)+", "owner/name")] | None = None
    api_url: Annotated[str, _like(r"(?i)https?://[^\s@]+", "https://git.example.com/api/v3")] | None = None
    remote: str | None = None
    forge_script: AbsolutePath | None = None
    token: str | None = Field(default=None, repr=False)
    trusted_authors: Items = []

    delay: Duration = 15 * 60
    follow_every: Period = 15 * 60
    overdue_after: Period = 3600
    follow_for: Duration = 3 * DAY
    watch_every: Duration = 10
    forge_lag: Duration = 60
    auto_review: bool = False
    auto_fix: Annotated[list[RepairKind], BeforeValidator(_items)] = []
    quiet_period: Duration = 60
    adopt: bool = False

    skills: Annotated[Literal["own", "built-in"], BeforeValidator(_word)] = "own"
    sandbox: bool = True
    isolate: bool = True
    setup_command: Arguments = []
    max_agents: Annotated[int, Field(ge=1, le=64)] = 2
    agent_timeout: Period = 2 * 3600
    agent_idle_timeout: Period = 30 * 60
    run_budget_usd: Dollars = 25
    daily_budget_usd: Dollars = 200
    agent_args: Arguments = []
    fix_command: Arguments = []
    review_command: Arguments = []
    check_command: Arguments = []

    notify: Items = Field(default=[], repr=False)

    @property
    def repairs(self) -> list[RepairKind]:
        """A forge script cannot post an answer."""
        return [] if self.forge == "script" else self.auto_fix

    @property
    def acts_after_a_stop(self) -> bool:
        return self.auto_review or bool(self.repairs)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """The environment, then the config file. No `.env`: nothing is read from a checkout."""
        return env_settings, init_settings
