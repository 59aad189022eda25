"""The service as a systemd user unit."""

import os
import re
from contextlib import suppress
from pathlib import Path

from enqueue.errors import Problem
from enqueue.programs import ProgramFailed, output_of
from worker.setup import start_script
from worker.setup.service_manager import ServiceManager

_NAME = "pr-monitor.service"
_UNIT = """\
# Written by `pr-monitor service install`. To add to it: systemctl --user edit pr-monitor
[Unit]
Description=pr-monitor

[Service]
ExecStart=/bin/sh "{script}"
SyslogIdentifier=pr-monitor
Restart=on-failure
RestartSec=5
# Signal the supervisor alone. It stops the store last, so that runs can record how they ended.
KillMode=mixed
# One agent's test that runs out of memory is no reason to stop the others.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Systemd(ServiceManager):
    name = "systemd"
    log_command = "journalctl --user -u pr-monitor"

    def __init__(self) -> None:
        self.file = Path.home() / ".config/systemd/user" / _NAME

    def require_available(self) -> None:
        try:
            _systemctl("show", "--property=Version")
        except ProgramFailed as failure:
            raise Problem(
                f"there is no systemd for your user here ({failure}); "
                "log in as this user directly, without su or sudo, or run: pr-monitor up"
            ) from None

    def definition(self, script: Path) -> bytes:
        # The script is an argument, since systemd refuses a program whose own path has a quote.
        return _UNIT.format(script=_escaped(script)).encode()

    def script_in(self, definition: bytes) -> Path | None:
        found = re.search(rb'(?m)^ExecStart=/bin/sh "(.*)"$', definition)
        script = _unescaped(found[1]) if found else None
        return script if script and script.name == start_script.NAME else None

    def variables_in(self, definition: bytes) -> set[str]:
        text = definition.decode(errors="replace").replace("\\\n", " ")
        if re.search(r"(?m)^\s*EnvironmentFile\s*=", text):
            raise Problem(
                f"{self.file} reads an EnvironmentFile, which a new unit would not; "
                "export its variables in this shell, delete that line, and run this again"
            )
        assignments = " ".join(re.findall(r"(?m)^\s*Environment\s*=(.*)", text))
        words = re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", assignments)
        return {word.lstrip("\"'").partition("=")[0] for word in words}

    def is_running(self) -> bool:
        return _state() == "active"

    def start(self) -> None:
        _systemctl("daemon-reload")
        _systemctl("start", _NAME)

    def stop(self) -> None:
        if _state() != "inactive":
            _systemctl("stop", _NAME)

    def enable(self) -> None:
        _systemctl("enable", str(self.file))  # By its path, in case systemd looks for units in another folder.

    def disable(self) -> None:
        _systemctl("disable", _NAME)

    def lifetime(self) -> str:
        with suppress(ProgramFailed):
            if output_of("loginctl", "show-user", str(os.getuid()), "--property=Linger") == "Linger=yes":
                return "It starts with the machine, and keeps running when you log out."
        return "It starts when you log in, and stops when you log out. To keep it running: loginctl enable-linger"


def _systemctl(*arguments: str) -> str:
    return output_of("systemctl", "--user", *arguments, timeout=120, name=f"systemctl {arguments[0]}")


def _state() -> str:
    return _systemctl("show", "--property=ActiveState", "--value", _NAME)


def _escaped(path: Path) -> str:
    """systemd undoes C escapes first, and then expands % and $, which are doubled to prevent that."""
    doubled = bytes(path).replace(b"%", b"%%").replace(b"$", b"$$")
    return re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\x%02x" % byte[0][0], doubled).decode()


def _unescaped(word: bytes) -> Path:
    doubled = re.sub(rb"\\x([0-9a-f]{2})", lambda escape: bytes([int(escape[1], 16)]), word)
    return Path(os.fsdecode(doubled.replace(b"%%", b"%").replace(b"$$", b"$")))
