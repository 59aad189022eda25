"""Notices that pr-monitor has been upgraded, tries the new program, and hands the process over to it.

One version sets the two variables and the next one reads them, so their names must not change.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from typing import NoReturn

from worker.service.installation import Installation, current_installation

_TRIAL_VARIABLE = "PR_MONITOR_UPGRADE_TRIAL"  # Tells `up` only to check that it could start.
_RESTART_VARIABLE = "PR_MONITOR_UPGRADE_RESTART"  # Tells `up` that it takes over from a running service.
_CHECK_EVERY = 2
_SETTLES_IN = 3
_TRIAL_TIMEOUT = 60
_RETRY_AFTER = 60  # The cause may be fixed outside our files, in the config or in a dependency.

log = logging.getLogger("pr-monitor")


class Watcher(threading.Thread):
    """A thread, so that a slow trial never delays the restart of a part."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._running = current_installation()
        self._passed_trial: Installation | None = None
        self._last_failure = ""

    @property
    def is_ready(self) -> bool:
        return self._passed_trial is not None

    def confirmed_program(self) -> str | None:
        """The new program, if it is still the one that passed its trial."""
        installed = current_installation()
        return installed.program if installed == self._passed_trial else None

    def restart_as(self, program: str) -> None:
        """Return only if the program could not be executed."""
        log.info("Restarting as the upgraded %s.", program)
        try:
            os.execve(program, [program, "up"], os.environ | {_RESTART_VARIABLE: "1"})
        except OSError as error:
            self._passed_trial = None
            self._report_failure(str(error))

    def run(self) -> None:
        seen = self._running
        next_trial = 0.0
        while True:
            time.sleep(_CHECK_EVERY)
            installed = current_installation()
            if installed != seen:
                seen = installed
                self._passed_trial = None
                next_trial = time.monotonic() + _SETTLES_IN
            elif installed != self._running and not self.is_ready and time.monotonic() >= next_trial:
                self._try(installed)
                next_trial = time.monotonic() + _RETRY_AFTER

    def _try(self, installed: Installation) -> None:
        failure = _trial_failure(installed.program)
        if current_installation() != installed:
            return
        if failure:
            self._report_failure(failure)
        else:
            log.info("pr-monitor has been upgraded, and will restart when no agent is running.")
            self._last_failure = ""
            self._passed_trial = installed

    def _report_failure(self, failure: str) -> None:
        if failure != self._last_failure:
            log.warning("pr-monitor has changed, but the new program does not start, so the old stays: %s", failure)
        self._last_failure = failure


def _trial_failure(program: str) -> str | None:
    try:
        trial = subprocess.run(
            [program, "up"],
            env=os.environ | {_TRIAL_VARIABLE: "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TRIAL_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if trial.returncode == 0:
        return None
    last_line = trial.stderr.strip().rpartition("\n")[2]
    return last_line or f"exit status {trial.returncode}"


def is_trial() -> bool:
    return _TRIAL_VARIABLE in os.environ


def finish_trial() -> NoReturn:
    os.execv(sys.executable, [sys.executable, "-P", "-m", "worker.service.import_check"])


def take_restart_mark() -> bool:
    """Whether an upgrade started this process. The mark is removed, so that agents do not inherit it."""
    return os.environ.pop(_RESTART_VARIABLE, None) is not None
