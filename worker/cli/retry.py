"""`pr-monitor retry`."""

import time
from argparse import Namespace
from contextlib import suppress

from redis import RedisError

from enqueue.command import caveat
from enqueue.ledger.orders import Order, OrderKind
from enqueue.ledger.outbox import submit
from enqueue.ledger.states import Outcome, Role
from worker.cli.lookup import target_of
from worker.cli.terminal import paint
from worker.context import context


def main(args: Namespace) -> int:
    ctx, target = context(), target_of(args)
    role = Role.FIX
    with suppress(RedisError):  # What is tried again is what last went wrong.
        if (run := ctx.ledger.record(target).last_run) and run.outcome != Outcome.DONE:
            role = run.role
    order = Order(kind=OrderKind.RETRY, target=target, role=args.role or role, at=time.time())
    answer = submit(order, ctx.ledger, ctx.settings(target.checkout))
    print(
        paint(f"{target}: claims and run counts cleared; a {order.role} tick is due now.{caveat(answer, ctx.ledger)}")
    )
    return 0
