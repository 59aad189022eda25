"""`pr-monitor status`: every PR as a table, or one PR's timeline."""

import gc
import json
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

from enqueue.errors import Problem
from enqueue.records import Target
from worker.cli.lookup import target_of
from worker.cli.terminal import COLOURS, console, fit, paint, paragraph
from worker.jobs.context import context
from worker.view import Row, View, load_view


def main(args: Namespace) -> int:
    target, shown = target_of(args) if args.pr else None, ""
    if not args.watch:
        gc.disable()  # With thousands of PRs, looking for garbage would take a third of the time.
        print(_render(target, args))
        return 0
    with console.screen(hide_cursor=True):
        while True:
            text = _render(target, args)
            if console.is_terminal:
                lines = text.split("\n")[: console.height - 1]
                print("\x1b[H" + "".join(f"{line}\x1b[K\n" for line in lines) + "\x1b[J", end="", flush=True)
            elif text != shown:
                print(text + ("" if args.json else "\n"), flush=True)
            shown = text
            time.sleep(1)


def _render(target: Target | None, args: Namespace) -> str:
    view = load_view(context().ledger, context().service, only=target, old=bool(args.all or args.json or target))
    if target and not view.rows:
        raise Problem(view.fault or f"{target} is not followed; start with: enqueue-monitor {target.pr}")
    if args.json:
        if view.spent is None and not args.watch:
            print(view.fault, file=sys.stderr)
        service = {"up": not view.fault, "fault": view.fault, "spent_today_usd": view.spent}
        prs, workspaces = [each.as_json() for each in view.rows], list(map(asdict, view.kept))
        return json.dumps({"prs": prs, "service": service, "kept_workspaces": workspaces})
    body = _timeline(view.rows[0]) if target else _table(view)
    kept = [line for each in view.kept for line in paragraph(str(each))]
    return "\n".join([*_heading(view), "", *body, *([""] if kept else []), *kept])


def _heading(view: View) -> list[str]:
    spend = " · ".join(view.spend)
    if view.fault:
        return [*paragraph(view.fault, style="bold red"), *filter(None, [spend])]
    return [f"{paint('Service up', 'green')} · {spend}"]


def _table(view: View) -> Iterator[str]:
    if not (rows := view.rows):
        if view.spent is not None:
            yield from paragraph("No pull request is being followed. In a checkout, run: enqueue-monitor 123")
        return
    yield paint(" · ".join(view.counts), "bold")
    names = max(len(str(row.record.target)) for row in rows)
    states = max(len("STATE"), *(len(row.standing[1]) for row in rows))
    nexts = max(len("NEXT"), *(len(row.next_tick) for row in rows))
    room = console.width - states - nexts - len("ROUND") - 8
    names = min(names, max(room - 12, 12))
    titles = max(min(room - names, max(len(row.record.title) for row in rows)), len("TITLE"))
    yield paint(f"{'PR':{names}}  {'TITLE':{titles}}  {'STATE':{states}}  ROUND  NEXT", "dim")
    for row in rows:
        record, (tone, state), name = row.record, row.standing, str(row.record.target)
        cells = [
            paint(fit(name if len(name) <= names else "…" + name[1 - names :], names), "bold"),
            paint(fit(record.title, titles)),
            paint(fit(state, states), COLOURS[tone]),
            f"{'' if record.round is None else record.round:>5}",
            row.next_tick,
        ]
        yield "  ".join(cells).rstrip()
        if tone == "trouble":
            yield from paragraph(row.message, indent=2, style="dim")


def _timeline(row: Row) -> Iterator[str]:
    record, (tone, state) = row.record, row.standing
    yield f"{paint(str(record.target), 'bold')}  {paint(record.title)}".rstrip()
    if record.url:
        yield paint(record.url, "dim")
    facts = [
        paint(state, COLOURS[tone]),
        f"round {record.round}" if record.round is not None else "",
        f"next tick {row.next_tick}" if row.next_tick else "no tick to come",
        f"${sum(run.cost_usd or 0 for run in record.runs):.2f} spent" if record.runs else "",
    ]
    yield " · ".join(filter(None, facts))
    yield ""
    entries = [(event.at, event.what, event.message, event.notify) for event in record.events]
    entries += [(step.at, f"{step.name} block: {step.verdict}", "", False) for step in record.steps]
    for at, what, message, trouble in sorted(entries):
        yield f"{paint(f'{datetime.fromtimestamp(at):%a %H:%M}', 'dim')}  {paint(what, 'red' if trouble else 'none')}"
        yield from paragraph(message, indent=11, style="dim")
