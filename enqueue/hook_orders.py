"""The hook's dealings with the store. It imports this only for the few events that need it."""

from typing import Literal

from redis import RedisError

from enqueue.checkout import find_checkout, find_target
from enqueue.command import caveat
from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.ledger import Ledger
from enqueue.orders import Order
from enqueue.outbox import submit
from enqueue.programs import git
from enqueue.records import Record
from enqueue.store import connect
from enqueue.text import plain
from enqueue.times import soon


def send(kind: Literal["enqueue", "takeover"], pr: str, folder: str) -> str:
    """Send an order, and return what the person should hear of it."""
    config = Config()
    target = find_target(pr, folder, None, config)
    settings = config.for_repo(target.checkout.repo.address)
    ledger = Ledger(connect(settings), settings.box)
    answer = submit(Order(kind=kind, target=target, delay=settings.delay), ledger, settings.home)
    if kind == "enqueue":
        return plain(f"pr-monitor looks at {target} {soon(settings.delay)}.{caveat(answer, ledger)}")
    if isinstance(answer, Record) and answer.running:
        return plain(
            f"pr-monitor's agent is already running on {target}, in {answer.running.folder}. "
            f"To end it: pr-monitor cancel {target.pr}"
        )
    return ""


def followed_pr_of(folder: str) -> str | None:
    """The number of the newest PR that the store knows for the branch checked out in `folder`."""
    try:
        config = Config()
        repo = find_checkout(folder, None, config).repo
        branch = git(folder, "branch", "--show-current")
        records = list(Ledger(connect(config.settings), config.settings.box).all_records())
    except (Problem, RedisError):
        return None
    numbers = [
        record.target.pr
        for record in records
        if record.target.checkout.repo.name == repo.name and getattr(record, "branch", None) == branch
    ]
    return str(max(numbers)) if branch and numbers else None
