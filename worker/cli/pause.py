"""`pr-monitor pause`."""

from argparse import Namespace

from enqueue.arguments import duration_of
from enqueue.errors import Problem
from worker.cli.lookup import repo_here
from worker.cli.terminal import paint
from worker.controls import pause


def main(args: Namespace) -> int:
    duration = None if args.duration is None else duration_of("--for", args.duration)
    if duration == 0:
        raise Problem("--for: give a time above 0; to end a pause, run pr-monitor resume")
    print(paint(pause(duration, repo_here(args))))
    return 0
