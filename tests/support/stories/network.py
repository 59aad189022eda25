"""What lies between the developer's machine and Gitea. Both git and the API go through it."""

import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import quote, urlencode, urlsplit

from tests.support.server import Reply, Server

_BAD_GATEWAY = Reply(b"<h1>502 Bad Gateway</h1>", 502, {"Content-Type": "text/html"})
_OF_ONE_CONNECTION = {"content-length", "transfer-encoding", "connection"}


class Network(Server):
    def __init__(self, gitea):
        self.upstream, self.failed = urlsplit(gitea.url).netloc, Counter()
        self._ends, self._turn = {}, threading.Lock()
        super().__init__(self._answer)

    def fail(self, outage, seconds):
        """`forge_outage` and `git_outage` turn requests away. With `lost_answers`, Gitea does what it is asked."""
        self._ends[outage] = time.monotonic() + seconds

    def is_sound(self):
        return time.monotonic() > max(self._ends.values(), default=0)

    @contextmanager
    def between_two_looks(self):
        """The service sees all of these changes, or none."""
        with self._turn:
            yield

    def _answer(self, request):
        with self._turn:
            if self._fails("git_outage" if ".git/" in request.path else "forge_outage"):
                return _BAD_GATEWAY
        with closing(HTTPConnection(self.upstream, timeout=100)) as connection:
            url = f"{quote(request.path, safe='/%')}?{urlencode(request.query)}"
            connection.request(request.method, url, request.body, request.headers)
            answer = connection.getresponse()
            headers = {name: value for name, value in answer.getheaders() if name.lower() not in _OF_ONE_CONNECTION}
            reply = Reply(answer.read(), answer.status, headers)
        return _BAD_GATEWAY if request.method != "GET" and self._fails("lost_answers") else reply

    def _fails(self, outage):
        is_on = time.monotonic() < self._ends.get(outage, 0)
        self.failed[outage] += is_on
        return is_on
