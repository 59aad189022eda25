"""A real Gitea on loopback, with an organisation `acme`, its owner `dev`, and the other `USERS`."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests.support.tools import need
from tests.support.world import PROGRAMS, wait_for

USERS = ["dev", "teammate", "review-bot", "outsider"]
PASSWORD = "not-a-secret-1"
_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
"""
# Gitea's git. While the file `slow` exists, a trial merge does not finish.
_GIT = """#!/bin/sh
case "$*" in *read-tree*|*merge-tree*) while [ -e "{folder}/slow" ]; do sleep 0.02; done;; esac
exec "{git}" "$@"
"""


class Gitea:
    def __init__(self, folder, port):
        self.log, self._slow = folder / "web.log", folder / "slow"
        self.url, self._session = f"http://127.0.0.1:{port}", requests.Session()
        self._session.trust_env = False

    def ask(self, method, path, user="dev", **body):
        answer = self._send(method, path, user, body)
        assert answer.ok, answer.text
        return answer.json() if answer.content else None

    def accepts(self, method, path, user="dev", **body):
        return self._send(method, path, user, body).ok

    def _send(self, method, path, user, body):
        return self._session.request(
            method, f"{self.url}/api/v1{path}", json=body or None, auth=(user, PASSWORD), timeout=60
        )

    def token(self, *scopes):
        return self.ask("POST", "/users/dev/tokens", name=os.urandom(8).hex(), scopes=scopes)["sha1"]

    def reads(self, path):
        """How often a path of the API has been asked for, by the server's own log."""
        return self.log.read_text().count(f"completed GET /api/v1{path}")

    @contextmanager
    def slow_trial_merges(self):
        self._slow.touch()
        try:
            yield
        finally:
            self._slow.unlink()

    def is_up(self):
        with suppress(requests.ConnectionError):
            return self._session.get(f"{self.url}/api/healthz", timeout=60).ok


@contextmanager
def running_gitea():
    # Gitea refuses root, and `nobody` may be unable to enter the checkout or pytest's folders. So it gets a copy.
    scratch = tempfile.TemporaryDirectory(prefix="gitea-", dir="/tmp", ignore_cleanup_errors=True)
    with scratch as name, socket.socket() as reserved:
        folder = Path(name)
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))  # Until the end, so that no other test is given this port.
        port = reserved.getsockname()[1]
        shutil.copy(need("gitea"), folder / "gitea")
        (folder / "app.ini").write_text(_SETTINGS.format(port=port))
        (folder / "git").write_text(_GIT.format(folder=folder, git=PROGRAMS["git"]))
        (folder / "git").chmod(0o755)
        account, options = "gitea", {"cwd": folder, "stdin": subprocess.DEVNULL}
        if os.getuid() == 0:
            nobody = pwd.getpwnam(account := "nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, *folder.iterdir()):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options["env"] = {"HOME": name, "USER": account, "PATH": name + os.pathsep + os.defpath}
        command = [folder / "gitea", "--work-path", folder, "--config", folder / "app.ini"]
        user = ["admin", "user", "create", "--password", PASSWORD, "--must-change-password=false", "--username"]
        for words in (["migrate"], *([*user, who, "--email", f"{who}@example.com"] for who in USERS)):
            done = subprocess.run([*command, *words], capture_output=True, text=True, timeout=100, **options)
            assert done.returncode == 0, done.stdout + done.stderr
        gitea = Gitea(folder, port)
        with gitea.log.open("w") as log, subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options) as web:
            try:
                wait_for(gitea.is_up, 60, gitea.log.read_text)
                gitea.ask("POST", "/orgs", username="acme")
                yield gitea
            finally:
                web.kill()
