"""A tick: read the pull request, decide, and queue the run if one is due."""

import time
from typing import Any

from enqueue.records import Recheck, Record, Role, Target
from worker.jobs.assess import assess, faults_as_obstacles, local_work
from worker.jobs.context import context
from worker.jobs.lanes import lane
from worker.jobs.report import SUPERSEDED, report
from worker.policy.following import RECHECK_EVERY, settle
from worker.policy.obstacles import Obstacle, busy
from worker.policy.outcome import expire_launch


def tick(named: dict[str, Any], role: Role, job_id: str) -> str:
    ctx, target = context(), Target(**named)
    settings, record = ctx.settings(target.checkout), ctx.ledger.record(target)
    if not (mine := record.ticks.get(role)) or mine.id != job_id:
        return SUPERSEDED
    if record.launch and record.launch.target.checkout.box != ctx.ledger.box:
        record = ctx.ledger.update(target, lambda record: expire_launch(record, ctx.ledger.box, settings, time.time()))

    with lane(target.checkout.repo) as free:
        if not free:
            return ctx.ledger.update(target, lambda record: _put_off(record, role, job_id, 1))
        if mine.recheck and _is_still_held(target, mine.recheck, record):
            ctx.ledger.update(target, lambda record: _put_off(record, role, job_id, RECHECK_EVERY))
            return f"still {record.reason}"
        try:
            seen = assess(ctx, target, role, record)
            decision, reading = seen.final, seen.reading
        except Obstacle as obstacle:
            decision, reading = obstacle.decision, None

    def enter(record: Record) -> object:
        if record.ticks.get(role) != mine:
            return SUPERSEDED
        del record.ticks[role]
        record.ticked_at[role] = time.time()
        overtaken = record.launch and reading and decision.reason not in ("ready", "closed")
        return settle(record, mine, busy(record).decision if overtaken else decision, reading, settings, time.time())

    return report(target, ctx.ledger.update(target, enter))


def _is_still_held(target: Target, recheck: Recheck, record: Record) -> bool:
    """By the same work of the person's. This asks nothing of the forge."""
    try:
        with faults_as_obstacles():
            local_work(context(), target, recheck.branch).require_none()
    except Obstacle as obstacle:
        return obstacle.decision.reason == record.reason and time.time() < recheck.until
    return False


def _put_off(record: Record, role: Role, job_id: str, seconds: float) -> str:
    if (mine := record.ticks.get(role)) and mine.id == job_id:
        record.ticks[role] = mine.at(time.time() + seconds)
    return "put off, as the forge is slow to answer other ticks"
