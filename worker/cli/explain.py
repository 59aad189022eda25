"""`pr-monitor explain`: what a tick would do, through the very code that a tick runs."""

import json
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from redis import RedisError

from enqueue.ledger.events import LaunchExpired
from enqueue.ledger.transitions import apply
from enqueue.targets import Target
from enqueue.text import plain
from enqueue.times import iso
from worker.assess import Assessment, assess, read, require_checkout
from worker.cli.lookup import target_of
from worker.cli.terminal import console, fit, mark, paint, paragraph, report_lines
from worker.context import context
from worker.policy.decision import Check, checks

_MOST_SKIPPED = 20


def main(args: Namespace) -> int:
    ctx, target = context(), target_of(args)
    require_checkout(target)
    reading, settings = read(target), ctx.settings(target.checkout)
    try:
        record = ctx.ledger.record(target)
        if record.launch and record.launch.has_expired(ctx.ledger.box, time.time()):
            record = apply(record, LaunchExpired(record.launch.id), settings, time.time())
        seen, store = assess(target, args.role, reading, record), True
    except RedisError:
        seen, store = assess(target, args.role, reading, None), False
    listed = checks(seen.reading, args.role, settings.auto_review)
    print(
        json.dumps(_as_json(seen, listed, store)) if args.json else "\n".join(_checklist(target, seen, listed, store))
    )
    return 0


def _as_json(seen: Assessment, listed: list[Check], store: bool) -> dict[str, Any]:
    decision = seen.decision
    return {
        "action": decision.action,
        "reason": decision.reason,
        "round": seen.reading.round,
        "blocked_by": (seen.obstacle and seen.obstacle.reason) if store else "unknown",
        "message": str(seen.final.report),
        "checks": [asdict(check) | {"observed": plain(check.observed)} for check in listed],
        "skipped": [
            {
                "author": plain(s.comment.author),
                "created_at": iso(s.comment.created_at.timestamp()),
                "cause": plain(s.cause),
            }
            for s in seen.reading.skipped
        ],
    }


def _checklist(target: Target, seen: Assessment, listed: list[Check], store: bool) -> Iterator[str]:
    pull, decision, skipped = seen.reading.pull, seen.decision, seen.reading.skipped
    yield f"{paint(str(target), 'bold')}  {paint(pull.title)}".rstrip()
    yield paint(f"{pull.branch} → {pull.base} · {pull.head[:7]} · {pull.mergeable}", "dim")
    yield ""
    yield paint(f"  {'CHECK':12}{'REQUIRED':20}OBSERVED", "dim")
    for check in listed:
        observed = fit(plain(check.observed), max(console.width - 34, 20)).rstrip()
        yield f"{mark(check.ok)} {check.name:12}{check.required:20}{paint(observed, 'none' if check.ok else 'red')}"
    if skipped:
        more = f" (the last {_MOST_SKIPPED} of {len(skipped)}; --json has all)" if len(skipped) > _MOST_SKIPPED else ""
        yield f"\nSkipped blocks{more}:"
        for each in skipped[-_MOST_SKIPPED:]:
            when = each.comment.created_at.astimezone()
            yield from paragraph(f"{when:%b %d %H:%M}, by {each.comment.author}: {each.cause}", indent=2)
    yield f"\nA tick would decide: {paint(f'{decision.action} {decision.reason}', 'bold')}"
    yield from report_lines(decision.report, indent=2)
    if seen.obstacle:
        yield f"But this is in the way: {paint(f'{seen.final.action} {seen.final.reason}', 'bold red')}"
        yield from report_lines(seen.final.report, indent=2)
    if not store:
        yield from paragraph("The service is down, so claims, budgets and worktrees were not checked.", style="dim")
