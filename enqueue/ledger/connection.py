"""Where the store is: the user's own Redis, or the private one in `home`."""

from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from enqueue.errors import Problem
from enqueue.home import socket_path
from enqueue.settings import Settings


def connect(settings: Settings) -> Redis:
    # A command whose answer was lost may have run, so it is never sent again blindly.
    options: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "socket_timeout": 5, "socket_connect_timeout": 2}
    options["driver_info"] = None  # Or it would look up its own version, to tell the server.
    if not settings.redis_url:
        return Redis(unix_socket_path=str(socket_path(settings.home)), **options)
    try:
        return Redis.from_url(settings.redis_url, **options)
    except ValueError:
        raise Problem("redis_url is not a valid URL; write it like redis://localhost:6379/0") from None
