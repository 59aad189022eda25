"""The web part: puts the pages together, and serves them."""

import signal
import sys
from contextlib import suppress

from flask import Flask, Response
from redis import RedisError
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from enqueue.errors import Problem
from enqueue.text import plain
from worker import dashboard
from worker.context import context, log
from worker.view import health
from worker.web import formats
from worker.web.access import guard
from worker.web.buttons import buttons
from worker.web.findings import FindingsCache
from worker.web.pages import pages
from worker.web.rq import mount_rq_dashboard

_THREADS = 4


def create_app() -> Flask:
    app, ctx = Flask(__name__), context()
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(formats.FILTERS)
    app.extensions["findings"] = FindingsCache()
    guard(app, ctx.ledger, ctx.service)
    app.register_blueprint(pages)
    app.register_blueprint(buttons)
    mount_rq_dashboard(app, ctx.ledger)

    @app.get("/healthz")
    def healthz() -> Response:
        fault = health(ctx.ledger)
        return _sentence(fault or "ok", 503 if fault else 200)

    app.register_error_handler(RedisError, lambda _: _sentence("The store is not answering.", 503))
    app.register_error_handler(Problem, lambda problem: _sentence(str(problem), 409))
    app.register_error_handler(HTTPException, lambda error: _sentence(error.description, error.code))
    return app


def _sentence(text: str, status: int) -> Response:
    return Response(plain(text), status, mimetype="text/plain")


def main() -> int:
    settings = context().service
    try:
        server = create_server(create_app(), listen=settings.dashboard, threads=_THREADS, asyncore_loop_timeout=30)
    except (OSError, ValueError) as error:
        raise Problem(
            f"the dashboard cannot listen on {settings.dashboard} ({error}); set dashboard to another"
        ) from None
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    host, _, port = settings.dashboard.rpartition(":")
    url = dashboard.url_for(f"{host}:{getattr(server, 'effective_port', port)}")
    with suppress(OSError):  # Under Compose `home` is read-only here, and only the host knows the published port.
        dashboard.announce(settings.home, url)
    log.info("The dashboard is at %s/", url)
    server.run()
    with suppress(OSError):
        dashboard.withdraw(settings.home)
    return 0
