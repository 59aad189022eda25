"""`pr-monitor cancel`."""

from argparse import Namespace

from worker.cli.lookup import target_of
from worker.cli.terminal import paint
from worker.controls import cancel


def main(args: Namespace) -> int:
    print(paint(cancel(target_of(args))))
    return 0
