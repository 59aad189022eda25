"""What the jobs of one process share: the ledger, the live config, and a client for each forge."""

import logging
import threading
from functools import cache

from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.ledger import Ledger
from enqueue.records import Checkout
from enqueue.settings import Settings
from enqueue.store import connect
from worker.forges import open_forge
from worker.forges.base import Forge

log = logging.getLogger("pr-monitor")


class Context:
    def __init__(self) -> None:
        self.config = Config()
        self.service = self.config.settings  # These stay as they were at the start.
        self.ledger = Ledger(connect(self.service), self.service.box)
        self.stopping = threading.Event()
        self._forges: dict[str, Forge] = {}
        self._version = self._config_version()

    def settings(self, checkout: Checkout) -> Settings:
        return self.config.for_repo(checkout.repo.address)

    def forge(self, checkout: Checkout) -> Forge:
        forges, key = self._forges, checkout.model_dump_json()
        return forges.get(key) or forges.setdefault(key, open_forge(checkout, self.config))

    def reload(self) -> None:
        """Take up a saved change to the config file. A faulty file changes nothing."""
        if (version := self._config_version()) == self._version:
            return
        self._version = version
        try:
            config = Config()
            if config.settings.home != self.service.home:
                raise Problem("home has changed, which needs a restart")
        except (Problem, OSError) as problem:
            log.warning("Keeping the settings as they were: %s", problem)
        else:
            self.config, self._forges = config, {}

    def _config_version(self) -> int:
        return self.config.path.stat().st_mtime_ns if self.config.path.exists() else 0


@cache
def context() -> Context:
    return Context()
