"""`pr-monitor cancel`."""

import time
from argparse import Namespace

from enqueue.command import caveat
from enqueue.errors import Problem
from enqueue.ledger.orders import Order, OrderKind
from enqueue.ledger.outbox import submit
from enqueue.ledger.records import Record
from enqueue.ledger.storage import UnreadableRecord
from worker.cli.lookup import target_of
from worker.cli.terminal import paint
from worker.context import context
from worker.view import load_view


def main(args: Namespace) -> int:
    ctx, target = context(), target_of(args)
    try:
        view = load_view(ctx.ledger, ctx.service, only=target)
    except UnreadableRecord as unreadable:
        print(
            paint(
                f"The record of {target} could not be read. It is set aside as {ctx.ledger.set_aside(unreadable.key)}."
            )
        )
        return 0
    if view.spent is not None and not view.rows:
        raise Problem(f"{target} is not followed, so there is nothing to cancel; see pr-monitor status")
    order = Order(kind=OrderKind.CANCEL, target=target, at=time.time())
    answer = submit(order, ctx.ledger, ctx.settings(target.checkout))
    agent = ", and its agent is being ended" if isinstance(answer, Record) and answer.running else ""
    print(paint(f"{target} is no longer followed{agent}.{caveat(answer, ctx.ledger)}"))
    return 0
