"""`pr-monitor up`."""

from argparse import Namespace

from enqueue.config import Config
from worker.service.log import start_logging
from worker.service.supervisor import supervise


def main(args: Namespace) -> int:
    start_logging()
    return supervise(Config())
