"""Undoing a run: push a revert of it, and stop following the PR."""

import time

from enqueue.errors import Problem
from enqueue.ledger.events import Undone
from enqueue.ledger.on_orders import has_claimed_launch
from enqueue.ledger.orders import Order, OrderKind
from enqueue.ledger.states import TaskKind
from enqueue.targets import Target
from worker.assess import require_checkout
from worker.context import context
from worker.history import record_of, run_that_pushed
from worker.policy.messages import PULL
from worker.reader import checkout_of, read_only_blocks
from worker.workplace import Request, new_workspace
from worker.workspace.guards import LocalWork
from worker.workspace.merge import push_branch
from worker.workspace.revert import commit_revert


def undo_run(target: Target, number: int | None) -> str:
    ctx, settings, record = context(), context().settings(target.checkout), record_of(target)
    if has_claimed_launch(record):
        raise Problem(f"an agent is at work on {target}; wait, or end it with: pr-monitor cancel {target.quoted}")
    run = run_that_pushed(record, number)
    require_checkout(target)
    reading = read_only_blocks(target)
    if reading.pull.state != "open":
        raise Problem(f"{target} is {reading.pull.state}, so a revert on its branch would change nothing")

    local = LocalWork(checkout_of(target), reading.branch)
    # Like a merge, it has no agent, and needs the set-up only for the person's hooks.
    request = Request(target, TaskKind.MERGE, local, progress=lambda _: None, called_off=lambda: None)
    with new_workspace(request, remarks=[]) as place:
        try:
            commit = commit_revert(place.folder, run, local, place.environment, settings.agent_timeout)
        except Problem as why:
            raise Problem(f"run {run.number} of {target} cannot be undone, and nothing was changed: {why}") from None
        # First, so that no agent starts on the revert.
        ctx.ledger.apply(record.key, Order(kind=OrderKind.CANCEL, target=target, at=time.time()), settings)
        try:
            push_branch(place.folder, place.environment, settings.agent_timeout)
        except Problem as why:
            raise Problem(f"{target} is no longer followed, but the revert could not be pushed: {why}") from None
    ctx.ledger.apply(record.key, Undone(run.id, commit), settings)
    return f"Run {run.number} of {target} is undone by {commit[:7]}, and the PR is no longer followed. {PULL}"
