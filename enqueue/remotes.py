"""From a git remote's URL to the repository that it names."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from enqueue.config import Config, table_name
from enqueue.errors import Problem
from enqueue.programs import ProgramFailed, output_of
from enqueue.records import Repo
from enqueue.settings import ForgeName

PUBLIC_HOSTS: dict[str, ForgeName] = {
    "github.com": "github",
    "dev.azure.com": "azure",
    "gitlab.com": "gitlab",
    "gitea.com": "gitea",
    "codeberg.org": "gitea",
}
HOST_VARIABLES: dict[ForgeName, str] = {"github": "GH_HOST", "gitlab": "GITLAB_HOST"}
_OTHER_NAMES = {
    "ssh.github.com": "github.com",
    "www.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "ssh.dev.azure.com": "dev.azure.com",
    "vs-ssh.visualstudio.com": "dev.azure.com",
}


class Location(NamedTuple):
    """A URL without its credentials, in the one spelling that all of a repository's URLs share."""

    host: str
    path: str
    origin: str

    @property
    def address(self) -> str:
        return f"{self.host}/{self.path}"


def parse_url(url: str, follow_alias: bool = False) -> Location | None:
    """None for a local path, and for what is no URL."""
    if "://" not in url and (scp := re.fullmatch(r"([^/:]+):(.+)", url)):
        url = f"ssh://{scp[1]}/{scp[2]}"
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    if not host:
        return None
    if follow_alias and "ssh" in parts.scheme:
        host = _ssh_host(parts.netloc.rpartition("@")[2].partition(":")[0])
    names = [unquote(name) for name in parts.path.rstrip("/").removesuffix(".git").split("/") if name]
    host = _OTHER_NAMES.get(host, host)
    if host.endswith(".visualstudio.com"):
        organisation = host.removesuffix(".visualstudio.com")
        host, names = "dev.azure.com", [organisation, *(n for n in names if n != "DefaultCollection")]
    if host == "dev.azure.com" and names[:1] == ["v3"]:
        del names[0]
    if "_git" in names[:-1]:
        # Azure leaves the project out where it has the repository's name.
        project = names[-1:] if names.index("_git") == 1 else []
        names = [*names[: names.index("_git")], *project, names[-1]]
    web = parts.scheme in ("http", "https") and host not in PUBLIC_HOSTS  # An ssh port is not the API's.
    origin = f"{parts.scheme}://{host}{f':{port}' if port else ''}" if web else f"https://{host}"
    return Location(host, "/".join(names), origin)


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


def _ssh_host(alias: str) -> str:
    own = Path.home() / ".ssh" / "config"  # Left to itself, ssh ignores $HOME.
    try:
        answer = output_of("ssh", "-G", *(["-F", str(own)] if own.is_file() else []), "--", alias)
    except ProgramFailed:
        return alias.lower()
    return dict(line.partition(" ")[::2] for line in answer.splitlines()).get("hostname", alias).lower()
