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
from worker.agent.claude_settings import Json, claude_home
from worker.agent.installers import install_command

# The sandbox covers these with placeholders, which git would take for new files.
PLACEHOLDERS = (
    ".bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc"
)
_IN_HOME = """
    .ssh .gnupg .netrc .git-credentials .gitconfig .aws .azure .kube .docker/config.json .npmrc .yarnrc.yml .pypirc
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties .pgpass .tea
    .vault-token .password-store .terraform.d/credentials.tfrc.json .claude.json .codex/auth.json .local/share/keyrings
    .cache/huggingface/token Library/Keychains .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .bash_history
    .zsh_history .zsh_sessions .bash_sessions
"""
_IN_CONFIG = "gh hub glab-cli tea gcloud op git/credentials git/config fish/config.fish"
# A browser's profile has logins, and the key of the pages.
_BROWSERS_IN_HOME = """
    .mozilla snap/firefox snap/chromium .var/app Library/Safari Library/WebKit Library/Containers/com.apple.Safari
"""
_BROWSERS_IN_CONFIG = (
    *("google-chrome", "Google/Chrome", "chromium", "Chromium", "microsoft-edge", "Microsoft Edge"),
    *("BraveSoftware", "vivaldi", "Vivaldi", "Arc", "mozilla", "Firefox"),
)
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|_KEY($|_ID)|_PAT$|_AUTH($|_)|^DBUS_")
_FORGE_TOKENS = (
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    "GITEA_TOKEN",
    "AZURE_DEVOPS_EXT_PAT",
)  # A profile may set them.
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
    """macOS needs nothing installed."""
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
    """`writable` and `readable` may lie inside `home`, the rest of which is hidden."""
    # On a Mac, glab and tea use the second.
    configs = [Path.home() / ".config", Path.home() / "Library/Application Support"]
    if chosen := os.environ.get("XDG_CONFIG_HOME"):
        configs.append(Path(chosen))
    hidden = [
        *hidden,
        settings.home,
        config_path(),
        claude_home() / ".credentials.json",
        claude_home() / "settings.json",
    ]
    hidden += [Path.home() / name for name in (*_IN_HOME.split(), *_BROWSERS_IN_HOME.split())]
    hidden += [config / name for config in configs for name in (*_IN_CONFIG.split(), *_BROWSERS_IN_CONFIG)]
    hidden += [
        Path(os.environ[name])
        for name in ("GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "GIT_CONFIG_GLOBAL")
        if os.environ.get(name)
    ]
    secrets = {*filter(_SECRET_NAME.search, variables), *_FORGE_TOKENS}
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
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in sorted(secrets)]},
    }


def sandbox_environment(inherited: Mapping[str, str], cache: Path) -> dict[str, str]:
    """Without our own settings, which may hold secrets, and with caches that the sandbox can write to."""
    variables = {name: value for name, value in inherited.items() if not name.startswith(PREFIX)}
    variables |= {name: str(cache / folder) for name, folder in _CACHES.items()}
    variables["MAVEN_OPTS"] = f"{inherited.get('MAVEN_OPTS', '')} -Dmaven.repo.local={cache / 'maven'}".strip()
    if (browsers := Path.home() / ".cache/ms-playwright").exists():
        variables.setdefault("PLAYWRIGHT_BROWSERS_PATH", str(browsers))
    return variables


def copy_registry_settings(folder: Path, cache: Path) -> dict[str, str]:
    """Which registries npm and Cargo use, without the credentials for them. Returns the variables that say so."""
    cargo = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for theirs, ours in (
        (Path.home() / ".npmrc", folder / "npmrc"),
        (cargo / "config.toml", cache / "cargo/config.toml"),
    ):
        lines = theirs.read_text(errors="replace").splitlines() if theirs.is_file() else []
        ours.parent.mkdir(exist_ok=True)
        if ours.parent.is_symlink():  # An agent has written to the cache, so no link in it is followed.
            continue
        ours.unlink(missing_ok=True)
        ours.write_text(
            "".join(f"{line}\n" for line in lines if not re.search(r"(?i)auth|token|password|://[^/]*@", line))
        )
    return {"NPM_CONFIG_USERCONFIG": str(folder / "npmrc")}


def _own_addresses(settings: Settings) -> list[str]:
    """Those of the store and the pages, which the sandbox's proxy would otherwise reach."""
    addresses = []
    for url in filter(None, [settings.redis_url, f"//{settings.dashboard}" if settings.dashboard != "off" else None]):
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0:
            is_here = parts.hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")
            hosts = ["localhost", "127.0.0.1", "[::1]"] if is_here else [parts.hostname]
            addresses += [f"{host}:{parts.port or 6379}" for host in hosts]
    return addresses
