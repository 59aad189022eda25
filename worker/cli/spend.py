"""`pr-monitor spend`."""

import json
import math
from argparse import Namespace
from collections.abc import Iterator

from redis import RedisError

from enqueue.arguments import duration_of
from enqueue.errors import Problem
from enqueue.ledger.storage import KEEP_SPEND
from enqueue.times import DAY, span
from worker.cli.terminal import paint
from worker.context import context
from worker.spend import Total, spending


def main(args: Namespace) -> int:
    since = duration_of("--since", args.since)
    if since > KEEP_SPEND:
        raise Problem(f"--since: spend is kept for {span(KEEP_SPEND)}")
    days = max(math.ceil(since / DAY), 1)
    try:
        found = spending(context().ledger, days)
    except RedisError:
        raise Problem("the service is down; start it with pr-monitor up") from None
    if args.json:
        print(json.dumps(found, default=vars))
        return 0
    period = "today" if days == 1 else f"in the last {days} days"
    print(paint(f"${found.total.usd:.2f} for {found.total.runs} run(s) {period}{_held(found.total)}", "bold"))
    tables = {"DAY": found.days, "REPOSITORY": _dearest_first(found.repos), "PR": _dearest_first(found.prs)}
    width = max(map(len, [*tables, *found.prs]))
    for heading, totals in tables.items() if found.total.runs else []:
        print("", *_table(heading, totals, width), sep="\n")
    return 0


def _table(heading: str, totals: dict[str, Total], width: int) -> Iterator[str]:
    yield paint(f"{heading:{width}}  RUNS  {'COST':>9}", "dim")
    for name, total in totals.items():
        yield paint(f"{name:{width}}  {total.runs:>4}  {f'${total.usd:.2f}':>9}{_held(total)}")


def _dearest_first(totals: dict[str, Total]) -> dict[str, Total]:
    return dict(sorted(totals.items(), key=lambda item: -item[1].usd))


def _held(total: Total) -> str:
    return f" (${total.held_usd:.2f} of it held, not reported)" if total.held_usd else ""
