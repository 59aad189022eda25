"""The script with which a service manager starts the service: the environment of the person's shell, then `up`.

The environment holds tokens. So it is not in the unit or the plist, whose contents the managers show to anyone who
asks, but in `home`, which only the user can read and the sandbox hides.
"""

import os
import re
import shlex
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from enqueue.files import save_durably
from enqueue.programs import GIT_LOCATORS

NAME = "start-pr-monitor.sh"
_OF_THE_SHELL = "_ PWD OLDPWD SHLVL PS[0-4] IFS UID EUID PPID SHELLOPTS BASHOPTS BASH_VERSINFO DIRENV_*"
_OF_THE_TERMINAL = "TERM TERM_* COLORTERM COLUMNS LINES TMUX* STY WINDOWID GPG_TTY ITERM_* KITTY_* VSCODE_*"
_OF_CLAUDE_CODE = "CLAUDECODE CLAUDE_CODE_SESSION_ID CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_MESSAGING_*"
# These change from one login to the next, and the service manager gives its own.
_OF_THE_LOGIN = (
    "DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR XDG_SESSION_* TMPDIR "
    "SSH_AUTH_SOCK SSH_AGENT_PID SSH_CLIENT SSH_CONNECTION SSH_TTY INVOCATION_ID JOURNAL_STREAM XPC_* __CF*"
)
_LEFT_OUT = [*" ".join([_OF_THE_SHELL, _OF_THE_TERMINAL, _OF_CLAUDE_CODE, _OF_THE_LOGIN]).split(), *GIT_LOCATORS]


def lasting_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that still mean something once this terminal is closed."""
    left_out = list(_LEFT_OUT)
    if "VSCODE_GIT_IPC_HANDLE" in environment:
        left_out.append("GIT_ASKPASS")  # It asks the VS Code window that this terminal is in.
    variables = {
        name: value
        for name, value in sorted(environment.items())
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and not any(fnmatchcase(name, each) for each in left_out)
    }
    return variables | {"PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path(environment)))}


def start_script(program: Path, variables: Mapping[str, str], ssh_agent: str | None) -> bytes:
    lines = ["# Written by `pr-monitor service install`, which replaces it. Format 1."]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    if ssh_agent:
        lines += [
            "# The shell's SSH agent, unless that has gone and this login has another.",
            f"agent={shlex.quote(ssh_agent)}",
            'if [ -S "$agent" ] || [ -z "$SSH_AUTH_SOCK" ]; then export SSH_AUTH_SOCK="$agent"; fi',
        ]
    lines += [
        "# An upgrade may have moved the program.",
        f"if [ -x {shlex.quote(str(program))} ]; then exec {shlex.quote(str(program))} up; fi",
        "exec pr-monitor up",
    ]
    return os.fsencode("\n".join(lines) + "\n")


def write_privately(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    save_durably(path, content)
