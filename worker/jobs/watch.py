"""The watch: one cheap look at a repository, which wakes the ticks of the followed PRs that changed."""

import time
from functools import partial

from enqueue.records import Checkout, Record, Role, Tick
from worker.jobs.assess import faults_as_obstacles
from worker.jobs.context import context
from worker.jobs.lanes import lane
from worker.policy.obstacles import Obstacle
from worker.policy.pull import Glance

WATCH = "worker.jobs.watch.watch"
not_before: dict[str, float] = {}  # By repository, where its forge wants fewer requests.


def watch(repo: str) -> None:
    ctx = context()
    followed = {int(key.rpartition("#")[2]) for key in ctx.ledger.watched() if key.rpartition("#")[0] == repo}
    checkout = _checkout(ctx.ledger.records([f"{repo}#{number}" for number in sorted(followed)[-1:]]))
    if not checkout:
        return
    forge = ctx.forge(checkout)
    with lane(checkout.repo) as free:
        try:
            with faults_as_obstacles():
                glances = forge.glance(followed) if free else {}
            not_before[repo] = time.time() + forge.pace()
        except Obstacle as obstacle:  # Ticks report a forge's faults. The watch only keeps out of the way.
            not_before[repo] = obstacle.decision.retry_at or time.time() + 3 * forge.settings.watch_every
            return
    for record in ctx.ledger.records([f"{repo}#{number}" for number in followed & glances.keys()]):
        glance = glances[record.target.pr]
        if glance.digest not in (record.glance, record.woken_by):
            ctx.ledger.update(record.target, partial(_wake, glance))


def _checkout(records: list[Record]) -> Checkout | None:
    box = context().ledger.box
    checkouts = (work.target.checkout for record in records for work in record.pending)
    return next((checkout for checkout in checkouts if checkout.box == box), None)


def _wake(glance: Glance, record: Record) -> None:
    tick, launch = record.ticks.get("fix"), record.launch
    if tick and tick.routine:
        record.ticks["fix"] = tick.at(0).model_copy(update={"recheck": None})
    elif launch and glance.state != "open":  # The tick that sees this for itself ends the run.
        role: Role = "review" if tick else "fix"
        record.ticks.setdefault(role, Tick(target=launch.target, role=role, once=True).at(0))
    else:
        return
    record.woken_by = glance.digest
