"""`pr-monitor status`: PRs as a table, or one PR's timeline."""

import gc
import json
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import NamedTuple

from enqueue.checkout import find_checkout, parse_pr
from enqueue.errors import Problem
from enqueue.ledger import words
from enqueue.targets import Target
from enqueue.urls import parse_url
from worker.cli.lookup import target_of
from worker.cli.terminal import COLOURS, console, fit, paint, paragraph, report_lines
from worker.context import context
from worker.view.overview import View, load_view
from worker.view.row import Row

_GAPS = 8  # Two spaces between each two of the five columns.
_NARROWEST = 12


def main(args: Namespace) -> int:
    repo, shown = _repo_named(args), ""
    target = target_of(args) if args.pr and not repo else None
    if not args.watch:
        gc.disable()  # With thousands of PRs, looking for garbage would take a third of the time.
        print(_render(target, repo, args))
        return 0
    with console.screen(hide_cursor=True):
        while True:
            text = _render(target, repo, args)
            if console.is_terminal:
                lines = text.split("\n")[: console.height - 1]
                print("\x1b[H" + "".join(f"{line}\x1b[K\n" for line in lines) + "\x1b[J", end="", flush=True)
            elif text != shown:
                print(text + ("" if args.json else "\n"), flush=True)
            shown = text
            time.sleep(1)


def _repo_named(args: Namespace) -> str:
    """Empty if the argument is a PR, or there is none."""
    if args.pr == ".":
        return find_checkout(args.folder, args.remote, context().config).repo.name
    if "/" not in (args.pr or ""):
        return ""
    try:
        parse_pr(args.pr)
    except Problem:
        location = parse_url(args.pr)
        return location.address if location else str(args.pr).strip("/")
    return ""


def _render(target: Target | None, repo: str, args: Namespace) -> str:
    old = bool(args.all or args.json or target)
    view = load_view(context().ledger, context().service, only=target, old=old, repo=repo)
    if target and not view.rows:
        raise Problem(view.fault or f"{target} is not followed; start with: enqueue-monitor {target.quoted}")
    if args.json:
        if view.spent is None and not args.watch:
            print(view.fault, file=sys.stderr)
        service = {"up": not view.fault, "fault": view.fault, "spent_today_usd": view.spent, "pauses": view.pauses}
        prs, workspaces = [each.as_json() for each in view.rows], list(map(asdict, view.kept))
        return json.dumps(
            {"prs": prs, "service": service, "kept_workspaces": workspaces, "unreadable": view.unreadable}
        )
    body = _timeline(view.rows[0]) if target else _table(view, repo)
    notes = [line for note in view.notes for line in paragraph(note)]
    pauses = [line for pause in view.pauses for line in paragraph(pause, style="yellow")]
    return "\n".join([*_heading(view), *pauses, "", *body, *([""] if notes else []), *notes])


def _heading(view: View) -> list[str]:
    spend = " · ".join(view.spend)
    if view.fault:
        return [*paragraph(view.fault, style="bold red"), *filter(None, [spend])]
    return [f"{paint('Service up', 'green')} · {spend}"]


def _table(view: View, repo: str) -> Iterator[str]:
    if not (rows := view.rows):
        if view.spent is not None:
            of_repo = f" of {repo}" if repo else ""
            yield from paragraph(f"No pull request{of_repo} is being followed. In a checkout, run: enqueue-monitor 123")
        return
    yield paint(" · ".join(view.counts), "bold")
    widths = _column_widths(rows)
    yield paint(f"{'PR':{widths.name}}  {'TITLE':{widths.title}}  {'STATE':{widths.state}}  ROUND  NEXT", "dim")
    for row in rows:
        (tone, state), name = row.standing, str(row.record.target)
        cells = [
            paint(fit(_keep_the_end(name, widths.name), widths.name), "bold"),
            paint(fit(row.title, widths.title)),
            paint(fit(state, widths.state), COLOURS[tone]),
            f"{'' if row.round is None else row.round:>5}",
            row.next_tick,
        ]
        yield "  ".join(cells).rstrip()
        if tone == "trouble":
            yield from report_lines(row.report, indent=2, style="dim")
        if row.held and not row.record.running:
            yield from paragraph(f"It holds ${row.held:.2f} today, for a run that reported no cost.", 2, "dim")


class _Widths(NamedTuple):
    name: int
    title: int
    state: int


def _column_widths(rows: list[Row]) -> _Widths:
    """In a narrow terminal the titles shrink first, and then the names."""
    state = max(len("STATE"), *(len(row.standing[1]) for row in rows))
    next_tick = max(len("NEXT"), *(len(row.next_tick) for row in rows))
    room = console.width - state - next_tick - len("ROUND") - _GAPS
    name = min(max(len(str(row.record.target)) for row in rows), max(room - _NARROWEST, _NARROWEST))
    title = min(max(len(row.title) for row in rows), room - name)
    return _Widths(name, max(title, len("TITLE")), state)


def _keep_the_end(name: str, width: int) -> str:
    return name if len(name) <= width else "…" + name[1 - width :]


def _timeline(row: Row) -> Iterator[str]:
    record, (tone, state) = row.record, row.standing
    yield f"{paint(str(record.target), 'bold')}  {paint(row.title)}".rstrip()
    if row.url:
        yield paint(row.url, "dim")
    facts = [
        paint(state, COLOURS[tone]),
        f"round {row.round}" if row.round is not None else "",
        f"next tick {row.next_tick}" if row.next_tick else "no tick to come",
        f"${row.cost:.2f} spent" if record.runs else "",
        f"${row.held:.2f} held" if row.held else "",
    ]
    yield " · ".join(filter(None, facts))
    yield ""
    for entry in row.timeline:
        when = paint(f"{datetime.fromtimestamp(entry.at):%b %d %H:%M}", "dim")
        yield f"{when}  {paint(words.of_entry(entry.what), 'red' if entry.notify else 'none')}"
        yield from report_lines(entry.report, indent=14, style="dim")
