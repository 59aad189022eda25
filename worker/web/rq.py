"""The real rq-dashboard, made read-only and safe to show outside text in. `static/rq.js` mends its pages."""

import html
import json
import re
from contextlib import suppress
from typing import Any

import rq.serializers
import rq_dashboard
import rq_dashboard.web
from flask import Flask, Response, abort, redirect, request, url_for
from redis import Redis
from rq import Queue, Worker
from rq.exceptions import NoSuchJobError
from rq.job import Job
from werkzeug.wrappers import Response as BaseResponse

from enqueue.ledger.store import Ledger

_ESCAPED_BY_ITS_PAGE = {"list_jobs"}
_UNESCAPED = {"job_info", "list_queues", "list_workers"}  # Their pages insert these as HTML.
_PAGES = {"queues_overview", "workers_overview", "jobs_overview", "job_view"}
_FILES = {"favicon", "static"}
_NAME, _COUNT = r"[\w.-]+", r"[1-9][0-9]{0,5}"
_PATH_PARTS = {  # It writes these into its scripts.
    "instance_number": "0",
    "registry_name": "queued|scheduled|deferred|started|finished|failed|canceled",
    "order": "asc|dsc",
    "page": _COUNT,
    "per_page": _COUNT,
    "filename": ".+",
}
_OUR_FILES = '<link rel="stylesheet" href="/static/rq.css"><script defer src="/static/rq.js"></script>'
_NO_SUCH_JOB = """<!DOCTYPE html><html lang="en"><title>No such job</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,"><p>This job has expired or was withdrawn.
<p>Go to <a href="/rq/">the queues</a>, or back to <a href="/">pr-monitor</a>."""


def mount_rq_dashboard(app: Flask, ledger: Ledger) -> None:
    # Two of its pages load jobs without naming a serializer, and RQ's default would unpickle them.
    rq.serializers.PickleSerializer = rq_dashboard.web.config.serializer = rq.serializers.JSONSerializer  # type: ignore
    rq_dashboard.web.get_queue_registry_jobs_count = _page_of_jobs
    rq_dashboard.web.Worker = _ListedWorker
    # It prints this URL on every page, so it gets a label, and our connection in place of its own.
    app.config.update(
        RQ_DASHBOARD_REDIS_URL=("pr-monitor",), RQ_DASHBOARD_DISABLE_DELETE=True, RQ_DASHBOARD_POLL_INTERVAL=2500
    )
    app.redis_conn = ledger.redis  # type: ignore[attr-defined]
    app.register_blueprint(rq_dashboard.blueprint, url_prefix="/rq")

    def only_reads() -> BaseResponse | None:
        view, given = _view(), request.view_args or {}
        if request.method not in ("GET", "HEAD"):
            abort(405, ["GET", "HEAD"], "The RQ dashboard is read-only.")
        if view not in _PAGES | _FILES | _UNESCAPED | _ESCAPED_BY_ITS_PAGE:  # A GET can requeue, too.
            abort(403, "The RQ dashboard is read-only.")
        if view == "jobs_overview" and given["queue_name"] is None:
            return redirect(f"/rq/0/view/jobs/{ledger.queues.named('ticks').name}/scheduled/50/asc/1")
        if not all(re.fullmatch(_PATH_PARTS.get(name, _NAME), str(part)) for name, part in given.items()):
            abort(404)
        if view == "queues_overview":
            ledger.redis.ping()  # It would answer an outage with status 200.
        return None

    app.before_request_funcs["rq_dashboard"] = [only_reads]
    app.after_request_funcs.setdefault("rq_dashboard", []).append(_amended)
    app.register_error_handler(NoSuchJobError, lambda _: (_NO_SUCH_JOB, 404))


def _page_of_jobs(
    queue_name: str, registry_name: str, offset: int, per_page: int, order: str, connection: Redis
) -> tuple[int, list[Any]]:
    """The dashboard's own version miscounts, and removes from the queue any job that it cannot find."""
    queue = Queue(queue_name, connection=connection)
    if registry_name == "queued":
        job_ids = queue.get_job_ids()
    else:
        job_ids = getattr(queue, f"{registry_name}_job_registry").get_job_ids(cleanup=False)
    if order == "dsc":
        job_ids.reverse()
    jobs = Job.fetch_many(job_ids[offset : offset + per_page], connection, rq.serializers.JSONSerializer)
    return len(job_ids), [rq_dashboard.web.serialize_job(job) for job in jobs if job]


class _ListedWorker(Worker):
    """A worker that can be looked at with no side effect."""

    connection_timeout = 0  # RQ would raise the time-out of the connection that all pages share to seven minutes.

    @classmethod
    def find_by_key(cls, worker_key: str, connection: Redis, *arguments: Any, **options: Any) -> Any:
        if not connection.exists(worker_key):  # RQ would unregister it.
            return None
        return super().find_by_key(worker_key, connection, *arguments, **options)

    def get_current_job(self) -> Job | None:
        with suppress(NoSuchJobError):  # It was withdrawn while it ran.
            return super().get_current_job()
        return None


def _view() -> str:
    return (request.endpoint or "").removeprefix("rq_dashboard.")


def _amended(response: Response) -> Response:
    if _view() in _UNESCAPED and response.is_json:
        response.set_data(json.dumps(_escaped(response.json)))
    elif _view() in _PAGES and response.status_code == 200:
        page = response.get_data(as_text=True).replace(url_for("static", filename="favicon.ico"), "data:,")
        response.set_data(page.replace("</head>", f"{_OUR_FILES}</head>", 1))
    return response


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {html.escape(key): _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return html.escape(value, quote=False) if isinstance(value, str) else value
