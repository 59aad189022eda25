"""One process of the service, started again whenever it dies."""

import fcntl
import logging
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from enqueue.errors import Problem

_PAUSE_AFTER_FAILURE = 5
_PAUSE_AFTER_SIGNAL = 0.5
# Runs "$@" beside a watcher that reads a pipe from the supervisor. However the supervisor dies, that pipe closes, and
# the watcher then ends the whole process group.
_TETHER = 'exec 3<&0 </dev/null; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" 3<&-'

log = logging.getLogger("pr-monitor")


class Child:
    def __init__(self, name: str, home: Path, environment: dict[str, str], is_first_start: bool) -> None:
        self.name = name
        self.home = home
        self.environment = environment
        self.is_first_start = is_first_start  # Only while this holds can a failure end the service.
        self.process: subprocess.Popen[bytes] | None = None
        self.started_at = 0.0
        self._not_before = 0.0
        self._last_error = ""

    def prepare(self) -> list[str]:
        """Make ready for a start, and return the command. The child's lock is held."""
        raise NotImplementedError

    def check_health(self) -> None:
        """Called several times a second while the process runs."""
        raise NotImplementedError

    def start_failure(self, status: int) -> str | None:
        """What to tell the person, if this exit status of the first start means that it cannot work."""
        raise NotImplementedError

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def keep_running(self) -> None:
        try:
            if self.is_running:
                self.check_health()
            elif self.process:
                self._handle_exit(self.process.returncode)
            elif time.monotonic() >= self._not_before:
                self._start()
        except (Problem, OSError) as error:
            if self.is_first_start:
                raise
            if str(error) != self._last_error:
                log.warning("The %s part cannot start yet, and will be tried again: %s", self.name, error)
            self._last_error = str(error)
            self._not_before = time.monotonic() + _PAUSE_AFTER_FAILURE

    def send_signal(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def stop(self, patience: float) -> None:
        if process := self.process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(patience)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            self.process = None

    def _handle_exit(self, status: int) -> None:
        self.stop(0)
        if self.is_first_start and (failure := self.start_failure(status)):
            raise Problem(failure)
        self.is_first_start = False
        log.warning("The %s part ended with status %d; starting it again.", self.name, status)
        self._not_before = self.started_at + (_PAUSE_AFTER_FAILURE if status > 0 else _PAUSE_AFTER_SIGNAL)

    def _start(self) -> None:
        # The child inherits its lock, so it never starts beside one that a dead supervisor left behind.
        if lock := try_lock(self.home / f"{self.name}.lock"):
            with lock:
                self.process = subprocess.Popen(
                    ["/bin/sh", "-c", _TETHER, "pr-monitor", *self.prepare()],
                    cwd=self.home,
                    env=self.environment,
                    stdin=subprocess.PIPE,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
            self.started_at = time.monotonic()
            self._last_error = ""


def try_lock(path: Path) -> IO[str] | None:
    """The open file that holds the lock, or None if another process has it."""
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
