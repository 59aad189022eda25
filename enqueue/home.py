"""The folders and the socket that only the user may reach. The supervisor needs these, and no Redis client."""

import hashlib
import os
from pathlib import Path

from enqueue.errors import Problem

_LONGEST_SOCKET_PATH = 100  # In bytes. macOS allows 103, and Linux 107.


def is_ours(path: Path) -> bool:
    """Docker Desktop at times reports the top of a mount as root's.

    If it really were, and only its owner may write to it, then we could not.
    """
    status = path.stat()
    only_seems_roots = status.st_uid == 0 and not status.st_mode & 0o022 and os.access(path, os.W_OK)
    return status.st_uid == os.getuid() or only_seems_roots


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not is_ours(path):
        raise Problem(f"{path} belongs to another user; give it to uid {os.getuid()}, or choose another home")
    if path.stat().st_mode & 0o077:
        path.chmod(0o700)
    return path


def socket_path(home: Path) -> Path:
    path = home / "redis.sock"
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        return path
    name = hashlib.sha256(bytes(home.resolve())).hexdigest()[:16]
    return private_folder(Path(f"/tmp/pr-monitor-{os.getuid()}")) / f"{name}.sock"
