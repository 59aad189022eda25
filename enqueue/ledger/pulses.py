"""Signs of life that cost no write to disk.

A pulse is a subscription to a channel whose name says who is alive, and when they last said so. Redis keeps that in
memory alone. It ends with a process that dies, and its time grows old in one that hangs. Nothing is ever published.
"""

from functools import cache
from typing import Any

from redis import RedisError, TimeoutError

PULSE_LASTS = 6
_CONFIRMED_WITHIN = 5


def beat(redis: Any, name: str, who: str | None) -> None:
    subscription = _subscription(redis, name)
    if not who:
        subscription.close()
        return
    try:
        _move(subscription, f"{_prefix(redis, name)}{redis.time()[0]} {who}".encode())
    except RedisError:
        subscription.close()  # The next beat starts afresh.
        raise


def pulse(redis: Any, name: str) -> str | None:
    prefix = _prefix(redis, name)
    with redis.pipeline(transaction=False) as pipe:
        # Release 0.1.0 keeps its pulse in a key.
        channels, (now, _), in_a_key = pipe.pubsub_channels(f"{prefix}*").time().get(f"prm:pulse:{name}").execute()
    for channel in channels:
        at, _, who = channel.decode().removeprefix(prefix).partition(" ")
        if abs(now - int(at)) < PULSE_LASTS:
            return str(who)
    return in_a_key.decode() if in_a_key else None


def _move(subscription: Any, channel: bytes) -> None:
    """The new channel comes first, so that there is never a moment with none."""
    if channel in (earlier := list(subscription.channels)):
        return
    subscription.subscribe(channel)
    for old in earlier:
        subscription.unsubscribe(old)
    for _ in (channel, *earlier):
        if not subscription.get_message(timeout=_CONFIRMED_WITHIN):
            raise TimeoutError("The store did not confirm a subscription.")


def _prefix(redis: Any, name: str) -> str:
    """Unlike keys, channels are shared by all of a server's databases. The 1 is the version of this format."""
    return f"prm:pulse:1:{redis.get_connection_kwargs().get('db', 0)}:{name}:"


@cache
def _subscription(redis: Any, name: str) -> Any:
    return redis.pubsub()
