"""A stand-in for a hosted forge. It refuses every write; reviewers and agents use its back door."""

import base64
import threading

from tests.support.dialects import DIALECTS
from tests.support.server import Reply, Server

TOKEN = "test-token-0123456789"


class StandIn:
    def __init__(self, dialect="github"):
        self.dialect, self.pulls, self.writes = DIALECTS[dialect], {}, []
        self.intercept = lambda request: None  # A reply from this replaces the usual one.
        self.closing = threading.Event()  # For an intercept that hangs.
        self.api, self.back_door = Server(self._answer), Server(self._change)
        self.url, self.requests = self.api.url, self.api.requests

    def add(self, pull):
        self.pulls[pull.repo.lower(), pull.number] = pull
        return pull

    def close(self):
        self.closing.set()
        self.api.close()
        self.back_door.close()

    def _answer(self, request):
        is_query = request.path.endswith("/graphql") and request.json["query"].lstrip().startswith("query")
        if request.method != "GET" and not is_query:
            self.writes.append(request)
            return Reply({"message": "read-only"}, 405)
        if reply := self.intercept(request):
            return reply
        basic = "Basic " + base64.b64encode(f":{TOKEN}".encode()).decode()
        if request.headers.get("authorization") not in (f"Bearer {TOKEN}", f"token {TOKEN}", basic):
            return self.dialect.REFUSAL
        try:
            return self.dialect.answer(request, self.pulls)
        except KeyError:
            return Reply({"message": "Not Found"}, 404)

    def _change(self, request):
        """Takes `repo`, `pr`, and a `comment` to post or fields to `change`. Tells where the PR stands."""
        order = request.json
        pull = self.pulls[order["repo"].lower(), order["pr"]]
        if "comment" in order:
            pull.comment(**order["comment"])
        if "change" in order:
            pull.change(**order["change"])
        return {"fixes": sum("<!-- pm:fix -->" in note.body for note in pull.notes), "labels": pull.labels}
