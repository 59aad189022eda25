"""Starts the store and the parts, restarts whichever dies, and leaves none behind."""

import logging
import os
import signal
import sys
import time
from pathlib import Path

from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.home import private_folder
from enqueue.settings import PREFIX
from worker.service import upgrade
from worker.service.child import Child, try_lock
from worker.service.private_store import Store, require_server

CANNOT_START = 78  # The exit status of a part that refuses to start.
_STOPS_WITHIN = 10
_START_TAKES_AT_MOST = 30  # A part is slowest to refuse when it waits to see whether its box is in use.
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

log = logging.getLogger("pr-monitor")


class Part(Child):
    """`runs`, `ticks` or `web`."""

    def prepare(self) -> list[str]:
        # -P keeps the current folder off the import path, where someone's own worker.py could shadow ours.
        return [sys.executable, "-P", "-m", "worker.service", self.name]

    def check_health(self) -> None:
        if time.monotonic() - self.started_at > _START_TAKES_AT_MOST:
            self.is_first_start = False

    def start_failure(self, status: int) -> str | None:
        if status == CANNOT_START:
            return f"the {self.name} part could not start; the line above says why"
        return None


class Supervisor:
    def __init__(self, config: Config, home: Path, is_first_start: bool) -> None:
        environment = os.environ | {PREFIX + "HOME": str(home), PREFIX + "CONFIG": str(config.path)}
        self._runs = Part("runs", home, environment, is_first_start)
        self._parts = [self._runs, Part("ticks", home, environment, is_first_start)]
        if config.settings.dashboard != "off":
            self._parts.append(Part("web", home, environment, is_first_start))
        in_any_locale = environment | {"LC_ALL": "C"}  # Redis 8 exits if LANG names a locale that is not installed.
        self._stores = [] if config.settings.redis_url else [Store("store", home, in_any_locale, is_first_start)]
        self._upgrades = upgrade.Watcher()
        self._stopping = False

    def run(self) -> None:
        """Return when told to stop. After an upgrade, this process becomes the new program."""
        # The parts inherit this, so a SIGUSR1 that comes before a part has its handler does not kill it.
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        self._upgrades.start()
        while not self._stopping:
            for number in _STOP_SIGNALS:
                signal.signal(number, self._request_stop)
            try:
                new_program = self._keep_children_running()
            finally:
                self._stop_children()
            if new_program:
                self._restart_as(new_program)

    def _request_stop(self, *_: object) -> None:
        self._stopping = True

    def _keep_children_running(self) -> str | None:
        """Return when told to stop, or with the new program once an upgrade is ready and no agent runs."""
        while not self._stopping:
            if self._upgrades.is_ready:
                # This makes it exit when idle. It is repeated, since a part that is still starting ignores it.
                self._runs.send_signal(signal.SIGUSR1)
                if not self._runs.is_running and (new_program := self._upgrades.confirmed_program()):
                    return new_program
            for child in (*self._stores, *self._parts):
                child.keep_running()
            time.sleep(0.25)
        return None

    def _stop_children(self) -> None:
        deadline = time.monotonic() + _STOPS_WITHIN
        for part in self._parts:
            part.send_signal(signal.SIGTERM)
        for child in (*self._parts, *self._stores):  # The store is last, so that runs can say how they ended.
            child.stop(max(deadline - time.monotonic(), 1))

    def _restart_as(self, program: str) -> None:
        for number in _STOP_SIGNALS:  # A signal that our handler took from here on would be forgotten by the exec.
            signal.signal(number, signal.SIG_DFL)
        if not self._stopping:
            self._upgrades.restart_as(program)


def supervise(config: Config) -> int:
    if not config.settings.redis_url:
        require_server()
    if upgrade.is_trial():
        upgrade.finish_trial()
    home = private_folder(config.settings.home)
    if not (lock := try_lock(home / "up.lock")):
        raise Problem(f"the service is already running on {home}; see it with: pr-monitor status")
    with lock:
        log.info("pr-monitor is starting, with its files in %s. Ctrl-C stops it.", home)
        is_restart = upgrade.take_restart_mark()
        Supervisor(config, home, is_first_start=not is_restart).run()
    log.info("pr-monitor has stopped.")
    return 0
