"""`pr-monitor retry`."""

from argparse import Namespace
from contextlib import suppress

from redis import RedisError

from enqueue.command import caveat
from enqueue.orders import Order
from enqueue.outbox import submit
from enqueue.records import Role
from worker.cli.lookup import target_of
from worker.cli.terminal import paint
from worker.jobs.context import context


def main(args: Namespace) -> int:
    ctx, target = context(), target_of(args)
    role: Role = "fix"
    with suppress(RedisError):  # What is tried again is what last went wrong.
        role = next((run.role for run in ctx.ledger.record(target).runs[-1:] if run.outcome != "done"), role)
    order = Order(kind="retry", target=target, role=args.role or role)
    answer = submit(order, ctx.ledger, ctx.service.home)
    print(
        paint(f"{target}: claims and run counts cleared; a {order.role} tick is due now.{caveat(answer, ctx.ledger)}")
    )
    return 0
