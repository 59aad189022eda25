"""Finding the PR that a command is about."""

from argparse import Namespace

from enqueue.checkout import NoCheckout, find_target, parse_pr
from enqueue.targets import Target
from worker.context import context
from worker.view import load_view


def target_of(args: Namespace) -> Target:
    """Outside a checkout, a number will do if only one repository has such a PR in the ledger."""
    ctx = context()
    try:
        return find_target(args.pr, args.folder, args.remote, ctx.config)
    except NoCheckout:
        number, url = parse_pr(args.pr)
        rows = [] if url or args.folder != "." else load_view(ctx.ledger, ctx.service).rows
        targets = [row.record.target for row in rows if row.record.target.pr == number]
        if len(targets) != 1:
            raise
        return targets[0]
