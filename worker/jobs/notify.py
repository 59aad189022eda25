"""A notification. It has a queue of its own, so a dead target delays no tick."""

import html
import re
import shutil
import sys

from enqueue.programs import ProgramFailed, output_of
from enqueue.text import plain
from worker import dashboard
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


def notify(address: str, heading: str, body: str, page: str = "") -> None:
    ctx = context()
    if page and (addresses := dashboard.addresses(ctx.service)):
        body += f"\n{addresses[0]}{page}"
    if not (urls := ctx.config.for_repo(address).notify):
        _notify_desktop(heading, body)
        return
    import apprise  # It is large, and many people set no target.

    from worker.forges.certificates import trust_system_certificates

    trust_system_certificates()
    title, message = without_mentions(heading), without_mentions(body)
    for position, url in enumerate(urls, start=1):
        target = apprise.Apprise()
        if not (target.add(url) and target.notify(message, title, body_format=apprise.NotifyFormat.TEXT)):
            log.warning("%s: notify target %d did not take the message", heading, position)  # Its URL is a secret.


def _notify_desktop(heading: str, body: str) -> None:
    """The text goes in as arguments, so it is never read as a script or an option."""
    if sys.platform == "darwin":
        script = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"]
        command = ["osascript", *(word for line in script for word in ("-e", line)), "--", heading, body]
    else:  # Most desktops read the body as markup, and notify-send reads its backslashes.
        markup = html.escape(body, quote=False).replace("\\", "\\\\")
        command = ["notify-send", "--app-name=pr-monitor", "--", heading, markup]
    if shutil.which(command[0]):
        try:
            output_of(*command)
        except ProgramFailed as failure:
            log.info("%s: no desktop took the message: %s", heading, plain(str(failure)))
