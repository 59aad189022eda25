"""Starting the watch's looks when they are due."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

from enqueue.targets import Checkout
from worker.context import context
from worker.jobs.watch import RepoWatch, checkout_of
from worker.policy.watch_interval import intervals
from worker.service.looks import Looks

_READ_SETTINGS_EVERY = 10  # While the watch is off.
_SLACK = 0.5  # This runs on whole seconds, give or take.


@dataclass
class _Repo:
    """Times are on the monotonic clock."""

    listed_at: float
    checked_at: float
    watch: RepoWatch = field(default_factory=RepoWatch)
    checkout: Checkout | None = None
    watch_every: float = 0
    settings_expire: float = 0


class Watcher:
    """Checks take requests for each PR. So they keep to `watch_every`, and have threads of their own."""

    def __init__(self) -> None:
        # The first looks wait, since a tick has just read the PR.
        self._repos: dict[str, _Repo] = defaultdict(lambda: _Repo(time.monotonic(), time.monotonic()))
        self._pull_looks, self._check_looks = Looks("watch"), Looks("watch of checks")

    def every_second(self, followed: dict[str, list[str]]) -> None:
        """`followed` has the keys of the followed PRs, by repository."""
        repos = {name: self._with_settings(self._repos[name], keys) for name, keys in followed.items()}
        every = intervals({name: (repo.watch_every, repo.watch.activity) for name, repo in repos.items()}, time.time())
        now = time.monotonic()
        for name, repo in repos.items():
            if not repo.checkout or not repo.watch_every or now < repo.watch.not_before:
                continue
            if now > repo.listed_at + every[name] - _SLACK and not self._pull_looks.is_under_way(name):
                repo.listed_at = now
                self._pull_looks.start(name, partial(repo.watch.look_at_pulls, repo.checkout, followed[name]))
            if now > repo.checked_at + repo.watch_every - _SLACK and not self._check_looks.is_under_way(name):
                repo.checked_at = now
                self._check_looks.start(name, partial(repo.watch.look_at_checks, repo.checkout, followed[name]))

    def _with_settings(self, repo: _Repo, keys: list[str]) -> _Repo:
        if time.monotonic() > repo.settings_expire:
            repo.checkout = checkout = checkout_of(keys)
            every = context().settings(checkout).watch_every if checkout and checkout.repo.forge != "script" else 0
            repo.watch_every = every
            repo.settings_expire = time.monotonic() + (every or _READ_SETTINGS_EVERY) - _SLACK
        return repo
