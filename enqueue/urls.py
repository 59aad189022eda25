"""The one spelling that all of a repository's URLs share."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from enqueue.programs import ProgramFailed, output_of
from enqueue.settings import ForgeName

PUBLIC_HOSTS: dict[str, ForgeName] = {
    "github.com": "github",
    "dev.azure.com": "azure",
    "gitlab.com": "gitlab",
    "gitea.com": "gitea",
    "codeberg.org": "gitea",
}
_OTHER_NAMES = {
    **{f"www.{host}": host for host in PUBLIC_HOSTS},
    "ssh.github.com": "github.com",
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
        host, names = "dev.azure.com", [organisation, *(n for n in names if n.lower() != "defaultcollection")]
    if host == "dev.azure.com" and names[:1] == ["v3"]:
        del names[0]
    if "_git" in names[:-1]:
        # Azure leaves the project out where it has the repository's name.
        project = names[-1:] if names.index("_git") == 1 else []
        names = [*names[: names.index("_git")], *project, names[-1]]
    web = parts.scheme in ("http", "https") and host not in PUBLIC_HOSTS  # An ssh port is not the API's.
    origin = f"{parts.scheme}://{host}{f':{port}' if port else ''}" if web else f"https://{host}"
    return Location(host, "/".join(names), origin)


def _ssh_host(alias: str) -> str:
    own = Path.home() / ".ssh" / "config"  # Left to itself, ssh ignores $HOME.
    try:
        answer = output_of("ssh", "-G", *(["-F", str(own)] if own.is_file() else []), "--", alias)
    except ProgramFailed:
        return alias.lower()
    return dict(line.partition(" ")[::2] for line in answer.splitlines()).get("hostname", alias).lower()
