"""Who may do what. Anyone who reaches the port may read the overview; all else takes the key.

The browser keeps the key in `localStorage` and sends it in a header. A cookie would also go to every other port of
this host, and along with requests that other sites cause.
"""

import hmac
import ipaddress
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, request

from enqueue.ledger.store import Ledger
from enqueue.settings import Settings
from worker import dashboard

_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_FOR_RQ = "; script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'"


def guard(app: Flask, ledger: Ledger, settings: Settings) -> None:
    """Sets `g.has_key` for each request."""
    own_name = urlsplit(f"//{settings.dashboard}").hostname

    @app.before_request
    def check() -> None:
        if not _cannot_be_rebound(request.host, own_name):
            abort(403, "This Host is not the dashboard's.")
        g.has_key = _is_from_our_page() and _carries(dashboard.stored_key(settings.home))
        if request.method in ("GET", "HEAD") or request.routing_exception:
            return
        if request.endpoint != "exchange_ticket":
            require_key()

    @app.post("/key")
    def exchange_ticket() -> Response:
        key, ticket = dashboard.stored_key(settings.home), request.headers.get("Ticket", "")
        if not (key and _is_from_our_page() and dashboard.is_valid(ticket, key) and _use_up(ticket, ledger)):
            abort(403, "This link has been used, or is too old. For a new one, run: pr-monitor open")
        return Response(key, mimetype="text/plain")

    @app.after_request
    def lock_down(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _POLICY + (_FOR_RQ if request.blueprint == "rq_dashboard" else "")
        response.headers["Cross-Origin-Opener-Policy"] = "same-origin"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers.setdefault("Cache-Control", "no-store")  # Only static files have their own.
        return response


def require_key() -> None:
    if not g.has_key:
        abort(403, "This needs the key. To get it, run: pr-monitor open")


def _carries(key: str | None) -> bool:
    return bool(key) and hmac.compare_digest(
        request.headers.get("Authorization", "").encode(), f"Bearer {key}".encode()
    )


def _is_from_our_page() -> bool:
    """A browser says who caused a request. Any other program is judged by its key alone."""
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
    return site in (None, "same-origin") and (origin is None or origin.partition("://")[2] == request.host)


def _use_up(ticket: str, ledger: Ledger) -> bool:
    return bool(ledger.redis.set(f"prm:used-ticket:{ticket}", 1, nx=True, ex=2 * dashboard.TICKET_LASTS))


def _cannot_be_rebound(host: str, own_name: str | None) -> bool:
    """A foreign page can point a name of its own at this port, but not `localhost` or an address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return (
            name in ("localhost", own_name) or ipaddress.ip_address(name).is_loopback or own_name in ("0.0.0.0", "::")
        )
    except ValueError:
        return False
