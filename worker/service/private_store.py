"""The private Redis: durable, and reachable only through a socket in a folder of the user's own."""

import os
import shutil
from pathlib import Path

from enqueue.errors import Problem
from enqueue.home import private_folder, socket_path

_INSTALLERS = {
    "brew": "brew install redis",
    "apt-get": "apt-get update && {sudo}apt-get install -y redis-server",
    "dnf": "dnf install -y valkey",
    "pacman": "pacman -S --noconfirm valkey",
    "zypper": "zypper install -y redis",
    "apk": "apk add redis",
}


def find_server() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def install_command() -> str:
    manager = next(filter(shutil.which, _INSTALLERS), "apt-get")
    sudo = "" if manager == "brew" or os.getuid() == 0 else "sudo "
    return sudo + _INSTALLERS[manager].format(sudo=sudo)


def server_command(home: Path) -> list[str]:
    if not (server := find_server()):
        raise Problem(f"there is no redis-server or valkey-server on PATH; install one with: {install_command()}")
    options = {
        "port": 0,
        "unixsocket": socket_path(home),
        "unixsocketperm": 700,
        "dir": private_folder(home / "store"),
        "appendonly": "yes",
        "appendfsync": "always",  # A write is on disk before it is acknowledged.
        "auto-aof-rewrite-min-size": "16mb",
        "save": "",
        "hz": 2,  # Its housekeeping, ten times a second, would be a third of the idle service's work.
        "logfile": home / "store.log",
        "loglevel": "warning",
    }
    return [server, *(word for name, value in options.items() for word in (f"--{name}", str(value)))]
