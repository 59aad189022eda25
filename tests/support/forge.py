"""A stand-in for a hosted forge. It refuses writes unless told otherwise; reviewers and agents use its back door."""

import base64
import threading
import zlib

from tests.support.dialects import DIALECTS, WRITERS
from tests.support.dialects.common import Refusal, log_reply
from tests.support.server import Reply, Server

TOKEN = "test-token-0123456789"


def is_write(request):
    is_query = request.path.endswith("/graphql") and request.json["query"].lstrip().startswith("query")
    return request.method not in ("GET", "HEAD") and not is_query


class Pulls(dict):
    """Pull requests by repository name, in lower case, and number. It also knows the repositories' ids and past."""

    def __init__(self):
        super().__init__()
        self.new_names, self._ids = {}, {}
        self.bares = {}  # The paths of bare repositories, by name.
        self.defined_labels = {}  # By repository. Gitea puts no others on a PR.
        self.token_lacks = set()  # Any of "read-checks", "read-logs", "rerun" and "post".
        self.log_host = None  # A second server, for the forges that redirect to a log. It must never get the token.

    def current_name(self, repo):
        return self.new_names.get(repo.lower(), repo).lower()

    def check_by_id(self, check_id):
        return {check.id: check for pull in self.values() for check in (*pull.checks, *pull.base_checks)}[check_id]

    def bare_of(self, repo):
        return next((path for name, path in self.bares.items() if name.lower() == repo.lower()), None)

    def id_of(self, repo):
        return self._ids.get(repo.lower()) or zlib.crc32(repo.lower().encode())

    def rename(self, old, new):
        old, lasting_id = old.lower(), self.id_of(old)
        self._ids[old] = lasting_id + 1  # For whoever takes the old name.
        self._ids[new.lower()] = lasting_id
        for former in [old, *(name for name in self.new_names if self.current_name(name) == old)]:
            self.new_names[former] = new
        self.new_names.pop(new.lower(), None)
        for key in [key for key in self if key[0] == old]:
            pull = self[new.lower(), key[1]] = self.pop(key)
            pull.repo = new


class StandIn:
    def __init__(self, dialect="github"):
        self.dialect, self.pulls, self.writes = DIALECTS[dialect], Pulls(), []
        self.accepts_writes, self.accepted = False, []  # `writes` are those that were refused.
        self.bares, self._writer, self._writing = self.pulls.bares, WRITERS[dialect], threading.Lock()
        self.intercept = lambda request: None  # A reply from this replaces the usual one.
        self.closing = threading.Event()  # For an intercept that hangs.
        self.api, self.back_door = Server(self._answer), Server(self._change)
        self.url, self.requests = self.api.url, self.api.requests
        self.pulls.log_host = Server(self._serve_log)

    def add(self, pull):
        self.pulls[pull.repo.lower(), pull.number] = pull
        self.pulls.new_names.pop(pull.repo.lower(), None)  # A new repository of an old name ends the redirect.
        return pull

    def rename(self, old, new):
        """The old name then does what it does on the real forge. It mostly leads to the new one."""
        self.pulls.rename(old, new)

    def close(self):
        self.closing.set()
        self.api.close()
        self.back_door.close()
        self.pulls.log_host.close()

    def _answer(self, request):
        if is_write(request) and not self.accepts_writes:
            self.writes.append(request)
            return Reply({"message": "read-only"}, 405)
        return self.intercept(request) or self.serve(request)

    def serve(self, request):
        """The usual reply. An intercept can call this to have a write done, and then lose the answer."""
        basic = "Basic " + base64.b64encode(f":{TOKEN}".encode()).decode()
        if request.headers.get("authorization") not in (f"Bearer {TOKEN}", f"token {TOKEN}", basic):
            return self.dialect.refusal(request)
        try:
            return self._write(request) if is_write(request) else self.dialect.answer(request, self.pulls)
        except Refusal as refusal:
            return refusal.reply
        except KeyError:
            return Reply({"message": "Not Found"}, 404)

    def _write(self, request):
        with self._writing:
            reply = self._writer.perform(request, self.pulls)
            self.accepted.append(request)
            return reply

    def _serve_log(self, request):
        """The path is a check's id."""
        return log_reply(request, self.pulls.check_by_id(int(request.path.strip("/"))))

    def _change(self, request):
        """Takes `repo`, `pr`, and a `comment` to post or fields to `change`. Tells where the PR stands."""
        order = request.json
        pull = self.pulls[self.pulls.current_name(order["repo"]), order["pr"]]
        if "comment" in order:
            pull.comment(**order["comment"])
        if "change" in order:
            pull.change(**order["change"])
        return {"fixes": sum("<!-- pm:fix -->" in note.body for note in pull.notes), "labels": pull.labels}
