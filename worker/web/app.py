"""The web part: puts the pages together, and serves them."""

import signal
import sys
from contextlib import nullcontext

from flask import Flask, Response
from redis import RedisError
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from enqueue.errors import Problem
from enqueue.ledger.connection import connect
from enqueue.ledger.store import Ledger
from enqueue.settings import Settings
from enqueue.text import plain
from worker import dashboard
from worker.context import context, log
from worker.view.health import health
from worker.web import formats
from worker.web.access import guard
from worker.web.buttons import buttons
from worker.web.findings import FindingsCache
from worker.web.pages import pages
from worker.web.rq import mount_rq_dashboard


def create_app(settings: Settings) -> Flask:
    app, ledger = Flask(__name__), Ledger(connect(settings), settings.box)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(formats.FILTERS)
    app.extensions["findings"] = FindingsCache()
    guard(app, ledger, settings)
    app.register_blueprint(pages)
    app.register_blueprint(buttons)
    mount_rq_dashboard(app, ledger)

    @app.get("/healthz")
    def healthz() -> Response:
        fault = health(ledger)
        return _sentence(fault or "ok", 503 if fault else 200)

    app.register_error_handler(RedisError, lambda _: _sentence("The store is not answering.", 503))
    app.register_error_handler(Problem, lambda problem: _sentence(str(problem), 409))
    app.register_error_handler(OSError, lambda error: _sentence(f"The pages' server failed: {error}", 500))
    app.register_error_handler(HTTPException, _refusal)
    return app


def _refusal(error: HTTPException) -> Response:
    response = _sentence(error.description or error.name, error.code or 500)
    response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return response


def _sentence(text: str, status: int) -> Response:
    return Response(plain(text), status, mimetype="text/plain")


def main() -> int:
    settings = context().service
    try:
        server = create_server(create_app(settings), listen=settings.dashboard, threads=4, asyncore_loop_timeout=30)
    except (OSError, ValueError) as error:
        raise Problem(
            f"the dashboard cannot listen on {settings.dashboard} ({error}); set dashboard to another"
        ) from None
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    host, _, port = settings.dashboard.rpartition(":")
    url = dashboard.url_for(f"{host}:{getattr(server, 'effective_port', port)}")
    may_be_in_a_container = host == "0.0.0.0" and port != "0"  # Whose host alone knows the published port.
    with nullcontext() if may_be_in_a_container else dashboard.announced(settings.home, url):
        log.info("The dashboard is at %s/", url)
        server.run()
    return 0
