"""`pr-monitor service install|restart|uninstall`."""

import os
import shutil
import sys
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from redis import RedisError

from enqueue import RUN_VARIABLE
from enqueue.errors import Problem
from enqueue.home import private_folder
from enqueue.ledger.records import Merging, Running
from enqueue.settings import PREFIX
from enqueue.text import plain
from worker.cli.doctor import ask_service
from worker.context import context
from worker.service.child import try_lock
from worker.service.private_store import require_server
from worker.setup import start_script
from worker.setup.folder_access import MACOS_ADVICE, refused_folders
from worker.setup.launchd import Launchd
from worker.setup.service_manager import ServiceManager
from worker.setup.systemd import Systemd

_STARTS_WITHIN = 60
_HAS_A_PROCESS_WITHIN = 3


def main(args: Namespace) -> int:
    if os.environ.get(RUN_VARIABLE):
        raise Problem("this is one of pr-monitor's runs, which may not change the service; run it in a terminal")
    context()  # A faulty config is refused before anything is stopped.
    manager = Launchd() if shutil.which("launchctl") else Systemd()
    manager.require_available()
    {"install": _install, "restart": _restart, "uninstall": _uninstall}[args.action](manager)
    return 0


def _install(manager: ServiceManager) -> None:
    if not context().service.redis_url:
        require_server()
    _require_no_other_service(manager)
    _require_no_setting_lost(manager)
    home, config = private_folder(context().service.home), context().config.path
    variables = start_script.lasting_variables(os.environ)
    variables |= {PREFIX + "HOME": str(home), PREFIX + "CONFIG": str(config)}
    program = Path(shutil.which(sys.argv[0]) or sys.argv[0]).absolute()
    script = home / start_script.NAME
    content = start_script.start_script(program, variables, os.environ.get("SSH_AUTH_SOCK"))

    _stop(manager)
    _retire_definition(manager)
    start_script.write_privately(script, content)
    start_script.write_privately(manager.file, manager.definition(script))
    _say(f"Wrote {manager.file}.")
    _say(f"Saved this shell's PATH and variables, with any tokens, in {script}, which only you can read.")
    manager.enable()
    _start(manager)
    _say(manager.lifetime())
    if refused := ask_service(refused_folders, None):
        raise Problem(" ".join(result.detail for result in refused))
    _say("To check it, in a checkout: pr-monitor doctor")


def _restart(manager: ServiceManager) -> None:
    if not manager.file.exists():
        raise Problem("the service is not installed; install it with: pr-monitor service install")
    _require_no_other_service(manager)
    _stop(manager)
    _start(manager)


def _uninstall(manager: ServiceManager) -> None:
    if not os.path.lexists(manager.file):
        _say(f"The service is not installed: there is no {manager.file}.")
        return
    _stop(manager)
    _retire_definition(manager)
    manager.disable()
    manager.file.unlink(missing_ok=True)
    _say(f"The service is stopped and uninstalled. Your records and workspaces stay in {context().service.home}.")


def _require_no_other_service(manager: ServiceManager) -> None:
    if manager.is_running():
        return
    lock = try_lock(private_folder(context().service.home) / "up.lock")
    if lock:
        lock.close()
    if not lock or _has_pulse():
        raise Problem(
            f"the service is already running outside {manager.name}; "
            "stop it with Ctrl-C in its terminal, or with docker compose down, and run this again"
        )


def _require_no_setting_lost(manager: ServiceManager) -> None:
    if lost := sorted(manager.variables_in(_definition(manager)) - os.environ.keys()):
        raise Problem(
            f"{manager.file} sets {', '.join(lost)}, and this shell does not; "
            "export that here, or delete it there, and run this again"
        )


def _definition(manager: ServiceManager) -> bytes:
    return manager.file.read_bytes() if manager.file.exists() else b""


def _retire_definition(manager: ServiceManager) -> None:
    """Keep a copy of what the person wrote, and delete our script, which may be in another `home` than this shell's."""
    definition = _definition(manager)
    script = manager.script_in(definition)
    if definition and not (script and definition == manager.definition(script)):
        copy = private_folder(context().service.home) / f"{manager.file.name}.{time.time_ns()}"
        start_script.write_privately(copy, definition)
        _say(f"Kept a copy of your own {manager.file.name} as {copy}.")
    if script:
        script.unlink(missing_ok=True)


def _stop(manager: ServiceManager) -> None:
    named: list[str] = []
    while (busy := _busy_prs()) and manager.is_running():
        if busy != named:
            _say(f"Waiting for the work on {', '.join(busy)} to end. Ctrl-C leaves the service as it is.")
        named = busy
        time.sleep(0.5)
    manager.stop()


def _busy_prs() -> list[str]:
    """Those with an agent or a merge. A service that hangs has none, so that it can be restarted."""
    ledger = context().ledger
    with suppress(RedisError):
        if ledger.pulse("runs"):
            records = ledger.records(ledger.due("runs", float("inf")).values())
            return sorted(
                str(record.target)
                for record in records
                if record.launch and isinstance(record.launch.phase, Running | Merging)
            )
    return []


def _start(manager: ServiceManager) -> None:
    manager.start()
    started = time.monotonic()
    while not _has_pulse():
        waited = time.monotonic() - started
        if waited > _STARTS_WITHIN or (waited > _HAS_A_PROCESS_WITHIN and not manager.is_running()):
            hint = f'. If it says "Operation not permitted": {MACOS_ADVICE}' if isinstance(manager, Launchd) else ""
            raise Problem(
                f"the service has not come up, and {manager.name} keeps trying; see: {manager.log_command}{hint}"
            )
        time.sleep(0.2)
    _say(f"The service is running. For its log: {manager.log_command}")


def _has_pulse() -> bool:
    with suppress(RedisError):
        return bool(context().ledger.pulse("ticks") and context().ledger.pulse("runs"))
    return False


def _say(line: str) -> None:
    print(plain(line), flush=True)
