"""The web part: the front page and `/healthz`."""

import ipaddress
import signal
import sys
from datetime import datetime
from urllib.parse import urlsplit

from flask import Flask, Response, abort, render_template, request
from redis import RedisError
from waitress.server import create_server

from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.ledger.connection import connect
from enqueue.ledger.store import Ledger
from enqueue.settings import Settings
from enqueue.times import span
from worker.context import log
from worker.view import health, load_view
from worker.web.rq import mount_rq_dashboard

MOST_ROWS = 200
_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_FOR_RQ = "; script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'"


def create_app(settings: Settings) -> Flask:
    app, ledger = Flask(__name__), Ledger(connect(settings), settings.box)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(span=span, moment=datetime.fromtimestamp)
    own_name = urlsplit(f"//{settings.dashboard}").hostname

    @app.before_request
    def only_reads_from_here() -> None:
        if not _cannot_be_rebound(request.host, own_name):
            abort(403, "This Host is not the dashboard's.")
        if request.method not in ("GET", "HEAD"):
            abort(405, description="The dashboard is read-only.")

    @app.after_request
    def lock_down(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _POLICY + (_FOR_RQ if request.blueprint else "")
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "no-referrer"
        return response

    @app.get("/")
    def front_page() -> str:
        everything = "all" in request.args
        view = load_view(ledger, settings, old=everything, most=sys.maxsize if everything else MOST_ROWS)
        return render_template("front.html", view=view, queue=ledger.queues.named("ticks").name)

    @app.get("/healthz")
    def healthz() -> Response:
        fault = health(ledger)
        return Response(fault or "ok", 503 if fault else 200, mimetype="text/plain")

    @app.errorhandler(RedisError)
    def store_away(_: RedisError) -> Response:
        return Response("The store is not answering.", 503, mimetype="text/plain")

    mount_rq_dashboard(app, ledger)
    return app


def _cannot_be_rebound(host: str, own_name: str | None) -> bool:
    """A foreign page can point a name of its own at this port, but not `localhost` or an address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return (
            name in ("localhost", own_name) or ipaddress.ip_address(name).is_loopback or own_name in ("0.0.0.0", "::")
        )
    except ValueError:
        return False


def main() -> int:
    settings = Config().settings
    try:
        server = create_server(create_app(settings), listen=settings.dashboard, threads=2, asyncore_loop_timeout=30)
    except (OSError, ValueError) as error:
        raise Problem(
            f"the dashboard cannot listen on {settings.dashboard} ({error}); set dashboard to another"
        ) from None
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    host, _, port = settings.dashboard.rpartition(":")
    log.info("The dashboard is at http://%s:%s/", host, getattr(server, "effective_port", port))
    server.run()
    return 0
