"""The templates' filters."""

from datetime import date, datetime

from markupsafe import Markup

from enqueue.text import plain
from enqueue.times import iso, local, span

_LONGEST_TEXT = 4000


def when(moment: float) -> Markup:
    """Such as `4 Jan 22:10`, with the year if it is not this one."""
    then = datetime.fromtimestamp(moment)
    year = f" {then.year}" if then.year != date.today().year else ""
    shown = f"{day(then)}{year} {then:%H:%M}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(iso(moment), local(moment), shown)


def day(which: date) -> str:
    return f"{which.day} {which:%b}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}"


def prose(text: str) -> str:
    """Like `plain`, but it keeps the lines."""
    lines = text.strip().splitlines()[:_LONGEST_TEXT]
    shown = "\n".join(plain(line.expandtabs(4), _LONGEST_TEXT) for line in lines)
    return shown if len(shown) <= _LONGEST_TEXT else shown[:_LONGEST_TEXT] + "…"


FILTERS = {each.__name__: each for each in (when, day, dollars, prose, plain, span)}
