"""`pr-monitor retry`."""

from argparse import Namespace

from worker.cli.lookup import target_of
from worker.cli.terminal import paint
from worker.controls import retry


def main(args: Namespace) -> int:
    print(paint(retry(target_of(args), args.role)))
    return 0
