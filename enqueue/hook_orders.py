"""The hook's dealings with the store. It imports this only for the few events that need it."""

import time
from typing import Literal

from redis import RedisError

from enqueue.checkout import find_checkout, find_target
from enqueue.command import caveat
from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.ledger.connection import connect
from enqueue.ledger.orders import Order, OrderKind
from enqueue.ledger.outbox import submit
from enqueue.ledger.records import Record
from enqueue.ledger.store import Ledger
from enqueue.programs import git
from enqueue.text import plain
from enqueue.times import soon


def send(kind: Literal["enqueue", "takeover"], pr: str, folder: str, remote: str | None = None) -> str:
    """Send an order, and return what the person should hear of it."""
    config = Config()
    target = find_target(pr, folder, remote, config)
    settings = config.for_repo(target.checkout.repo.address)
    ledger = Ledger(connect(settings), settings.box)
    answer = submit(Order(kind=OrderKind(kind), target=target, delay=settings.delay, at=time.time()), ledger, settings)
    if kind == "enqueue":
        return plain(f"pr-monitor looks at {target} {soon(settings.delay)}.{caveat(answer, ledger)}")
    if isinstance(answer, Record) and answer.running:
        return plain(
            f"pr-monitor's agent is already running on {target}, in {answer.running.folder}. "
            f"To end it: pr-monitor cancel {target.quoted}"
        )
    return ""


def followed_pr_of(folder: str) -> str | None:
    """The number of the newest PR that the store knows for the branch checked out in `folder`."""
    try:
        config = Config()
        repo = find_checkout(folder, None, config).repo
        branch = git(folder, "branch", "--show-current")
        ledger = Ledger(connect(config.settings), config.settings.box)
        records = (record for record in ledger.records(ledger.all_keys()) if record.target.checkout.repo == repo)
        pulls = {record.target.pr: record.pull for record in records if record.pull and record.pull.is_open}
    except Problem, RedisError:
        return None
    numbers = [number for number, pull in pulls.items() if pull.branch and pull.branch.name == branch]
    return str(max(numbers)) if numbers else None
