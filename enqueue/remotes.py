"""From a git remote's URL to the repository that it names."""

import os
from urllib.parse import quote, urlsplit

from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.settings import ForgeName
from enqueue.table_names import table_name
from enqueue.targets import Repo
from enqueue.urls import PUBLIC_HOSTS, Location, parse_url

HOST_VARIABLES: dict[ForgeName, str] = {"github": "GH_HOST", "gitlab": "GITLAB_HOST"}


def identify(urls: list[str], config: Config) -> Repo:
    """`urls` are one remote's URL after and before `insteadOf`; either may be the one naming the forge."""
    spellings = (parse_url(url, follow_alias) for follow_alias in (False, True) for url in urls)
    seen = []
    for location in filter(None, spellings):
        if _known_forge(location.host) or config.overrides(location.address):
            return _repo(location, config)
        seen.append(location)
    return _repo(seen[-1] if seen else _local(urls[0], config), config)


def host_of_variable(forge: ForgeName) -> str:
    """The server that the forge's own command-line tool is pointed at, if any."""
    return table_name(os.environ.get(HOST_VARIABLES.get(forge, ""), "")).partition("/")[0]


def _known_forge(host: str) -> ForgeName | None:
    if host.endswith(".ghe.com"):
        return "github"
    return PUBLIC_HOSTS.get(host) or next((f for f in HOST_VARIABLES if host_of_variable(f) == host), None)


def _repo(location: Location, config: Config) -> Repo:
    settings, known = config.for_repo(location.address), _known_forge(location.host)
    # A top-level `forge` is for the user's own server. It does not turn github.com into a Gitea.
    meant = settings.api_url or settings.forge == "script" or "forge" in config.overrides(location.address)
    forge = (settings.forge or known) if meant else (known or settings.forge)
    if not forge:
        raise Problem(
            f'{location.host} is not a known forge; in {config.path} add [repos."{location.host}"] with '
            'forge = "github", "azure", "gitlab", "gitea" or "script"'
        )
    names = location.path.split("/")
    prefix = names[:-2]
    if forge == "gitlab":  # Its groups nest, so only api_url can tell where a prefix ends.
        prefix = urlsplit(settings.api_url or "").path.strip("/").split("/")[:-2]
        prefix = prefix if names[: len(prefix)] == prefix else []
    slug = settings.repo or "/".join(names[len(prefix) :])
    if forge != "script" and ("/" not in slug or {".", ".."} & set(slug.split("/"))):
        raise Problem(f"the remote {location.address} names no owner and repository; set repo in {config.path}")
    site = "/".join([location.origin, *map(quote, prefix)])
    return Repo(address=location.address, forge=forge, site=site, slug=slug)


def _local(path: str, config: Config) -> Location:
    """A remote that is a folder says nothing about the forge, so the settings must."""
    settings = config.settings
    if settings.forge == "script":
        return Location("localhost", path.strip("/").removesuffix(".git"), "https://localhost")
    if not settings.repo:
        raise Problem(f"the remote is a local path, not a forge; set forge and repo in {config.path}")
    host = next(host for host, forge in PUBLIC_HOSTS.items() if forge == (settings.forge or "github"))
    return Location(host, settings.repo, f"https://{host}")
