"""A notification. It has a queue of its own, so a dead target delays no tick."""

import re

from worker.context import context, log

_ZERO_WIDTH_SPACE = "\u200b"
# Each alternative matches the character that opens a mention.
_MENTION = re.compile(
    r"""
      @(?=(?:everyone|here)(?![a-z0-9]))                   # Discord takes these even inside a word.
    | (?<![a-z0-9])@(?=(?:channel|all|room)(?!-?[a-z0-9]))
    | (?<=<)[@!]                                           # <@123>, <@&123>, <!channel>
    | <(?=users/|at>)                                      # Google Chat and Teams
    | (?<![a-z0-9/])@(?=[\w*])(?![\w.-]+/\w)               # A person, but not git@host, a/@b or @scope/package.
    """,
    re.IGNORECASE | re.VERBOSE,
)


def without_mentions(text: str) -> str:
    """The text looks the same, but pings nobody."""
    return _MENTION.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def notify(address: str, heading: str, body: str) -> None:
    urls = context().config.for_repo(address).notify
    if not urls:
        return
    import apprise  # It is large, and many people set no target.

    title, message = without_mentions(heading), without_mentions(body)
    for position, url in enumerate(urls, start=1):
        target = apprise.Apprise()
        if not (target.add(url) and target.notify(message, title, body_format=apprise.NotifyFormat.TEXT)):
            log.warning("%s: notify target %d did not take the message", heading, position)  # Its URL is a secret.
