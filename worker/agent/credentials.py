"""Where a developer's machine keeps secrets, so that the sandbox can hide them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from worker.agent.claude_settings import claude_home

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
_PATH_VARIABLES = ("GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "GIT_CONFIG_GLOBAL")
# These are hidden even if the service lacks them, since a shell's profile may set them.
_FORGE_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN", "AZURE_DEVOPS_EXT_PAT")


def secret_paths() -> list[Path]:
    """The files and folders that usually hold credentials, whether or not they exist."""
    config_folders = [Path.home() / ".config", Path.home() / "Library/Application Support"]
    if chosen := os.environ.get("XDG_CONFIG_HOME"):
        config_folders.append(Path(chosen))
    paths = [claude_home() / ".credentials.json", claude_home() / "settings.json"]
    paths += [Path.home() / name for name in (*_IN_HOME.split(), *_BROWSERS_IN_HOME.split())]
    paths += [folder / name for folder in config_folders for name in (*_IN_CONFIG.split(), *_BROWSERS_IN_CONFIG)]
    paths += [Path(os.environ[name]) for name in _PATH_VARIABLES if os.environ.get(name)]
    return paths


def secret_variables(names: Iterable[str]) -> list[str]:
    return sorted({*filter(_SECRET_NAME.search, names), *_FORGE_TOKENS})
