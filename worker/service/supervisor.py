"""Starts the store and the parts, restarts whichever dies, and leaves none behind."""

import fcntl
import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.home import private_folder
from enqueue.settings import PREFIX
from worker.service.private_store import server_command

CANNOT_START = 78
DEADLINE = 10
# Runs "$@" beside a watcher that ends the process group when our end of standard input closes, as it does
# however the supervisor dies.
_TETHER = 'exec 3<&0 </dev/null; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" 3<&-'

log = logging.getLogger("pr-monitor")


@dataclass
class Child:
    name: str
    command: list[str]
    home: Path
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0
    not_before: float = 0
    starts: int = 0

    def keep_running(self, environment: dict[str, str]) -> None:
        if self.process and self.process.poll() is not None:
            status = self.process.returncode
            self.stop(0)
            if self.starts == 1 and (status == CANNOT_START or (self.name == "store" and status > 0)):
                where = self.home / "store.log" if self.name == "store" else "the line above"
                raise Problem(f"the {self.name} part could not start; {where} says why")
            log.warning("The %s part ended with status %d; starting it again.", self.name, status)
            self.not_before = self.started_at + (5 if status > 0 else 0.5)
        if self.process or time.monotonic() < self.not_before:
            return
        # The child inherits its lock, so it never starts beside one that a dead supervisor left behind.
        if lock := _lock(self.home / f"{self.name}.lock"):
            with lock:
                self.process = subprocess.Popen(
                    ["/bin/sh", "-c", _TETHER, "pr-monitor", *self.command],
                    cwd=self.home,
                    env=environment,
                    stdin=subprocess.PIPE,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
            self.started_at, self.starts = time.monotonic(), self.starts + 1

    def stop(self, patience: float) -> None:
        if process := self.process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(patience)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            self.process = None


def supervise(config: Config) -> int:
    settings = config.settings
    home = private_folder(settings.home)
    parts = ["runs", "ticks", *(["web"] if settings.dashboard != "off" else [])]
    # -P keeps the current folder off the import path, where someone's own worker.py could shadow ours.
    children = [Child(part, [sys.executable, "-P", "-m", "worker.service", part], home) for part in parts]
    if not settings.redis_url:
        children.append(Child("store", server_command(home), home))
    environment = os.environ | {PREFIX + "HOME": str(home), PREFIX + "CONFIG": str(config.path)}

    if not (lock := _lock(home / "up.lock")):
        raise Problem(f"the service is already running on {home}; see it with: pr-monitor status")
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    with lock:
        log.info("pr-monitor is starting, with its files in %s. Ctrl-C stops it.", home)
        try:
            while not signals:
                for child in reversed(children):
                    child.keep_running(environment)
                time.sleep(0.25)
        finally:
            deadline = time.monotonic() + DEADLINE
            for process in filter(None, (child.process for child in children[: len(parts)])):
                process.terminate()
            for child in children:  # The store is last, so that runs can say how they ended.
                child.stop(max(deadline - time.monotonic(), 1))
    log.info("pr-monitor has stopped.")
    return 0


def _lock(path: Path) -> IO[str] | None:
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
