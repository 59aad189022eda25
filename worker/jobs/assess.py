"""Read a PR, decide, and check every guard. A tick, a run and `explain` all see a PR through this."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from redis import RedisError

from enqueue.programs import ProgramFailed
from enqueue.records import Record, Role, Target
from worker.git.branch import Branch
from worker.git.clone import PrivateClone
from worker.git.merge import Merge, plan_merge
from worker.git.workplace import Workplace, choose_workplace
from worker.jobs.context import Context, log
from worker.jobs.report import Superseded
from worker.policy import obstacles
from worker.policy.decision import Decision, decide
from worker.policy.obstacles import Obstacle
from worker.policy.reading import Reading, read_blocks


@dataclass
class Assessment:
    reading: Reading
    decision: Decision
    obstacle: Obstacle | None = None
    plan: Workplace | Merge | None = None  # Set where the decision is to act and nothing stands in the way.
    read_at: float = field(default_factory=time.time)

    @property
    def final(self) -> Decision:
        return self.obstacle.decision if self.obstacle else self.decision


def read(ctx: Context, target: Target) -> Reading:
    with faults_as_obstacles():
        return read_blocks(ctx.forge(target.checkout).read(target.pr))


def assess(ctx: Context, target: Target, role: Role, record: Record | None) -> Assessment:
    """Raises an `Obstacle` only if the PR cannot be read. Without a record, no guard is checked."""
    if not os.path.isdir(target.checkout.git_dir):
        message = f"{target.checkout.git_dir} is gone, or out of the service's sight. Enqueue it from a checkout."
        raise Obstacle("no-checkout", message)
    reading = read(ctx, target)
    seen = Assessment(reading, decide(reading, role, ctx.settings(target.checkout).auto_review))
    if record and seen.decision.reason not in ("ready", "closed"):
        try:
            with faults_as_obstacles():
                _guard(ctx, target, role, record, seen)
        except Obstacle as obstacle:
            seen.obstacle = obstacle
    return seen


@contextmanager
def faults_as_obstacles() -> Iterator[None]:
    """A job that fails is made again at once. That suits an outage of the store; other faults need a person."""
    try:
        yield
    except (Obstacle, RedisError, Superseded):
        raise
    except ProgramFailed as failure:
        raise Obstacle("git-failed", str(failure)) from None
    except Exception as error:
        log.exception("An unforeseen fault:")
        raise Obstacle("internal-error", f"{type(error).__name__}: {error}. The service's log has more.") from None


def _guard(ctx: Context, target: Target, role: Role, record: Record, seen: Assessment) -> None:
    settings, pull = ctx.settings(target.checkout), seen.reading.pull
    if record.launch:
        raise obstacles.busy(record)
    obstacles.check_takeover(record, seen.reading)
    if not seen.decision.acts:
        return
    branch = Branch(target.checkout.git_dir, ctx.forge(target.checkout).remote(), pull.branch)
    branch.require_head(pull.head)
    plan: Workplace | Merge | None
    if seen.decision.action != "merge":
        clone = PrivateClone.of(target, settings.home)
        plan = choose_workplace(seen.decision.action, branch, pull.head, clone, settings.isolate)
    elif not (plan := plan_merge(branch, pull.head, pull.base)):
        seen.reading = replace(seen.reading, pull=replace(pull, mergeable="mergeable"))
        seen.decision = decide(seen.reading, role, settings.auto_review)
        _guard(ctx, target, role, record, seen)
        return
    check_limits(ctx, target, record, seen)
    seen.plan = plan


def check_limits(ctx: Context, target: Target, record: Record, seen: Assessment) -> None:
    obstacles.check_claim(record, seen.decision.action, seen.reading)
    if seen.decision.action != "merge":
        spent, paused_until = ctx.ledger.spent_today(), ctx.ledger.paused_until()
        obstacles.check_spend(ctx.settings(target.checkout), spent, paused_until, time.time())
