"""What can be looked at: the front page, a PR's page, and a run's diff."""

import sys

from flask import Blueprint, abort, current_app, g, render_template, request

from enqueue.ledger import words
from enqueue.ledger.records import Record
from worker.agent.transcript import patch_of, transcript_of
from worker.context import context
from worker.view.overview import load_view
from worker.web.access import require_key
from worker.web.diff import note_on_the_cut, parse_patch
from worker.web.progress import progress_of

MOST_ROWS = 200
PR = "/pr/<path:repository>/<int:pr>"

pages = Blueprint("pages", __name__)


def record_of(repository: str, pr: int) -> Record:
    record = context().ledger.find(f"{repository.lower()}#{pr}")
    return record or abort(404, "This pull request is not followed.")


@pages.context_processor
def for_every_page() -> dict[str, object]:
    return {"queue": context().ledger.queues.named("ticks").name, "words": words}


@pages.get("/")
def front_page() -> str:
    ctx, everything = context(), "all" in request.args
    view = load_view(ctx.ledger, ctx.service, old=everything, most=sys.maxsize if everything else MOST_ROWS)
    return render_template("front.html", view=view)


@pages.get(PR)
def pr_page(repository: str, pr: int) -> str:
    ctx = context()
    view = load_view(ctx.ledger, ctx.service, only=record_of(repository, pr).target)
    row = view.rows[0] if view.rows else abort(503, view.fault)
    findings, progress = None, []
    if g.has_key:
        findings = current_app.extensions["findings"].of(row.record)
        if run := row.record.running:
            progress = progress_of(transcript_of(run.id, ctx.service.home)).latest()
    blockers = [words.BLOCKERS[blocker] for blocker in row.blockers]
    if findings and not findings.error:
        blockers = findings.blockers  # These name the checks and the people.
    return render_template(
        "pr.html", view=view, row=row, blockers=blockers, findings=findings, progress=progress, timeline=row.timeline
    )


@pages.get(f"{PR}/runs/<int:number>/diff")
def diff(repository: str, pr: int, number: int) -> str:
    require_key()
    run = next((run for run in record_of(repository, pr).runs if run.number == number), None)
    if not run:
        abort(404, "There is no such run.")
    try:
        patch = patch_of(run.id, context().service.home).read_bytes().decode(errors="replace")
    except FileNotFoundError:
        abort(404, f"This diff is not here. Diffs stay for 30 days, on the box that ran them ({run.box}).")
    return render_template("diff.html", commits=parse_patch(patch), cut=note_on_the_cut(patch))
