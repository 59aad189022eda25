"""`enqueue-monitor PR`: schedule a tick."""

import json
import os
import sys
import time
from contextlib import suppress
from typing import TextIO

from redis import AuthenticationError, RedisError

from enqueue import RUN_VARIABLE
from enqueue.arguments import Parser, duration_of
from enqueue.config import Config
from enqueue.ledger.connection import connect
from enqueue.ledger.names import find_anywhere
from enqueue.ledger.on_decisions import ESCALATION
from enqueue.ledger.orders import Order, OrderKind
from enqueue.ledger.outbox import submit
from enqueue.ledger.records import Record
from enqueue.ledger.states import Idle, Outcome, Reason
from enqueue.ledger.store import Ledger
from enqueue.text import plain
from enqueue.times import iso, local, soon

_EXAMPLES = """examples:
  enqueue-monitor 123                           look at PR 123 in 15 minutes, and follow it
  enqueue-monitor 123 --delay 0 --wait          look now, and stay until the agent is done
  enqueue-monitor 123 --role review --delay 0   have it reviewed now
  enqueue-monitor --hook                        as a Claude Code hook; pr-monitor init sets that up"""


def _parser() -> Parser:
    parser = Parser(
        prog="enqueue-monitor",
        description="Schedule a tick: a look at a pull request that starts /fix if the gate passes.",
        epilog=_EXAMPLES,
    )
    parser.add_pr()
    parser.add_role()
    parser.add_argument("--mode", choices=["auto"], help="the only mode")
    parser.add_argument("--delay", metavar="TIME", help="like 90s, 15m or 1h30m (default: the delay setting)")
    parser.add_argument("--once", action="store_true", help="one tick, with no following")
    parser.add_argument("--wait", action="store_true", help="follow the tick and its run; exit 1 on trouble")
    parser.add_json()
    parser.add_version()
    return parser


def main() -> int:
    args = _parser().parse_args()
    if os.environ.get(RUN_VARIABLE):
        message = "Nothing to do: this is one of pr-monitor's runs, and the worker schedules the next tick."
        print(json.dumps({"enqueued": False, "message": message}) if args.json else message)
        return 0
    config = Config()
    ledger = Ledger(connect(config.settings), config.settings.box)
    target = find_anywhere(args.pr, args.folder, args.remote, config, ledger)
    settings = config.for_repo(target.checkout.repo.address)
    delay = settings.delay if args.delay is None else duration_of("--delay", args.delay)
    order = Order(kind=OrderKind.ENQUEUE, target=target, role=args.role, delay=delay, once=args.once, at=time.time())
    answer = submit(order, ledger, settings)
    due = answer.ticks[order.role].due if isinstance(answer, Record) else order.at + delay
    message = plain(f"{target}: {order.role} tick due {soon(delay)}, at {local(due)}.{caveat(answer, ledger)}")
    if args.json:
        facts = {"repo": target.checkout.repo.slug, "pr": target.pr, "role": order.role, "due_at": iso(due)}
        message = json.dumps({"enqueued": True, **facts, "outbox": not isinstance(answer, Record), "message": message})
    print(message, flush=True)
    return _wait(order, ledger, sys.stderr if args.json else sys.stdout) if args.wait else 0


def caveat(answer: Record | RedisError, ledger: Ledger) -> str:
    """What the caller must know if the order will not be acted on yet."""
    if isinstance(answer, AuthenticationError):
        return " The store refused the password in redis_url, so this waits in the outbox."
    if isinstance(answer, RedisError):
        return " The service is down, so this waits in the outbox; start it with: pr-monitor up"
    with suppress(RedisError):
        if ledger.pulse("ticks"):
            return ""
    return " The service is not running; start it with: pr-monitor up"


def _wait(order: Order, ledger: Ledger, out: TextIO) -> int:
    shown = order.at
    while True:
        time.sleep(0.2)
        try:
            record = ledger.record(order.target)
        except RedisError:
            continue
        for entry in record.timeline:
            if entry.at > shown and entry.what != "enqueued":
                print(f"{entry.what}: {entry.report}", file=out, flush=True)
                shown = entry.at
        if (status := _exit_status(order, record)) is not None:
            if shown == order.at:  # A tick that changes nothing leaves no entry.
                print(record.status, file=out)
            return status


def _exit_status(order: Order, record: Record) -> int | None:
    """None while the order's tick or run is not over."""
    cancelled = record.ordered_at.get(f"{OrderKind.CANCEL} fix", 0) > order.at
    may_become_a_hold = record.action == Idle.WAIT and record.reason in ESCALATION
    if record.launch or may_become_a_hold or not (cancelled or record.ticked_at.get(order.role, 0) >= order.at):
        return None
    went_wrong = any(run.outcome != Outcome.DONE for run in record.runs if (run.ended_at or 0) >= order.at)
    is_lost = record.reason in (Reason.NOT_FOUND, Reason.GAVE_UP)
    return int(cancelled or went_wrong or is_lost or record.action == Idle.HOLD)
