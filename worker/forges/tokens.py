"""Finding a repository's token. Each source belongs to one server, and is never used for another."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from enqueue.config import Config
from enqueue.programs import ProgramFailed
from enqueue.remotes import host_of_variable
from enqueue.targets import Repo
from enqueue.text import keep_secret
from enqueue.urls import PUBLIC_HOSTS
from worker.forges.errors import TokenRefused


class Token(NamedTuple):
    value: str
    source: str


class TokenSources(NamedTuple):
    variables: list[str]
    tool: str  # The forge's own command-line tool.
    enterprise_variables: list[str] | None = None  # If given, `variables` are for the public host alone.


def find_token(sources: TokenSources, repo: Repo, config: Config, ask_tool: Callable[[], Token | None]) -> Token:
    variables = _variables(sources, repo, config)
    candidates = [Token(_configured(repo, config), "the token setting")]
    candidates += [Token(os.environ.get(name, "").strip(), name) for name in variables]
    token = next((token for token in candidates if token.value), None)
    if not token:
        with suppress(ProgramFailed):
            token = ask_tool()
    if not token or not token.value:
        ways = "".join(f"set {name}, " for name in variables[:1])
        table = f'[repos."{repo.host}"] of {config.path}'
        raise TokenRefused(f"No token for {repo.host}: {ways}log in with {sources.tool}, or put token in {table}.")
    return checked(token)


def checked(token: Token) -> Token:
    """Call it before a token is sent. From then on, the token is hidden in all that we print."""
    keep_secret(token.value)
    if not (token.value.isascii() and token.value.isprintable()):
        raise TokenRefused(f"The token from {token.source} has stray characters. Copy it again.")
    return token


def _configured(repo: Repo, config: Config) -> str:
    """A token outside the tables is for the server that the settings outside the tables describe."""
    top, own, table = config.settings, config.for_repo(repo.address), config.overrides(repo.address)
    if top.api_url or own.api_url:
        described = top.api_url == own.api_url
    elif top.forge:
        described = top.forge == repo.forge and "forge" not in table
    else:
        described = repo.host == "github.com"
    return (own.token or "") if described else str(table.get("token", "")).strip()


def _variables(sources: TokenSources, repo: Repo, config: Config) -> list[str]:
    public = PUBLIC_HOSTS.get(repo.host) == repo.forge or repo.host.endswith(".ghe.com")
    if sources.enterprise_variables and public:
        return sources.variables
    # A variable does not say which server it is for. It goes to the one that the forge's tool is pointed
    # at, or else to the only one that the config names without a token of its own.
    claimants = {host_of_variable(repo.forge)} - {""} or {
        name.partition("/")[0]
        for name, table in config.tables.items()
        if "forge" in table and config.for_repo(name).forge == repo.forge and "token" not in config.overrides(name)
    }
    if sources.enterprise_variables:
        claimants -= {"github.com"}
    return (sources.enterprise_variables or sources.variables) if claimants <= {repo.host} else []
