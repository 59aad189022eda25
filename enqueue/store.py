"""Where the store is: the user's own Redis, or the private one in `home`."""

import hashlib
import os
from pathlib import Path
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from enqueue.errors import Problem
from enqueue.settings import Settings

_LONGEST_SOCKET_PATH = 100


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = path.stat()
    if status.st_uid != os.getuid():
        raise Problem(f"{path} belongs to another user; give it to uid {os.getuid()}, or choose another home")
    if status.st_mode & 0o077:
        path.chmod(0o700)
    return path


def socket_path(home: Path) -> Path:
    path = home / "redis.sock"
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        return path
    name = hashlib.sha256(bytes(home.resolve())).hexdigest()[:16]
    return private_folder(Path(f"/tmp/pr-monitor-{os.getuid()}")) / f"{name}.sock"


def connect(settings: Settings) -> Redis:
    # A command whose answer was lost may have run, so it is never sent again blindly.
    options: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "socket_timeout": 5, "socket_connect_timeout": 2}
    if not settings.redis_url:
        return Redis(unix_socket_path=str(socket_path(settings.home)), **options)
    try:
        return Redis.from_url(settings.redis_url, **options)
    except ValueError:
        raise Problem("redis_url is not a valid URL; write it like redis://localhost:6379/0") from None
