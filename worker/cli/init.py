"""`pr-monitor init`."""

from argparse import Namespace

from worker.cli.terminal import paragraph
from worker.setup.init import init


def main(args: Namespace) -> int:
    for line in init(args.folder, args.remote, args.auto_review, args.autopilot):
        print(*paragraph(line), sep="\n")
    return 0
