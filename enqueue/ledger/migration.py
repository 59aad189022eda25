"""Opening a record of format 1. Fields that neither format knows are kept."""

import re
from typing import Any

from enqueue.ledger.reports import RemedyKind
from enqueue.targets import Target

Json = dict[str, Any]
_REMEDIES = {
    RemedyKind.RETRY: r"pr-monitor retry \d+",
    RemedyKind.REVIEW: r"enqueue-monitor \d+ --role review --delay 0",
    RemedyKind.ENQUEUE: r"enqueue-monitor \d+",
    RemedyKind.LOGS: r"pr-monitor logs \d+ -f",
    RemedyKind.TRANSCRIPT: r"(?<=^Transcript: ).+",
    RemedyKind.TAKE_OVER: r"(?<=^To take it over: ).+",
}


def from_format_1(old: Json) -> Json:
    record = dict(old)
    take = record.pop
    title, url, round_, steps, digest = map(take, ("title", "url", "round", "steps", "glance"))
    action, reason, message = map(take, ("action", "reason", "message"))
    target, launch = Target(**old["target"]), take("launch")
    runs = [_run(run, number, target) for number, run in enumerate(take("runs"), start=1)]
    if launch and launch["baseline"]:
        runs[-1]["baseline"] = launch["baseline"]
    changes = {
        "format": 2,
        "key": target.key,
        "pull": None
        if round_ is None
        else {"title": title, "url": url, "round": round_, "steps": steps, "digest": digest},
        "status": action and {"action": action, "reason": reason, "report": _report(message or "", target)},
        "ticks": {role: _tick(tick, reason) for role, tick in old["ticks"].items()},
        "launch": launch and _launch(launch),
        "runs": runs,
        "timeline": [_entry(entry, target) for entry in take("events")],
        "waiting_on": take("situation"),
        "waiting_since": take("situation_at"),
        "last_notified": take("told"),
    }
    return record | changes


def _tick(old: Json, reason: str | None) -> Json:
    tick = dict(old)
    routine, tries = tick.pop("routine"), tick.pop("tries")
    # Format 1 does not tell an order from the tick after a run. As an order, it keeps its time.
    trigger = "routine" if routine else "retry" if tries or tick["looks"] else "order"
    return tick | {"trigger": trigger, "retries": {"reason": reason, "count": tries}}


def _launch(old: Json) -> Json:
    launch = dict(old)
    baseline, ending, tries = map(launch.pop, ("baseline", "ending", "tries"))
    task = {"kind": launch.pop("action"), "reason": launch.pop("reason")}
    if ending:
        phase = {"name": "judging", "ending": ending, "looks": tries}
    else:
        phase = {"name": "running", "surely_started": True} if baseline else {"name": "queued"}
    return launch | {"task": task, "phase": phase}


def _run(old: Json, number: int, target: Target) -> Json:
    run = dict(old)
    kind, message = run.pop("action"), run.pop("message")
    return run | {"kind": kind, "number": number, "report": _report(message, target)}


def _entry(old: Json, target: Target) -> Json:
    entry = dict(old)
    message = entry.pop("message")
    return entry | {"report": _report(message, target)}


def _report(message: str, target: Target) -> Json:
    """Format 1 has one line, with " · " between its parts and a command at the end of some."""
    words, remedies = [], []
    for part in message.split(" · "):
        for kind, command in _REMEDIES.items():
            if found := re.fullmatch(rf"(?:(.*[.)]) )?([^.]+?): ({command})", part):
                part = found[1] or ""
                named = re.sub(r"^(pr-monitor \w+|enqueue-monitor) \d+", lambda m: f"{m[1]} {target.quoted}", found[3])
                remedies.append({"kind": kind, "intro": found[2], "command": named})
                break
        words.append(part)
    return {"text": words[0], "details": list(filter(None, words[1:])), "remedies": remedies}
