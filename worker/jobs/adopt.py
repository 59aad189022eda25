"""Adoption: one look at a repository's own open PRs, which enqueues the new ones."""

import time
from collections.abc import Iterable
from contextlib import suppress

from enqueue.errors import Problem
from enqueue.ledger import registrations
from enqueue.ledger.orders import Order, OrderKind
from enqueue.ledger.records import Record
from enqueue.ledger.states import Reason
from enqueue.ledger.storage import UnreadableRecord
from enqueue.ledger.transitions import Superseded
from enqueue.targets import Checkout, Target
from enqueue.text import plain
from worker.context import context, log
from worker.policy.adoption import is_new, to_adopt

not_before: dict[str, float] = {}  # On the monotonic clock, by repository, where its forge wants fewer requests.
_last_faults: dict[str, type[Exception]] = {}


def adopt(repo: str) -> None:
    try:
        _adopt(repo)
    except (Problem, OSError) as fault:  # No tick would report it, so the log does, once.
        if _last_faults.get(repo) is not type(fault):
            log.warning("%s", plain(f"Cannot look for new PRs in {repo}: {fault}"))
        _last_faults[repo] = type(fault)
    else:
        _last_faults.pop(repo, None)


def _adopt(repo: str) -> None:
    ctx = context()
    registration = registrations.read(registrations.path_of(ctx.service.home, repo))
    if not registration or not (since := registration.adopt_since) or not ctx.settings(registration.checkout).adopt:
        return
    checkout = registration.checkout.model_copy(update={"box": ctx.ledger.box})
    forge = ctx.forge(checkout)
    pulls = forge.own_pulls()
    not_before[repo] = time.monotonic() + forge.pace()

    recorded = _cancelled_by_record(checkout, (pull.number for pull in pulls if is_new(pull, since)))
    for number in to_adopt(pulls, since, recorded, registration.cancelled):
        _enqueue(Target(checkout=checkout, pr=number))
    only_remembered = set(registration.cancelled) - recorded.keys()
    cancelled = sorted(only_remembered | {number for number in recorded if recorded[number]})
    if cancelled != registration.cancelled:
        registrations.update(ctx.service.home, checkout, lambda _: {"cancelled": cancelled})


def _cancelled_by_record(checkout: Checkout, numbers: Iterable[int]) -> dict[int, bool]:
    """For each of these PRs that has a record, whether it is cancelled."""
    found = {}
    for number in numbers:
        try:
            if record := context().ledger.find(Target(checkout=checkout, pr=number).key):
                found[number] = record.reason == Reason.CANCELLED
        except UnreadableRecord:
            found[number] = True  # `cancel` would set it aside, and leave no record to say so.
    return found


def _enqueue(target: Target) -> None:
    def require_blank(record: Record) -> None:
        """A hook may have enqueued it just now."""
        if record.timeline:
            raise Superseded

    settings = context().settings(target.checkout)
    order = Order(kind=OrderKind.ENQUEUE, target=target, delay=settings.delay, at=time.time())
    with suppress(Superseded):
        context().ledger.apply(target.key, order, settings, require_blank)
        log.info("%s", plain(f"{target} adopted."))
