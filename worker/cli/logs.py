"""`pr-monitor logs`: a run's transcript, as a person reads it."""

import json
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from enqueue.errors import Problem
from enqueue.text import plain
from enqueue.times import local
from worker.agent.transcript import Event, Tail, parts, transcript_of
from worker.cli.lookup import target_of
from worker.cli.terminal import console, fit, paint, report_lines
from worker.context import context
from worker.history import numbered_run, record_of

_RESULT_LINES = 3


def main(args: Namespace) -> int:
    target = target_of(args)
    record = record_of(target)
    while args.follow and args.run is None and record.launch and not record.running:  # It waits for a free worker.
        time.sleep(0.2)
        record = record_of(target)
    run = numbered_run(record, args.run)
    path = transcript_of(run.id, context().service.home)
    if not path.exists() and (run.outcome or run.box != context().service.box):
        raise Problem(f"{path} is not here; transcripts stay for 30 days, on the box that ran them ({run.box})")
    if not args.raw:
        print(paint(f"{target} run {run.number}: {run.kind}, started {local(run.started_at)}", "bold"))
    tail = Tail(path)
    while True:
        last = bool(run.outcome) or not args.follow
        _print_more(tail, args.raw, final=bool(run.outcome))
        if last:
            break
        time.sleep(0.2)
        run = next((each for each in record_of(target).runs if each.id == run.id), run)
    if not args.raw:
        print("", paint(f"Outcome: {run.outcome or 'still running'}", "bold"), *report_lines(run.report, 2), sep="\n")
    return 0


def _print_more(tail: Tail, raw: bool, final: bool) -> None:
    if raw and not sys.stdout.isatty():
        tail.position = _copy(tail.path, tail.position)
        return
    for event in tail.events(final):
        with suppress(LookupError, TypeError, ValueError, AttributeError):  # Any program may print JSON.
            for line in [json.dumps(event)] if raw else _lines(event):
                print(line)
    sys.stdout.flush()


def _copy(path: Path, position: int) -> int:
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(position)
        shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        position = file.tell()
    return position


def _lines(event: Event) -> Iterator[str]:
    margin = "    " if event.get("parent_tool_use_id") else ""  # A subagent's.
    if event["type"] == "text":
        yield paint(event["text"])
    elif event["type"] == "result":
        facts = f"{event.get('num_turns')} turns, ${event.get('total_cost_usd') or 0:.2f}"
        yield paint(f"Result: {'error' if event.get('is_error') else 'finished'} after {facts}", "dim")
    for part in parts(event):
        if part["type"] == "text" and event["type"] == "assistant":
            yield ""
            yield from (margin + paint(line) for line in part["text"].splitlines())
        elif part["type"] == "tool_use":
            given = part["input"]
            gist = next((given[k] for k in ("command", "file_path", "pattern", "description") if k in given), given)
            yield (margin + paint(f"▸ {part['name']} ", "cyan") + paint(_clipped(str(gist), len(part["name"]) + 7)))
        elif part["type"] == "tool_result":
            content = part.get("content") or ""
            text = content if isinstance(content, str) else "\n".join(piece.get("text", "") for piece in content)
            lines = text.strip().splitlines()
            more = [f"… {len(lines) - _RESULT_LINES} more lines"] if len(lines) > _RESULT_LINES else []
            for line in lines[:_RESULT_LINES] + more:
                yield f"{margin}  {paint(_clipped(line, 6), 'red' if part.get('is_error') else 'dim')}"


def _clipped(text: str, used: int) -> str:
    return fit(plain(text), max(console.width - used, 20)).rstrip()
