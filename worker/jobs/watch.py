"""The watch: cheap looks at a repository, which wake the ticks of the followed PRs that changed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from enqueue.ledger.events import PullChanged
from enqueue.ledger.on_decisions import wakes
from enqueue.ledger.records import Record
from enqueue.ledger.storage import UnreadableRecord
from enqueue.ledger.transitions import Superseded
from enqueue.targets import Checkout, number_of
from worker.context import context
from worker.forges.base import Forge
from worker.forges.errors import ForgeError, RateLimited, Unreachable
from worker.policy.commit_findings import checks_digest
from worker.policy.pull import Glance
from worker.policy.watch_interval import Activity


class RepoWatch:
    """What it knows is kept in memory only, so that a look which finds nothing writes nothing."""

    def __init__(self) -> None:
        self.activity = Activity()
        self.not_before = 0.0  # On the monotonic clock, if the forge wants fewer requests.
        self._last_glances: dict[int, Glance] | None = None
        self._already_read: dict[str, Glance] = {}  # By key. A tick has read the PR in this state.

    def look_at_pulls(self, checkout: Checkout, keys: list[str]) -> None:
        forge, followed = context().forge(checkout), {number_of(key): key for key in keys}
        with self._pausing_on_errors(forge):
            listed = self._glance(forge, followed)
            glances = {followed[number]: listed[number] for number in followed.keys() & listed.keys()}
            self._already_read = {key: seen for key, seen in self._already_read.items() if seen == glances.get(key)}
            for record in context().ledger.records(glances.keys() - self._already_read.keys()):
                self._compare(record, glances[record.key], forge)

    def look_at_checks(self, checkout: Checkout, keys: list[str]) -> None:
        """A check that finishes does not change its PR's update time."""
        forge, ledger = context().forge(checkout), context().ledger
        if not (awaiting := set(keys).intersection(ledger.awaiting_checks())):
            return
        with self._pausing_on_errors(forge):
            for record in ledger.records(sorted(awaiting)):
                if record.pull and record.pull.branch and not record.launch:
                    digest = checks_digest(forge.checks(record.target.pr, record.pull.branch.head))
                    if digest != record.pull.checks:
                        _wake(record, PullChanged(digest, is_open=True), forge)
            self._pause(forge.pace())

    def _glance(self, forge: Forge, followed: dict[int, str]) -> dict[int, Glance]:
        started = time.monotonic()
        glances = forge.glance(followed)
        took = time.monotonic() - started
        self._pause(forge.pace())  # At once, before the answer to a tick's request replaces it.
        self.activity = replace(self.activity, can_look_for_free=forge.unchanged_is_free, response_time=took)
        if glances is not self._last_glances:
            self.activity = self.activity.after_a_paid_look(time.time())
        self._last_glances = glances
        return glances

    def _compare(self, record: Record, glance: Glance, forge: Forge) -> None:
        if record.waiting_since > self.activity.progressed_at:
            self.activity = replace(self.activity, progressed_at=record.waiting_since)
        if record.pull and record.pull.digest == glance.digest:
            self._already_read[record.key] = glance
        else:
            _wake(record, PullChanged(glance.digest, glance.state == "open"), forge)

    @contextmanager
    def _pausing_on_errors(self, forge: Forge) -> Iterator[None]:
        try:
            yield
        except ForgeError as error:  # Ticks report a forge's faults. The watch only keeps out of the way.
            asked_for = error.retry_at - time.time() if isinstance(error, Unreachable) else 0
            self._pause(max(asked_for, 3 * forge.settings.watch_every))
            if isinstance(error, RateLimited):
                self.activity = replace(self.activity, rate_limited_at=time.time())

    def _pause(self, seconds: float) -> None:
        self.not_before = max(self.not_before, time.monotonic() + seconds)


def _wake(record: Record, change: PullChanged, forge: Forge) -> None:
    if wakes(record, change):
        with suppress(Superseded, UnreadableRecord):
            context().ledger.apply(record.key, change, forge.settings)


def checkout_of(keys: list[str]) -> Checkout | None:
    """One on this machine, from which any of these PRs was enqueued."""
    ledger = context().ledger
    records = (record for key in sorted(keys, key=number_of, reverse=True) for record in ledger.records([key]))
    checkouts = (work.target.checkout for record in records for work in record.pending)
    return next((checkout for checkout in checkouts if checkout.box == ledger.box), None)
