"""`pr-monitor diff`: what a run pushed."""

from argparse import Namespace

from rich.style import Style

from enqueue.errors import Problem
from enqueue.times import local
from worker.agent.transcript import patch_of
from worker.cli.lookup import target_of
from worker.cli.terminal import IS_STYLED, paint
from worker.context import context
from worker.history import record_of, run_that_pushed

_STYLES = {"+": Style(color="green"), "-": Style(color="red"), "@": Style(color="cyan")}


def main(args: Namespace) -> int:
    target = target_of(args)
    run = run_that_pushed(record_of(target), args.run)
    path = patch_of(run.id, context().service.home)
    if not path.exists():
        span = f"{run.pushes[0].before[:12]} {run.pushes[-1].after[:12]}"
        raise Problem(f"a run's diff stays for 30 days, on the box that ran it ({run.box}); try: git diff {span}")
    undone = f", undone by {run.undone_by[:7]}" if run.undone_by else ""
    print(paint(f"{target} run {run.number}: {run.kind}, started {local(run.started_at)}{undone}", "bold"), end="\n\n")
    patch = path.read_text("utf-8")  # It was made safe to print as it was saved.
    print("\n".join(map(_coloured, patch.split("\n"))) if IS_STYLED else patch, end="")
    return 0


def _coloured(line: str) -> str:
    return _STYLES[line[0]].render(line) if line[:1] in _STYLES else line
