"""The command that installs a program on this machine, for a message or the Makefile."""

import os
import shutil

_MANAGERS = {
    "brew": "brew install",
    "apt-get": "apt-get update && {sudo}apt-get install -y",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --noconfirm",
    "zypper": "zypper install -y",
    "apk": "apk add",
}
_REDIS = {"apt-get": "redis-server", "dnf": "valkey", "pacman": "valkey"}


def install_command(packages: str = "redis") -> str:
    manager = next(filter(shutil.which, _MANAGERS), "apt-get")
    sudo = "" if manager == "brew" or os.getuid() == 0 else "sudo "
    names = _REDIS.get(manager, packages) if packages == "redis" else packages
    return f"{sudo}{_MANAGERS[manager].format(sudo=sudo)} {names}"
