"""The service's log: one line for each event, on standard output."""

import logging
import sys

from enqueue.text import plain


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_OneLine("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("pr-monitor").setLevel(logging.INFO)
    # RQ reports each of an outage's retries from every worker, and Apprise's messages can hold secret URLs.
    for noisy in ("rq.worker", "rq.job", "rq.scheduler", "rq.registry", "apprise"):
        logging.getLogger(noisy).disabled = True
