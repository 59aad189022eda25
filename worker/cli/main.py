"""`pr-monitor`. A command's module is imported only when it is chosen."""

import gc
import sys
from importlib import import_module

from enqueue.errors import exit_status
from worker.cli.parser import make_parser


def _run() -> int:
    parser = make_parser()
    args = parser.parse_args()
    if not args.command:
        parser.print_help()
        return 0
    gc.disable()  # Imports make no garbage, and looking for it among their objects is a fifth of a short command.
    command = import_module(f"worker.cli.{args.command}")
    gc.freeze()
    gc.set_threshold(10_000)  # Some commands import more as they run.
    gc.enable()
    status: int = command.main(args)
    gc.freeze()  # Or Python would look through every object once more as it exits.
    return status


def main() -> None:
    sys.exit(exit_status(_run))
