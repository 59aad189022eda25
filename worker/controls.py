"""What a person can tell the service to do. The commands and the page's buttons both call these.

Each returns a sentence for the person, or raises `Problem`.
"""

import time
from contextlib import suppress

from redis import RedisError

from enqueue.command import caveat
from enqueue.errors import Problem
from enqueue.ledger.events import Resumed
from enqueue.ledger.orders import Order, OrderKind
from enqueue.ledger.outbox import submit
from enqueue.ledger.records import Record
from enqueue.ledger.states import Outcome, Role
from enqueue.ledger.storage import UnreadableRecord
from enqueue.targets import Repo, Target
from worker.context import context
from worker.pauses import EVERYWHERE, edit_pauses
from worker.view.overview import load_view


def retry(target: Target, role: Role | None = None) -> str:
    """Without a role, what is tried again is what last went wrong."""
    with suppress(RedisError):
        if not role and (run := context().ledger.record(target).last_run) and run.outcome != Outcome.DONE:
            role = run.role
    role = role or Role.FIX
    _, warning = _order(OrderKind.RETRY, target, role)
    return f"{target}: claims and run counts cleared; a {role} tick is due now.{warning}"


def review_now(target: Target) -> str:
    _, warning = _order(OrderKind.ENQUEUE, target, Role.REVIEW)
    return f"{target}: a review tick is due now.{warning}"


def cancel(target: Target) -> str:
    ctx = context()
    try:
        view = load_view(ctx.ledger, ctx.service, only=target)
    except UnreadableRecord as unreadable:
        return f"The record of {target} could not be read. It is set aside as {ctx.ledger.set_aside(unreadable.key)}."
    if view.spent is not None and not view.rows:
        raise Problem(f"{target} is not followed, so there is nothing to cancel; see pr-monitor status")
    record, warning = _order(OrderKind.CANCEL, target)
    agent = ", and its agent is being ended" if record and record.running else ""
    return f"{target} is no longer followed{agent}.{warning}"


def undo(target: Target, number: int | None = None) -> str:
    from worker.undo import undo_run  # It needs the forges and git, which would slow every other command's start.

    return undo_run(target, number)


def pause(duration: float | None = None, repo: Repo | None = None) -> str:
    now, where = time.time(), repo.name if repo else EVERYWHERE
    with edit_pauses(context().service.home) as pauses:
        pauses.ends[where] = None if duration is None else now + duration
    _wake_paused_prs()  # This pause may end sooner than the one that it replaces.
    return f"{pauses.sentences(now)[where]} Agents that are running will finish."


def resume(repo: Repo | None = None) -> str:
    """Without a repository, every pause ends."""
    now = time.time()
    with edit_pauses(context().service.home) as pauses:
        before = pauses.in_force(now)
        if repo:
            pauses.ends.pop(repo.name, None)
        else:
            pauses.ends.clear()
    _wake_paused_prs()
    no_change = f"{repo.slug} had no pause of its own." if repo else "Nothing was paused."
    said = no_change if pauses.in_force(now) == before else "Resumed."
    return " ".join([said, *pauses.sentences(now).values()])


def _wake_paused_prs() -> None:
    """If the store is away, each finds out at its next routine tick."""
    ctx = context()
    with suppress(RedisError):
        for record in ctx.ledger.records(ctx.ledger.all_keys()):
            if any(tick.waits_for_a_pause for tick in record.ticks.values()):
                ctx.ledger.apply(record.key, Resumed(), ctx.settings(record.target.checkout))


def _order(kind: OrderKind, target: Target, role: Role = Role.FIX) -> tuple[Record | None, str]:
    """The record, unless the order waits in the outbox; and what the person must know if nothing acts on it yet."""
    ctx = context()
    answer = submit(
        Order(kind=kind, target=target, role=role, at=time.time()), ctx.ledger, ctx.settings(target.checkout)
    )
    return answer if isinstance(answer, Record) else None, caveat(answer, ctx.ledger)
