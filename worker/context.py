"""What the jobs of one process share: the ledger, the live config, and a client for each forge."""

import logging
import threading
from functools import cache
from typing import TYPE_CHECKING

from enqueue.config import Config, config_path
from enqueue.errors import Problem
from enqueue.ledger.connection import connect
from enqueue.ledger.store import Ledger
from enqueue.settings import Settings
from enqueue.targets import Checkout

if TYPE_CHECKING:
    from worker.forges.base import Forge

log = logging.getLogger("pr-monitor")


class Context:
    def __init__(self) -> None:
        self._path, self._lock = config_path(), threading.Lock()
        self._version, self._config = self._config_version(), Config()
        self._forges: dict[str, Forge] = {}
        self.service = self._config.settings  # These stay as they were at the start.
        self.ledger = Ledger(connect(self.service), self.service.box)
        self.stopping = False  # A signal handler sets it, so it can take no lock.

    @property
    def config(self) -> Config:
        """As the file was last saved. A faulty file changes nothing."""
        if self._config_version() != self._version:
            with self._lock:
                self._reload()
        return self._config

    def settings(self, checkout: Checkout) -> Settings:
        return self.config.for_repo(checkout.repo.address)

    def forge(self, checkout: Checkout) -> Forge:
        config, key = self.config, checkout.model_dump_json()
        forge = self._forges.get(key)
        if not forge or forge.config is not config:
            # Imported here, as it would be a quarter of the start-up of `status`, which needs no forge.
            from worker.forges.registry import open_forge

            forge = self._forges[key] = open_forge(checkout, config)
        return forge

    def _reload(self) -> None:
        if (version := self._config_version()) == self._version:
            return
        try:
            self._config = Config()
        except (Problem, OSError) as problem:
            log.warning("Keeping the settings as they were: %s", problem)
        self._version = version

    def _config_version(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size


@cache
def context() -> Context:
    return Context()
