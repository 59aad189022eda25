"""Reading a PR: its blocks always, and its feedback, checks and conflicts where something depends on them."""

import time
from contextlib import suppress
from dataclasses import replace

from redis import RedisError

from enqueue.targets import Target
from worker.context import context
from worker.forges.base import Forge
from worker.forges.errors import TokenRefused
from worker.policy.pull import Ci, Feedback, PullRequest
from worker.policy.reading import Reading, read_blocks
from worker.workspace.checkout import UserCheckout
from worker.workspace.merge import trial_merge


def read(target: Target) -> Reading:
    """As much as a tick needs."""
    reading, forge = read_only_blocks(target), context().forge(target.checkout)
    is_needed = forge.settings.repairs or "ready" in reading.pull.statuses
    return with_feedback_and_ci(reading, forge) if is_needed and reading.pull.state == "open" else reading


def read_only_blocks(target: Target) -> Reading:
    """Blocks that were posted under an earlier name of the repository count too."""
    ctx, prefix = context(), target.checkout.repo.prefix
    known_names = []
    with suppress(RedisError):
        known_names = [name.removeprefix(prefix) for name in ctx.ledger.names_of(target.key) if name.startswith(prefix)]
    return read_blocks(ctx.forge(target.checkout).read(target.pr, known_names), time.time(), target.key)


def with_feedback_and_ci(reading: Reading, forge: Forge, needs_ci: bool = True) -> Reading:
    """A token that can read only the comments still serves the protocol."""
    return replace(reading, feedback=_feedback(reading.pull, forge), ci=_ci(reading.pull, forge) if needs_ci else Ci())


def with_trial_merge(reading: Reading, target: Target) -> Reading:
    """What git says to a conflict that the forge reports."""
    trial = trial_merge(checkout_of(target), reading.branch)
    if not trial.is_needed:
        return replace(reading, pull=replace(reading.pull, mergeable="mergeable"))
    return reading if trial.is_clean else replace(reading, conflicts=trial.conflicts)


def checkout_of(target: Target) -> UserCheckout:
    return UserCheckout.of(target.checkout, context().forge(target.checkout).remote())


def _feedback(pull: PullRequest, forge: Forge) -> Feedback:
    try:
        return forge.feedback(pull)
    except TokenRefused:
        return Feedback(was_refused=True)


def _ci(pull: PullRequest, forge: Forge) -> Ci:
    try:
        checks = forge.checks(pull.number, pull.head)
        on_base = forge.base_checks(pull.base) if any(check.state == "failed" for check in checks) else []
    except TokenRefused:
        return Ci(was_refused=True)
    return Ci(checks, frozenset(check.name for check in on_base if check.state == "failed"), was_read=True)
