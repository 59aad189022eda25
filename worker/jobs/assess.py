"""Read a PR, decide, and check every guard. A tick, a run and `explain` all see a PR through this."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from redis import RedisError

from enqueue.programs import ProgramFailed
from enqueue.records import Branch, Record, Role, Target
from worker.forges import errors as forge_errors
from worker.jobs.context import Context, log
from worker.jobs.report import Superseded
from worker.policy import obstacles
from worker.policy.decision import Decision, decide
from worker.policy.obstacles import Obstacle
from worker.policy.reading import Reading, read_blocks
from worker.workspace import errors
from worker.workspace.checkout import UserCheckout
from worker.workspace.guards import LocalWork
from worker.workspace.merge import needs_merge

_REASONS: dict[type[Exception], str] = {
    ProgramFailed: "git-failed",
    forge_errors.Unreachable: "forge-unreachable",
    forge_errors.NotFound: "not-found",
    forge_errors.TokenRefused: "forge-refused",
    forge_errors.TooLarge: "too-large",
    errors.DirtyWorktree: "dirty-worktree",
    errors.UnpushedCommits: "unpushed-commits",
    errors.HeadMoved: "head-moved",
    errors.NoWorktree: "no-worktree",
    errors.MergeConflict: "merge-conflict",
    errors.SetupFailed: "setup-failed",
}


@dataclass
class Assessment:
    reading: Reading
    decision: Decision
    obstacle: Obstacle | None = None
    plan: LocalWork | None = None  # Set where the decision is to act and nothing stands in the way.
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
    except Exception as error:
        for kind, reason in _REASONS.items():
            if isinstance(error, kind):
                raise Obstacle(reason, str(error), getattr(error, "retry_at", 0)) from None
        log.exception("An unforeseen fault:")
        raise Obstacle("internal-error", f"{type(error).__name__}: {error}. The service's log has more.") from None


def _guard(ctx: Context, target: Target, role: Role, record: Record, seen: Assessment) -> None:
    settings, pull = ctx.settings(target.checkout), seen.reading.pull
    if record.launch:
        raise obstacles.busy(record)
    obstacles.check_takeover(record, seen.reading)
    if not seen.decision.acts:
        return
    plan = local_work(ctx, target, seen.reading.branch)
    plan.checkout.require_head(plan.branch)
    if seen.decision.action == "fix":  # A review changes nothing, so it cannot race with the person.
        plan.require_none()
    elif seen.decision.action == "merge" and not needs_merge(plan):
        seen.reading = replace(seen.reading, pull=replace(pull, mergeable="mergeable"))
        seen.decision = decide(seen.reading, role, settings.auto_review)
        _guard(ctx, target, role, record, seen)
        return
    check_limits(ctx, target, record, seen)
    seen.plan = plan


def local_work(ctx: Context, target: Target, branch: Branch) -> LocalWork:
    return LocalWork(UserCheckout.of(target.checkout, ctx.forge(target.checkout).remote()), branch)


def check_limits(ctx: Context, target: Target, record: Record, seen: Assessment) -> None:
    obstacles.check_claim(record, seen.decision.action, seen.reading)
    if seen.decision.action != "merge":
        spent, paused_until = ctx.ledger.spent_today(), ctx.ledger.paused_until()
        obstacles.check_spend(ctx.settings(target.checkout), spent, paused_until, time.time())
