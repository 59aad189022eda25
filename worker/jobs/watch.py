"""The watch: one cheap look at a repository, which wakes the ticks of the followed PRs that changed."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from enqueue.ledger.events import PullChanged
from enqueue.ledger.on_decisions import wakes
from enqueue.ledger.records import Record
from enqueue.ledger.storage import UnreadableRecord
from enqueue.ledger.transitions import Superseded
from enqueue.targets import Checkout, number_of, repo_of
from worker.context import context
from worker.forges.base import Forge
from worker.forges.errors import ForgeError, Unreachable
from worker.policy.commit_findings import checks_digest

not_before: dict[str, float] = {}  # On the monotonic clock, by repository, where its forge wants fewer requests.


def watch(repo: str) -> None:
    ledger = context().ledger
    followed = {number_of(key): key for key in ledger.watched() if repo_of(key) == repo}
    if not (checkout := checkout_of(list(followed.values()))):
        return
    forge = context().forge(checkout)
    try:
        for record, change in chain(_changed_pulls(forge, followed), _changed_checks(forge, repo)):
            if wakes(record, change):
                with suppress(Superseded, UnreadableRecord):
                    ledger.apply(record.key, change, forge.settings)
    except ForgeError as error:  # Ticks report a forge's faults. The watch only keeps out of the way.
        asked_for = error.retry_at - time.time() if isinstance(error, Unreachable) else 0
        not_before[repo] = time.monotonic() + max(asked_for, 3 * forge.settings.watch_every)
    else:
        not_before[repo] = time.monotonic() + forge.pace()


def _changed_pulls(forge: Forge, followed: dict[int, str]) -> Iterator[tuple[Record, PullChanged]]:
    glances = forge.glance(followed)
    for record in context().ledger.records(followed[number] for number in followed.keys() & glances.keys()):
        glance = glances[record.target.pr]
        yield record, PullChanged(glance.digest, glance.state == "open")


def _changed_checks(forge: Forge, repo: str) -> Iterator[tuple[Record, PullChanged]]:
    """A check that finishes does not change its PR's update time."""
    ledger = context().ledger
    for record in ledger.records(key for key in ledger.awaiting_checks() if repo_of(key) == repo):
        if record.pull and record.pull.branch and not record.launch:
            digest = checks_digest(forge.checks(record.target.pr, record.pull.branch.head))
            if digest != record.pull.checks:
                yield record, PullChanged(digest, is_open=True)


def checkout_of(keys: list[str]) -> Checkout | None:
    """One on this machine, from which any of these PRs was enqueued."""
    ledger = context().ledger
    records = (record for key in sorted(keys, key=number_of, reverse=True) for record in ledger.records([key]))
    checkouts = (work.target.checkout for record in records for work in record.pending)
    return next((checkout for checkout in checkouts if checkout.box == ledger.box), None)
