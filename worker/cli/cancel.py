"""`pr-monitor cancel`."""

from argparse import Namespace

from enqueue.command import caveat
from enqueue.errors import Problem
from enqueue.orders import Order
from enqueue.outbox import submit
from enqueue.records import Record
from worker.cli.lookup import target_of
from worker.cli.terminal import paint
from worker.jobs.context import context
from worker.view import load_view


def main(args: Namespace) -> int:
    ctx, target = context(), target_of(args)
    view = load_view(ctx.ledger, ctx.service, only=target)
    if view.spent is not None and not view.rows:
        raise Problem(f"{target} is not followed, so there is nothing to cancel; see pr-monitor status")
    answer = submit(Order(kind="cancel", target=target), ctx.ledger, ctx.service.home)
    agent = ", and its agent is being ended" if isinstance(answer, Record) and answer.running else ""
    print(paint(f"{target} is no longer followed{agent}.{caveat(answer, ctx.ledger)}"))
    return 0
