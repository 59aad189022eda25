"""A small HTTP server on loopback."""

import json
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict  # With names in lower case.
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: object = b""  # Bytes go as they are, anything else as JSON.
    status: int = 200
    headers: dict = field(default_factory=dict)

    @classmethod
    def of(cls, answer):
        return answer if isinstance(answer, Reply) else cls(answer)

    def encoded(self):
        return self if isinstance(self.body, bytes) else replace(self, body=json.dumps(self.body).encode())


class Server(ThreadingHTTPServer):
    """Answers each request with `answer(request)`, a Reply or a body, and keeps the requests."""

    request_queue_size = 128

    def __init__(self, answer, host="127.0.0.1", tls=None):
        super().__init__((host, 0), _Handler)
        self.answer, self.requests = answer, []
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.close()


class TlsProxy(Server):
    """For `https_proxy`. It passes nothing on, and answers in place of whichever host is asked for."""

    def __init__(self, answer, tls):
        self.tunnel_tls = tls
        super().__init__(answer)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def do_GET(self):
        url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        if len(sent := self.rfile.read(size)) < size:
            raise ConnectionError("the client died halfway")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, sent)
        self.server.requests.append(request)
        reply = Reply.of(self.server.answer(request)).encoded()
        content = reply.body
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content)} | reply.headers
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)
        self.close_connection |= headers["Content-Length"] != len(content)  # A cut-off answer.

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tunnel_tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)
        self.close_connection = True

    def log_message(self, *_):
        pass
