"""`pr-monitor service`, with stand-ins for systemctl and launchctl that run what it writes."""

import errno
import os
import plistlib
import shlex
import socket
import sys
from pathlib import Path
from unittest import mock

import psutil
import pytest

from tests.support.forge import TOKEN
from tests.support.in_process import as_a_new_process
from tests.support.skills import OWN_FIX
from tests.support.tools import ROOT, need
from tests.support.world import is_alive
from worker.service.child import try_lock
from worker.setup.folder_access import refused_folders
from worker.setup.launchd import Launchd
from worker.setup.start_script import lasting_variables, start_script
from worker.setup.systemd import Systemd

ODD = "a b %h 100% ${HOME} $x 'q' \"d\" \\n é&<"
MANAGERS = {"systemctl": Systemd, "launchctl": Launchd}
BY_HAND = {
    "systemctl": b"[Service]\nExecStart=%h/.local/bin/pr-monitor up\n"
    b'Environment=PATH=%h/.local/bin:/usr/bin "MINE=a b=c"\nKillMode=mixed\n',
    "launchctl": plistlib.dumps(
        {"ProgramArguments": ["/bin/zsh", "-lc", "exec pr-monitor up"], "EnvironmentVariables": {"MINE": "a b=c"}}
    ),
}
either_manager = pytest.mark.parametrize("tool", MANAGERS)


def manage(world, tool):
    """Give the world this service manager."""
    world.manager = world.root / "manager"
    world.manager.mkdir()
    stand_in = [sys.executable, ROOT / "tests/support/service_manager.py", world.manager, world.user]
    world.program(tool, f'exec {shlex.join(map(str, stand_in))} "$@"')
    return MANAGERS[tool]()


def service_pid(world):
    return int((world.manager / "job").read_text())


def write_by_hand(manager, tool):
    manager.file.parent.mkdir(parents=True)
    manager.file.write_bytes(BY_HAND[tool])


@either_manager
def test_what_install_writes_starts_a_service_that_passes_doctor(world, tool):
    for name in ("fix", "pr-review"):
        (skill := world.user / f".claude/skills/{name}/SKILL.md").parent.mkdir(parents=True)
        skill.write_text(OWN_FIX)
    (world.agent / "logged-in").touch()
    world.home, world.bin = world.root / ODD, world.bin.rename(world.root / f"bin {ODD}")
    world.env |= {"PR_MONITOR_HOME": str(world.home), "PATH": str(world.bin), "PR_MONITOR_DELAY": "7m"}
    manager = manage(world, tool)
    write_by_hand(manager, tool)

    said = world.call("pr-monitor", "service", "install", env={"MINE": ODD + "\n", "TMUX": "1"}).stdout
    assert "The service is running" in said and (world.manager / "enabled").exists()
    assert [copy.read_bytes() for copy in world.home.glob(f"{manager.file.name}.*")] == [BY_HAND[tool]]
    assert world.call("pr-monitor", "doctor", env={"GH_TOKEN": ""}).stdout.endswith("All is well.\n")
    process = psutil.Process(service_pid(world))
    assert process.environ().items() >= (world.env | {"MINE": ODD + "\n"}).items() and "TMUX" not in process.environ()
    assert TOKEN not in str([said, process.cmdline(), (world.manager / "calls").read_text()])
    files = (path for folder in (world.user, world.home) for path in folder.rglob("*") if path.is_file())
    [script] = (path for path in files if TOKEN.encode() in path.read_bytes())
    assert script.parent == world.home and script.stat().st_mode & 0o777 == 0o600

    world.call("pr-monitor", "service", "uninstall")
    assert not (manager.file.exists() or script.exists() or is_alive(process.pid))
    assert (world.home / "store").exists() and len(list(world.home.glob(f"{manager.file.name}.*"))) == 1
    assert "not installed" in world.call("pr-monitor", "service", "uninstall").stdout


@pytest.mark.long
@either_manager
def test_a_restart_waits_for_the_agent_and_another_install_takes_the_new_shell(world, tool):
    manage(world, tool)
    world.call("pr-monitor", "service", "install")
    first = service_pid(world)
    world.reviewed()
    world.script(fix=[["pause", "go"], ["step", "fix"]])
    world.enqueue()
    agent = world.paused("go")["pid"]
    restart = world.spawn("pr-monitor", "service", "restart")
    assert "Waiting for the work on acme/widgets#123" in restart.stdout.readline() and is_alive(agent)
    world.release("go")
    assert restart.wait(60) == 0 and not is_alive(first)
    assert (world.outcome().outcome, len(world.agent_events())) == ("done", 1)

    other_home = world.root / "other"
    world.call("pr-monitor", "service", "install", env={"PR_MONITOR_HOME": str(other_home)})
    assert psutil.Process(service_pid(world)).environ()["PR_MONITOR_HOME"] == str(other_home)
    assert list(world.home.glob("*.sh")) == [] and list(other_home.glob("pr-monitor.*")) == []
    world.call("pr-monitor", "service", "uninstall")
    assert list(other_home.glob("*.sh")) == []


@pytest.mark.long
@either_manager
def test_a_service_that_does_not_come_up_is_an_error_that_names_its_log(world, tool):
    manager = manage(world, tool)
    world.program("redis-server", "exit 1")
    done = world.call("pr-monitor", "service", "install", check=False)
    assert done.returncode == 1 and manager.log_command in done.stderr
    world.call("pr-monitor", "service", "uninstall")
    assert not (world.manager / "job").exists()


def test_systemd_accepts_the_unit_and_reads_the_path_as_it_was_meant(world):
    manager, script = Systemd(), Path("/") / ODD / "start-pr-monitor.sh"
    (unit := world.root / "pr-monitor.service").write_bytes(manager.definition(script))
    verify = [need("systemd-analyze"), "--user", "--man=no", "--generators=no", "verify", unit]
    environment = {"XDG_RUNTIME_DIR": str(world.root)}
    done = world.run(*verify, env=environment)
    assert "pr-monitor" not in done.stdout + done.stderr
    dump = world.run(*verify, env=environment | {"SYSTEMD_LOG_LEVEL": "debug"}).stdout
    [line] = (line.partition("Command Line: ")[2] for line in dump.splitlines() if "Command Line: /bin/sh" in line)
    # It prints the words quoted for a shell, and turns $$ into $ only when it runs them.
    assert shlex.split(line.replace("\\$\\$", "$")) == ["/bin/sh", str(script)]


@either_manager
def test_a_definition_gives_its_script_back_and_one_written_by_hand_gives_none(tool):
    manager, script = MANAGERS[tool](), Path("/") / ODD / "start-pr-monitor.sh"
    assert manager.script_in(manager.definition(script)) == script
    assert [manager.script_in(text) for text in (BY_HAND[tool], b"", b"<?xml version='1.0'?><plist>")] == [None] * 3


@either_manager
def test_what_is_refused_changes_nothing(world, tool):
    def refusal(action, **options):
        return world.error("pr-monitor", "service", action, in_process=True, **options)

    manager = manage(world, tool)
    assert "pr-monitor service install" in refusal("restart")
    write_by_hand(manager, tool)
    assert "sets MINE, and this shell does not" in refusal("install")
    assert "one of pr-monitor's runs" in refusal("uninstall", env={"PR_MONITOR_RUN": "/a/transcript"})
    assert "PR_MONITOR_DELAY" in refusal("restart", env={"PR_MONITOR_DELAY": "soon"})
    with try_lock(world.home / "up.lock"):
        assert "Ctrl-C in its terminal" in refusal("install") and "already running" in refusal("restart")
    world.program(tool, "echo Failed to connect >&2; exit 1")
    assert "pr-monitor up" in refusal("install")
    assert manager.file.read_bytes() == BY_HAND[tool] and os.listdir(world.manager) == ["calls"]


def test_a_unit_with_an_environment_file_is_left_alone(world):
    manager = manage(world, "systemctl")
    write_by_hand(manager, "systemctl")
    manager.file.write_text("[Service]\nEnvironmentFile=%h/tokens\n")
    assert "EnvironmentFile" in world.error("pr-monitor", "service", "install", in_process=True)


def test_lingering_is_named_only_where_it_is_off(world):
    for answer in ("yes", "no"):
        world.program("loginctl", f"echo Linger={answer}")
        assert ("enable-linger" in Systemd().lifetime()) == (answer == "no")


def test_variables_of_this_terminal_or_login_are_not_saved():
    kept = {"GH_TOKEN": "t", "JAVA_HOME": "/j", "CLAUDE_CODE_OAUTH_TOKEN": "c", "XDG_CONFIG_HOME": "/c"}
    passing = [
        "UID",
        "PWD",
        "DISPLAY",
        "CLAUDECODE",
        "GIT_DIR",
        "BASH_FUNC_f%%",
        "VSCODE_GIT_IPC_HANDLE",
        "GIT_ASKPASS",
    ]
    shell = kept | dict.fromkeys(passing, "1") | {"PATH": ".:/a::bin:/b"}
    assert lasting_variables(shell) == kept | {"PATH": "/a:/b"}


def test_the_script_finds_a_program_that_has_moved_and_an_ssh_agent_that_is_alive(world, monkeypatch):
    world.program("pr-monitor", 'echo "$1 $SSH_AUTH_SOCK"')
    (script := world.root / "script").write_bytes(start_script(world.root / "gone", {}, "agent.sock"))

    def run(**variables):
        return world.run("sh", script, cwd=world.root, env=variables).stdout.strip()

    assert (run(), run(SSH_AUTH_SOCK="/this/login")) == ("up agent.sock", "up /this/login")
    monkeypatch.chdir(world.root)
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind("agent.sock")
        assert run(SSH_AUTH_SOCK="/this/login") == "up agent.sock"


def test_a_checkout_that_macos_keeps_from_the_service_is_named(world):
    """Its privacy protection lets `stat` through, and answers a listing with EPERM."""
    world.call("pr-monitor", "init")
    refusal = PermissionError(errno.EPERM, "Operation not permitted")
    with as_a_new_process(world.env):
        assert refused_folders(None) == []
        with mock.patch("worker.setup.folder_access.os", **{"listdir.side_effect": refusal}):
            results = [*refused_folders(None), *refused_folders(str(world.checkout))]
    assert [str(world.checkout) in result.detail and "Documents" in result.detail for result in results] == [True] * 2
