"""The service as a launchd agent."""

import os
import plistlib
import re
import shlex
import time
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from enqueue.errors import Problem
from enqueue.programs import ProgramFailed, output_of
from worker.setup import start_script
from worker.setup.service_manager import ServiceManager

_LABEL = "pr-monitor"
_KILLED_AFTER = 30


class Launchd(ServiceManager):
    name = "launchd"

    def __init__(self) -> None:
        self.file = Path.home() / f"Library/LaunchAgents/{_LABEL}.plist"
        self._log = Path.home() / "Library/Logs/pr-monitor.log"
        self.log_command = f"tail {shlex.quote(str(self._log))}"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{_LABEL}"

    def require_available(self) -> None:
        try:
            _launchctl("print", self._domain)
        except ProgramFailed as failure:
            raise Problem(
                f"launchd has no desktop login of yours ({failure}); log in at the Mac's screen, or run: pr-monitor up"
            ) from None

    def definition(self, script: Path) -> bytes:
        return plistlib.dumps(
            {
                "Label": _LABEL,
                "ProgramArguments": ["/bin/sh", str(script)],
                "RunAtLoad": True,
                "KeepAlive": True,
                "ExitTimeOut": _KILLED_AFTER,
                "ProcessType": "Interactive",  # Any other type throttles the agents' builds and tests.
                "StandardOutPath": str(self._log),
                "StandardErrorPath": str(self._log),
            }
        )

    def script_in(self, definition: bytes) -> Path | None:
        match _parse(definition).get("ProgramArguments"):
            case ["/bin/sh", str(script)] if Path(script).name == start_script.NAME:
                return Path(script)
        return None

    def variables_in(self, definition: bytes) -> set[str]:
        return set(_parse(definition).get("EnvironmentVariables", {}))

    def is_running(self) -> bool:
        return bool(re.search(r"(?m)^\s*pid = \d+", self._description()))

    def start(self) -> None:
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self._log.touch(mode=0o600)
        _launchctl("bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        """`bootout` can return before the job has gone, and until then `bootstrap` fails."""
        if not self._description():
            return
        fault = "it is still loaded"
        try:
            _launchctl("bootout", self._target)
        except ProgramFailed as failure:  # Also when it is merely still in progress.
            fault = str(failure)
        deadline = time.monotonic() + _KILLED_AFTER + 10
        while self._description():
            if time.monotonic() > deadline:
                raise Problem(f"launchd did not stop the service ({fault}); see: launchctl print {self._target}")
            time.sleep(0.2)

    def enable(self) -> None:
        _launchctl("enable", self._target)

    def disable(self) -> None:
        """Removing the plist is enough. `launchctl disable` would be remembered for ever."""

    def lifetime(self) -> str:
        return "It starts when you log in, and stops when you log out."

    def _description(self) -> str:
        """What launchd says about the job. Empty if the job is not loaded."""
        try:
            return _launchctl("print", self._target)
        except ProgramFailed:
            return ""


def _launchctl(*arguments: str) -> str:
    return output_of("launchctl", *arguments, timeout=120, name=f"launchctl {arguments[0]}")


def _parse(definition: bytes) -> dict[str, Any]:
    """The plist's keys. There are none if launchd could not load it either."""
    try:
        plist = plistlib.loads(definition)
    except ValueError, ExpatError:
        return {}
    return plist if isinstance(plist, dict) else {}
