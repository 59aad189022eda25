"""Real processes, seen as psutil sees them on a Mac, under a keeper that cannot adopt orphans."""

import os
import subprocess
import sys
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.support.world import is_alive, signal_all, wait_for
from worker.agent import processes
from worker.agent.processes import end_processes, kept_process
from worker.agent.sandbox import sandbox_settings
from worker.workspace.workspace import Workspace

ERRORS = [
    SystemError("<built-in function proc_environ> returned a result with an exception set"),
    OSError(0, "Undefined error: 0 (originated from sysctl(KERN_PROCARGS2))"),
    RuntimeError("proc_pidinfo() failed"),
]
# As Claude Code runs a command: in a new session, with none of the agent's files open.
ORPHAN = """
import os, subprocess, sys
os.nice(int(sys.argv[1]))
command = "sleep 600 </dev/null >/dev/null 2>&1 & echo $!"
print(subprocess.check_output(["/bin/sh", "-c", command], start_new_session=True, text=True), end="")
"""


def orphan(nice=0):
    return [sys.executable, "-S", "-c", ORPHAN, str(nice)]


@pytest.fixture
def mac(world, monkeypatch):
    """Only Python is not Apple's own, so only its environment can be read."""
    environ, ppid = psutil.Process.environ, psutil.Process.ppid
    adopters = {parent.pid for parent in psutil.Process().parents()}
    with monkeypatch.context() as patch:
        patch.setattr(processes, "sys", SimpleNamespace(platform="darwin"))
        patch.setattr(processes, "_KEEPER", f"import ctypes, sys; sys.platform = 'darwin'\n{processes._KEEPER}")
        patch.setattr(psutil.Process, "environ", lambda self: environ(self) if "python" in self.name().lower() else {})
        patch.setattr(psutil.Process, "ppid", lambda self: 1 if ppid(self) in adopters else ppid(self))
        yield patch


@pytest.fixture
def folder(world):
    (folder := world.root / "café-1").mkdir()
    return folder


def fail_with(error):
    def fail(*_):
        raise error

    return fail


def printed_pid(log):
    return int(wait_for(lambda: log.read_text().endswith("\n") and log.read_text()))


@pytest.mark.parametrize("nice", [0, 5], ids=["sh", "zsh, which lowers a background job"])
def test_an_orphan_with_a_hidden_environment_ends_with_its_run(world, mac, folder, nice):
    with kept_process(orphan(nice), folder, world.env, log := world.root / "log") as process:
        wait_for(lambda: process.has_exited(0.1))
        assert psutil.Process(pid := printed_pid(log)).ppid() == 1
    assert not is_alive(pid)


def test_it_is_found_after_a_crash_too_and_another_runs_is_left(world, mac, folder):
    (other := world.root / "café-10").mkdir()
    logs = [world.root / "first", world.root / "second"]
    with (
        kept_process(orphan(), folder, world.env, logs[0]) as first,
        kept_process(orphan(), other, world.env, logs[1]),
    ):
        wait_for(lambda: first.has_exited(0.1))
        pids = list(map(printed_pid, logs))
        end_processes(logs[0], folder, interrupt=False)
        assert list(map(is_alive, pids)) == [False, True]


def test_the_persons_own_processes_in_the_workspace_are_left(world, mac, folder):
    with kept_process(orphan(), folder, world.env, log := world.root / "log") as process:
        wait_for(lambda: process.has_exited(0.1))
        shell = world.spawn("sh", cwd=folder, stdin=subprocess.PIPE)
        theirs = [shell.pid, *(int(world.run(*orphan(nice), cwd=folder).stdout) for nice in (0, 5, 10))]
        # Even with the keeper's nice value, as long as it has a parent or a terminal.
        psutil.Process(shell.pid).nice(psutil.Process(printed_pid(log)).nice())
        theirs.append(in_terminal := int(world.run(*orphan(1), cwd=folder).stdout))
        mac.setattr(psutil.Process, "terminal", lambda self: "/dev/ttys001" if self.pid == in_terminal else None)
    assert not is_alive(printed_pid(log)) and all(map(is_alive, theirs))
    signal_all(map(psutil.Process, theirs))


@pytest.mark.parametrize("error", ERRORS, ids=type)
def test_a_run_ends_even_if_no_environment_can_be_read(world, mac, folder, error):
    mac.setattr(psutil.Process, "environ", fail_with(error))
    with kept_process(["sh", "-c", "echo $$; exec sleep 600"], folder, world.env, log := world.root / "log"):
        pid = printed_pid(log)
    assert not is_alive(pid)


@pytest.mark.parametrize("call", ["__init__", "status", "ppid", "environ", "nice", "cwd"])
def test_a_stranger_that_cannot_be_read_hides_no_other_process(world, mac, folder, call):
    strangers = {world.spawn("sleep", 600, cwd=world.root).pid: error for error in ERRORS}
    real = getattr(psutil.Process, call)

    def flaky(self, *arguments):
        if error := strangers.get(arguments[0] if arguments else getattr(self, "_pid", None)):
            raise error
        return real(self, *arguments)

    with mac.context() as patch:
        patch.setattr(psutil.Process, call, flaky)
        with kept_process(orphan(), folder, world.env, log := world.root / "log") as process:
            wait_for(lambda: process.has_exited(0.1))
            assert Workspace(folder).has_visitor()
        assert not Workspace(folder).has_visitor()
    assert not is_alive(printed_pid(log)) and all(map(is_alive, strangers))


def test_a_visitor_is_seen_however_the_path_is_spelt(world, folder, monkeypatch):
    """A Mac's disk ignores case and how an accent is encoded, and `resolve` mends neither."""
    world.spawn("sleep", 600, cwd=folder)
    (linked := world.root / "tmp").symlink_to(world.root)
    assert Workspace(linked / folder.name).has_visitor()
    if not (typed := folder.with_name(unicodedata.normalize("NFD", "CAFÉ-1"))).exists():
        typed.mkdir()
        assert not Workspace(typed).has_visitor()  # On this disk it is another folder.
        typed.rmdir()
        typed.symlink_to(folder)
    monkeypatch.setattr(Path, "resolve", Path.absolute)
    assert Workspace(typed).has_visitor()


def test_the_sandbox_hides_logins_and_browser_profiles_also_where_a_mac_keeps_them(world):
    logins = [world.user / "Library/Application Support" / name for name in ("glab-cli", "tea", "Google/Chrome")]
    logins += [world.user / name for name in ("Library/Safari", ".mozilla", ".config/chromium")]
    for path in logins:
        os.makedirs(path)
    settings = SimpleNamespace(home=world.home, redis_url=None, dashboard="off")
    assert set(map(str, logins)) <= set(sandbox_settings(settings, [], [], [], [])["filesystem"]["denyRead"])
