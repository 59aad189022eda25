"""Durations and times as people write and read them."""

import re
from datetime import UTC, datetime

DAY = 86400
_UNITS = {"d": DAY, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_DURATION = re.compile("".join(rf"(?:({_NUMBER}) *{unit} *)?" for unit in _UNITS))


def parse_duration(value: object) -> float:
    """Seconds, from `90s`, `15m`, `1h30m`, `3d` or a bare number."""
    text = str(value).strip().lower()
    match = _DURATION.fullmatch(text + "s" if re.fullmatch(_NUMBER, text) else text)
    if not text or not match:
        raise ValueError(f"{text!r} is not a duration; write one like 90s, 15m, 1h30m or 3d")
    seconds = sum(float(part or 0) * unit for part, unit in zip(match.groups(), _UNITS.values(), strict=True))
    if seconds > 365 * DAY:
        raise ValueError(f"{text!r} is too long; the longest duration is 365d")
    return seconds


def span(seconds: float) -> str:
    """A duration, rounded for reading: `45s`, `12m`, `1h30m`, `3d`."""
    if seconds < 59.5:
        return f"{max(seconds, 0):.0f}s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{round(hours / 24)}d"
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if minutes else "")


def soon(seconds: float) -> str:
    return f"in {span(seconds)}" if seconds >= 0.5 else "now"


def local(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
