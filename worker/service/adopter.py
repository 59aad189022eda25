"""Keeping the registered checkouts in step with the `adopt` setting, and starting the looks at their PRs."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from enqueue.errors import Problem
from enqueue.ledger import registrations
from enqueue.ledger.registrations import Registration
from enqueue.targets import Checkout
from enqueue.text import plain
from worker.context import context, log
from worker.jobs import adopt, watch
from worker.policy.adoption import adopting_since
from worker.service.looks import Looks

_READ_AGAIN_AFTER = 60  # The files are read at once when something is seen to change. This catches the rest.
_WITHOUT_A_WATCH = 60


class Adopter:
    def __init__(self, looks: Looks) -> None:
        self.looks = looks
        self.ctx, self.home = context(), context().service.home
        self.adopting: dict[str, Checkout] = {}
        self.next_look: dict[str, float] = {}
        self.last_seen: object = None
        self.next_reading = 0.0
        self.logged: set[str] = set()

    def every_second(self, followed: dict[str, list[str]]) -> None:
        """`followed` has the keys of the followed PRs, by repository."""
        seen = self.ctx.config, self._folder_version(), set(followed)
        if seen != self.last_seen or time.monotonic() > self.next_reading:
            self._read_registrations(followed)
            self.last_seen, self.next_reading = seen, time.monotonic() + _READ_AGAIN_AFTER
        for repo, checkout in self.adopting.items():
            is_due = time.monotonic() > max(self.next_look.get(repo, 0), adopt.not_before.get(repo, 0))
            if is_due and not self.looks.is_under_way(repo):
                self._start_look(repo, checkout)

    def _start_look(self, repo: str, checkout: Checkout) -> None:
        every = 3 * self.ctx.settings(checkout).watch_every or _WITHOUT_A_WATCH
        self.looks.start(repo, partial(adopt.adopt, repo))
        self.next_look[repo] = time.monotonic() + every - 0.5  # This runs on whole seconds, give or take.

    def _read_registrations(self, followed: dict[str, list[str]]) -> None:
        for checkout in filter(None, map(watch.checkout_of, followed.values())):
            self._log_any_fault(partial(self._register, checkout))
        self.adopting = {}
        self._log_any_fault(self._read_files)

    def _read_files(self) -> None:
        for path in registrations.folder(self.home).glob("*.json"):
            self._log_any_fault(partial(self._read_file, path))

    def _register(self, checkout: Checkout) -> None:
        """A followed PR's checkout serves where `init` has registered none, or one that is gone."""
        if not self._is_on(checkout) or not os.path.isdir(checkout.git_dir):
            return
        known = registrations.read(registrations.path_of(self.home, checkout.repo.name))
        if not known or not os.path.isdir(known.checkout.git_dir):
            registrations.update(self.home, checkout, lambda _: {"checkout": checkout})

    def _read_file(self, path: Path) -> None:
        if not (registration := registrations.read(path)):
            return
        checkout = registration.checkout
        if self._since(registration) != registration.adopt_since:
            registration = registrations.update(self.home, checkout, lambda now: {"adopt_since": self._since(now)})
        if registration.adopt_since:
            self.adopting[checkout.repo.name] = checkout

    def _since(self, registration: Registration) -> float | None:
        return adopting_since(self._is_on(registration.checkout), registration.adopt_since, time.time())

    def _is_on(self, checkout: Checkout) -> bool:
        return self.ctx.settings(checkout).adopt and checkout.repo.forge != "script"

    def _folder_version(self) -> int | None:
        try:
            return registrations.folder(self.home).stat().st_mtime_ns
        except OSError:
            return None

    def _log_any_fault(self, step: Callable[[], None]) -> None:
        """Once, and without keeping any other repository waiting."""
        try:
            step()
        except (Problem, OSError) as fault:
            if str(fault) not in self.logged:
                self.logged.add(str(fault))
                log.warning("%s", plain(f"Adoption: {fault}"))
