"""`pr-monitor open`: the pages in a browser, with their key."""

import os
import sys
import webbrowser
from argparse import Namespace
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from redis import RedisError

from enqueue.errors import Problem
from enqueue.settings import Settings
from enqueue.targets import Target
from enqueue.times import span
from worker import dashboard
from worker.cli.lookup import target_of
from worker.context import context


def main(args: Namespace) -> int:
    settings = context().service
    url = _running_pages(settings) + (_path_of(target_of(args)) if args.pr else "/")

    def link() -> str:
        return f"{url}#ticket={dashboard.new_ticket(settings.home)}"

    if _has_a_desktop() and webbrowser.open(link()):
        print(f"Opened {url}")
    else:
        print(f"Open this link in a browser. It works once, within {span(dashboard.TICKET_LASTS)}.\n{link()}")
    return 0


def _running_pages(settings: Settings) -> str:
    addresses = dashboard.addresses(settings)
    if url := next(filter(_answers, addresses), None):
        return url
    if settings.dashboard == "off":
        raise Problem("the pages are off; set dashboard to an address such as 127.0.0.1:9181, and restart the service")
    raise Problem(f"the pages do not answer at {addresses[0]}; start the service with: pr-monitor up")


def _answers(url: str) -> bool:
    try:
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=10)) as connection:
            connection.request("HEAD", "/static/live.js")
            return connection.getresponse().status == 200
    except OSError, HTTPException:
        return False


def _path_of(target: Target) -> str:
    try:
        record = context().ledger.find(target.key)
    except RedisError:
        raise Problem("the store is not answering; see pr-monitor status") from None
    if not record:
        raise Problem(f"{target} is not followed, so it has no page; see pr-monitor status")
    return record.target.page


def _has_a_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser, which cannot run the pages' script."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
