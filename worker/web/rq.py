"""The real rq-dashboard, made read-only and safe to show outside text in."""

import html
import json
import re
from typing import Any

import rq.serializers
import rq_dashboard
import rq_dashboard.web
from flask import Flask, Response, abort, redirect, request, url_for
from rq.exceptions import NoSuchJobError
from werkzeug.wrappers import Response as BaseResponse

from enqueue.ledger.store import Ledger

_ESCAPED_BY_ITS_PAGE = {"list_jobs"}
_UNESCAPED = {"job_info", "list_queues", "list_workers"}  # Their pages insert these as HTML.
_PAGES = {"queues_overview", "workers_overview", "jobs_overview", "job_view", "favicon", "static"}
_REGISTRIES = {"queued", "scheduled", "deferred", "started", "finished", "failed", "canceled"}


def mount_rq_dashboard(app: Flask, ledger: Ledger) -> None:
    # Two of its pages load jobs without naming a serializer, and RQ's default would unpickle them.
    rq.serializers.PickleSerializer = rq_dashboard.web.config.serializer = rq.serializers.JSONSerializer  # type: ignore
    # It prints this URL on every page, so it gets a label, and our connection in place of its own.
    app.config.update(
        RQ_DASHBOARD_REDIS_URL=("pr-monitor",), RQ_DASHBOARD_DISABLE_DELETE=True, RQ_DASHBOARD_POLL_INTERVAL=2500
    )
    app.redis_conn = ledger.redis  # type: ignore[attr-defined]
    app.register_blueprint(rq_dashboard.blueprint, url_prefix="/rq")

    def only_reads() -> BaseResponse | None:
        view, given = _view(), request.view_args or {}
        if view not in _PAGES | _UNESCAPED | _ESCAPED_BY_ITS_PAGE:
            abort(403, "The dashboard is read-only.")
        if view == "jobs_overview" and given["queue_name"] is None:
            pending: dict[str, Any] = {
                "queue_name": ledger.queues.named("ticks").name,
                "registry_name": "scheduled",
                "order": "asc",
            }
            return redirect(url_for(".jobs_overview", instance_number=0, per_page=50, page=1, **pending))
        # It writes parts of the path into its scripts.
        odd = view != "static" and not all(re.fullmatch(r"[\w.-]+", str(part)) for part in given.values())
        unknown = given.get("instance_number") or given.get("registry_name", "queued") not in _REGISTRIES
        if odd or unknown or not all(re.fullmatch(r"[1-9]\d{0,5}", str(given.get(n, 1))) for n in ("page", "per_page")):
            abort(404)
        return None

    def as_text(response: Response) -> Response:
        if _view() in _UNESCAPED and response.is_json:
            response.set_data(json.dumps(_escaped(response.json)))
        elif response.mimetype == "text/html":
            style = f'<link rel="stylesheet" href="{url_for("static", filename="rq.css")}"></head>'
            page = response.get_data(as_text=True).replace(url_for("static", filename="favicon.ico"), "data:,")
            response.set_data(page.replace("</head>", style, 1))
        return response

    app.before_request_funcs["rq_dashboard"] = [only_reads]
    app.after_request_funcs.setdefault("rq_dashboard", []).append(as_text)
    app.register_error_handler(NoSuchJobError, lambda _: ("No such job.", 404))


def _view() -> str:
    return (request.endpoint or "").removeprefix("rq_dashboard.")


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {html.escape(key): _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return html.escape(value, quote=False) if isinstance(value, str) else value
