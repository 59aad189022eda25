"""`pr-monitor resume`."""

from argparse import Namespace

from worker.cli.lookup import repo_here
from worker.cli.terminal import paint
from worker.controls import resume


def main(args: Namespace) -> int:
    print(paint(resume(repo_here(args))))
    return 0
