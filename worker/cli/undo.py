"""`pr-monitor undo`."""

from argparse import Namespace

from worker.cli.lookup import target_of
from worker.cli.terminal import paint
from worker.controls import undo


def main(args: Namespace) -> int:
    print(paint(undo(target_of(args), args.run)))
    return 0
