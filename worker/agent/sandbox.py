"""What Claude Code's sandbox lets a built-in skill reach, and whether it can start here."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from enqueue.config import config_path
from enqueue.errors import Problem
from enqueue.programs import ProgramFailed, output_of
from enqueue.settings import PREFIX, Settings
from worker.agent.claude_settings import Json
from worker.agent.credentials import secret_paths, secret_variables
from worker.agent.installers import install_command
from worker.workspace.local_files import remove

# The sandbox covers these with placeholders, which git would take for new files.
PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json"),
    *(".profile", ".ripgreprc", ".vscode", ".zprofile", ".zshrc"),
)
_CREDENTIAL_LINE = re.compile(r"(?i)auth|token|password|://[^/]*@")
_CACHES = {
    "XDG_CACHE_HOME": "",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "pypoetry",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "berry",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-mod",
    "GRADLE_USER_HOME": "gradle",
    "PRE_COMMIT_HOME": "pre-commit",
    "NUGET_PACKAGES": "nuget",
    "DOTNET_CLI_HOME": "dotnet",
    "CCACHE_DIR": "ccache",
}
OTHERWISE = "Or set sandbox = false, to let the agent run any command as you."


class NoSandbox(Problem):
    pass


def require_sandbox() -> None:
    """Raise unless the sandbox can start. On macOS it needs nothing installed."""
    if sys.platform != "linux":
        return
    if not (shutil.which("bwrap") and shutil.which("socat")):
        raise NoSandbox(
            f"The sandbox needs bubblewrap and socat. Run {install_command('bubblewrap socat')}. {OTHERWISE}"
        )
    try:
        output_of(
            "bwrap", "--unshare-net", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "/bin/sh", "-c", ":"
        )
    except ProgramFailed as failure:
        remedy = "Allow it user namespaces: on Ubuntu, with an AppArmor profile for bwrap."
        raise NoSandbox(f"The sandbox cannot start here ({failure}). {remedy} {OTHERWISE}") from None


def sandbox_settings(
    settings: Settings, variables: Iterable[str], writable: list[Path], readable: list[Path], hidden: list[Path]
) -> Json:
    """Claude Code's `sandbox` setting. `writable` and `readable` may lie in `home`, the rest of which is hidden."""
    hidden = [*hidden, settings.home, config_path(), *secret_paths()]
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "autoAllowBashIfSandboxed": True,
        "allowUnsandboxedCommands": False,
        "network": {"allowedDomains": ["*"], "deniedDomains": _own_addresses(settings), "allowLocalBinding": True},
        "filesystem": {
            "denyRead": list(dict.fromkeys(str(path.resolve()) for path in hidden if path.exists())),
            "allowRead": [str(path.resolve()) for path in (*writable, *readable)],
            "allowWrite": [str(path.resolve()) for path in writable],
        },
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in secret_variables(variables)]},
    }


def sandbox_environment(inherited: Mapping[str, str], cache: Path) -> dict[str, str]:
    """The variables less our own settings, which may hold secrets, and with caches that the sandbox can write to."""
    variables = {name: value for name, value in inherited.items() if not name.startswith(PREFIX)}
    variables |= {name: str(cache / folder) for name, folder in _CACHES.items()}
    variables["MAVEN_OPTS"] = f"{inherited.get('MAVEN_OPTS', '')} -Dmaven.repo.local={cache / 'maven'}".strip()
    if (browsers := Path.home() / ".cache/ms-playwright").exists():
        variables.setdefault("PLAYWRIGHT_BROWSERS_PATH", str(browsers))
    return variables


def copy_registry_settings(folder: Path, cache: Path) -> dict[str, str]:
    """Copy which registries npm and Cargo use, without their credentials. Returns the variable that npm needs."""
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    _copy_without_credentials(Path.home() / ".npmrc", folder / "npmrc")
    _copy_without_credentials(cargo_home / "config.toml", cache / "cargo/config.toml")
    return {"NPM_CONFIG_USERCONFIG": str(folder / "npmrc")}


def _copy_without_credentials(source: Path, target: Path) -> None:
    # An earlier agent may have left anything in the cache, and no link in it may be followed.
    if target.parent.is_symlink() or target.parent.is_file():
        target.parent.unlink()
    target.parent.mkdir(exist_ok=True)
    remove(target)
    lines = source.read_text(errors="replace").splitlines() if source.is_file() else []
    target.write_text("".join(f"{line}\n" for line in lines if not _CREDENTIAL_LINE.search(line)))


def _own_addresses(settings: Settings) -> list[str]:
    """The addresses of the store and the pages, which the sandbox's proxy would otherwise reach."""
    pages_url = None if settings.dashboard == "off" else f"//{settings.dashboard}"
    addresses = []
    for url in filter(None, [settings.redis_url, pages_url]):
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0:
            is_here = parts.hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")
            hosts = ["localhost", "127.0.0.1", "[::1]"] if is_here else [parts.hostname]
            addresses += [f"{host}:{parts.port or 6379}" for host in hosts]
    return addresses
