"""The private Redis: durable, and reachable only through a socket in a folder of the user's own."""

import logging
import shutil
import socket
import time
from pathlib import Path

from enqueue.errors import Problem
from enqueue.home import private_folder, socket_path
from worker.agent.installers import install_command
from worker.service.aof import repair_end
from worker.service.child import Child
from worker.service.store_version import require_new_program

_ANSWERS_WITHIN = 10
_STOPS_WITHIN = 10

log = logging.getLogger("pr-monitor")


class Store(Child):
    _socket: Path
    _socket_inode: int | None  # Set when this process first answers, to notice a socket that is replaced.

    def prepare(self) -> list[str]:
        command = server_command(self.home)
        repair_end(self.home / "store", check_program=Path(command[0]).name.replace("server", "check-aof"))
        self._socket = socket_path(self.home)
        self._socket.unlink(missing_ok=True)
        self._socket_inode = None
        return command

    def check_health(self) -> None:
        if self._socket_inode is None:
            self._await_first_answer()
        elif _inode(self._socket) != self._socket_inode:
            self._restart("was removed or replaced")

    def start_failure(self, status: int) -> str | None:
        if status <= 0:
            return None
        return (
            f"the store part could not start; {self.home / 'store.log'} says why. "
            f"If it names a damaged file, restore {self.home / 'store'} from a backup, or move it away to start empty"
        )

    def _await_first_answer(self) -> None:
        inode = _inode(self._socket)
        answer = _ping(self._socket)
        if answer.startswith(b"+PONG"):
            self._socket_inode = inode
            self.is_first_start = False
        elif not answer.startswith(b"-LOADING") and time.monotonic() - self.started_at > _ANSWERS_WITHIN:
            self._restart("does not answer")

    def _restart(self, fault: str) -> None:
        log.warning("The store's socket %s %s; starting the store again.", self._socket, fault)
        self.stop(_STOPS_WITHIN)


def require_server() -> str:
    """The path of the first Redis or Valkey on PATH that is new enough."""
    fault = Problem(f"there is no redis-server or valkey-server on PATH; install one with: {install_command()}")
    for server in find_servers():
        try:
            require_new_program(server)
        except Problem as problem:
            fault = problem
        else:
            return server
    raise fault


def find_servers() -> list[str]:
    return list(filter(None, map(shutil.which, ["redis-server", "valkey-server"])))


def server_command(home: Path) -> list[str]:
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
    return [require_server(), *(word for name, value in options.items() for word in (f"--{name}", str(value)))]


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _ping(path: Path) -> bytes:
    """The store's answer, if any. The Redis client is too large to keep in the supervisor for this."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(2)
            connection.connect(str(path))
            connection.sendall(b"PING\r\n")
            return connection.recv(100)
    except OSError:
        return b""
