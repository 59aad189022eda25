"""Stands in for `systemctl --user` and `launchctl`. It runs the unit or the plist as written, in a bare environment.

Arguments: a folder for its state, the user's home, and the command's own.
"""

import json
import os
import plistlib
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

state, home, arguments = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
job, enabled, loaded_unit = state / "job", state / "enabled", state / "loaded-unit"
unit = home / ".config/systemd/user/pr-monitor.service"


def pid():
    try:
        process = psutil.Process(int(job.read_text()))
        return process.pid if process.status() != psutil.STATUS_ZOMBIE else None
    except FileNotFoundError, psutil.NoSuchProcess:
        return None


def start(command, variables, log):
    environment = {"HOME": str(home), "PATH": str(state / "nothing"), **variables}
    with open(log, "a") as output:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "start_new_session": True}
        job.write_text(str(subprocess.Popen(command, env=environment, cwd=home, **options).pid))


def command_of(text):
    """As systemd.service(5) has it: quotes and escapes, then specifiers, then variables."""
    words = []
    for word in re.findall(rb'"[^"]*"|\S+', re.search(rb"(?m)^ExecStart=(.*)", text)[1]):
        word = word.strip(b'"').decode("unicode_escape").encode("latin-1")
        word = re.sub(rb"%(.)", lambda found: {b"%": b"%", b"h": bytes(home)}[found[1]], word)
        words.append(re.sub(rb"\$(\$|\{\w+\})", lambda found: b"$" * (found[1] == b"$"), word))
    return words


def systemctl():
    match arguments[1:]:
        case ["show", "--property=Version"]:
            print("Version=252")
        case ["show", "--property=ActiveState", "--value", "pr-monitor.service"]:
            print("active" if pid() else "activating" if job.exists() else "inactive")
        case ["daemon-reload"]:
            loaded_unit.write_bytes(unit.read_bytes())
        case ["enable", path] if Path(path).exists():
            enabled.touch()
        case ["disable", "pr-monitor.service"] if unit.exists():
            enabled.unlink(missing_ok=True)
        case ["start", "pr-monitor.service"]:
            if not pid():
                start(command_of(loaded_unit.read_bytes()), {}, state / "journal")
        case ["stop", "pr-monitor.service"] if job.exists():
            if pid():
                os.kill(pid(), signal.SIGTERM)
            while pid():
                time.sleep(0.05)
            job.unlink()
        case _:
            sys.exit(f"Failed: {arguments}")


def launchctl():
    domain, leaving = f"gui/{os.getuid()}", state / "leaving"
    if leaving.exists() and not pid():
        leaving.unlink()
        job.unlink()
    match arguments:
        case ["print", target] if target == domain:
            print(f"{domain} = {{\n\ttype = login\n}}")
        case ["print" | "bootout", _] if not job.exists():
            print('Could not find service "pr-monitor" in domain for user', file=sys.stderr)
            sys.exit(113)
        case ["print", target] if target == f"{domain}/pr-monitor":
            print(f"{target} = {{\n\t" + (f"state = running\n\tpid = {pid()}" if pid() else "state = not running"))
        case ["bootout", target] if target == f"{domain}/pr-monitor":  # It does not wait.
            leaving.touch()
            if pid():
                os.kill(pid(), signal.SIGTERM)
        case ["enable", target] if target == f"{domain}/pr-monitor":
            enabled.touch()
        case ["bootstrap", target, path] if target == domain and not job.exists():
            plist = plistlib.loads(Path(path).read_bytes())
            start(plist["ProgramArguments"], plist.get("EnvironmentVariables", {}), plist["StandardOutPath"])
        case _:
            sys.exit("Bootstrap failed: 5: Input/output error")


with (state / "calls").open("a") as calls:
    print(json.dumps(arguments), file=calls)
systemctl() if arguments[0] == "--user" else launchctl()
