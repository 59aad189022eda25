"""What a response's headers say of rate limits, and the pauses in which we send nothing."""

import time
from typing import NamedTuple

import requests
import urllib3

_LOW_QUOTA = 0.2
_DEFAULT_PAUSE, _LONGEST_PAUSE = 60, 86400


class Pause:
    """It runs on the monotonic clock, so setting the wall clock does not change its length."""

    def __init__(self, seconds: float = 0) -> None:
        self._ends = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return max(self._ends - time.monotonic(), 0)

    @property
    def retry_at(self) -> float:
        return time.time() + self.seconds_left


class Quota(NamedTuple):
    left: float | None
    limit: float
    resets_in: float
    retry_after: float
    poll_interval: float

    @classmethod
    def of(cls, response: requests.Response) -> Quota:
        left, limit, reset = (_number(response, f"RateLimit-{name}") for name in ("Remaining", "Limit", "Reset"))
        poll_interval = min(_number(response, "Poll-Interval") or 0, _LONGEST_PAUSE)
        return cls(left, limit or 0, max((reset or 0) - time.time(), 0), _retry_after(response), poll_interval)

    @property
    def is_spent(self) -> bool:
        return self.left == 0

    def pause(self) -> Pause:
        """How long to send nothing, once a request was turned away."""
        seconds = self.retry_after or (self.resets_in if self.is_spent else 0) or _DEFAULT_PAUSE
        return Pause(min(seconds, _LONGEST_PAUSE))

    def pace(self) -> float:
        """When the quota is low, the watch may have a tenth of what is left. The rest is for ticks."""
        asked_for = max(self.retry_after, self.poll_interval)
        if self.left is None or self.left >= _LOW_QUOTA * self.limit:
            return asked_for
        resets_in = min(self.resets_in, 3600) or 60
        spread = max(60, resets_in / max(self.left / 10, 1))
        return max(min(spread, resets_in), asked_for)


def _number(response: requests.Response, name: str) -> float | None:
    text = response.headers.get(f"X-{name}") or response.headers.get(name) or ""
    return float(text) if text.isdecimal() else None


def _retry_after(response: requests.Response) -> float:
    if "Retry-After" not in response.headers:
        return 0
    try:
        return urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
    except urllib3.exceptions.InvalidHeader:
        return 0
