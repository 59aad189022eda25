"""Whether a Redis or Valkey is new enough."""

import re
from typing import TYPE_CHECKING

from enqueue.errors import Problem
from enqueue.programs import ProgramFailed, output_of

if TYPE_CHECKING:
    from redis import Redis

_OLDEST = (6, 2)  # For BLMOVE, with which RQ takes a job, and for SET with EXAT.
_REMEDY = "pr-monitor needs Redis 6.2 or later, or any Valkey"


def require_new_program(server: str) -> None:
    try:
        version = re.search(r"\bv=(\S+)", output_of(server, "--version"))
    except ProgramFailed:
        return  # Its start will say what is wrong with it.
    if version and _is_too_old(version[1]):
        raise Problem(f"{server} is version {version[1]}, and {_REMEDY}; put one on PATH")


def require_new_server(redis: Redis) -> None:
    from redis import ResponseError  # The client is too large to keep in the supervisor.

    try:
        version = str(redis.info("server").get("redis_version", ""))
    except ResponseError:
        return  # A hosted Redis may not allow INFO.
    if _is_too_old(version):
        raise Problem(f"the store is Redis {version}, and {_REMEDY}; upgrade it")


def _is_too_old(version: str) -> bool:
    numbers = tuple(map(int, re.findall(r"\d+", version)))
    return bool(numbers) and numbers < _OLDEST
