"""The service's log: one line for each event, on standard output."""

import logging
import sys
from typing import TextIO

from enqueue.text import plain


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))


class _Handler(logging.StreamHandler[TextIO]):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is not worth a traceback for each line, which would also print the line's secrets."""
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)


def start_logging() -> None:
    handler = _Handler(sys.stdout)
    handler.setFormatter(_OneLine("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("pr-monitor").setLevel(logging.INFO)
    # RQ reports each of an outage's retries from every worker, and Apprise's messages can hold secret URLs.
    for noisy in ("rq.worker", "rq.job", "rq.scheduler", "rq.registry", "apprise"):
        logging.getLogger(noisy).disabled = True
