"""`pr-monitor explain`: what a tick would do, through the very code that a tick runs."""

import json
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from redis import RedisError

from enqueue.records import Target
from enqueue.text import plain
from enqueue.times import iso
from worker.cli.lookup import target_of
from worker.cli.terminal import console, fit, mark, paint, paragraph
from worker.jobs.assess import Assessment, assess
from worker.jobs.context import context
from worker.policy.outcome import expire_launch

_MOST_SKIPPED = 20


def main(args: Namespace) -> int:
    ctx, target = context(), target_of(args)
    try:
        record = expire_launch(ctx.ledger.record(target), ctx.ledger.box, ctx.settings(target.checkout), time.time())
        seen, store = assess(ctx, target, args.role, record), True
    except RedisError:
        seen, store = assess(ctx, target, args.role, None), False
    print(json.dumps(_as_json(seen, store)) if args.json else "\n".join(_checklist(target, seen, store)))
    return 0


def _as_json(seen: Assessment, store: bool) -> dict[str, Any]:
    decision = seen.decision
    return {
        "action": decision.action,
        "reason": decision.reason,
        "round": seen.reading.round,
        "blocked_by": (seen.obstacle and seen.obstacle.decision.reason) if store else "unknown",
        "message": plain(seen.final.message),
        "checks": [asdict(check) | {"observed": plain(check.observed)} for check in decision.checks],
        "skipped": [
            {
                "author": plain(s.comment.author),
                "created_at": iso(s.comment.created_at.timestamp()),
                "cause": plain(s.cause),
            }
            for s in seen.reading.skipped
        ],
    }


def _checklist(target: Target, seen: Assessment, store: bool) -> Iterator[str]:
    pull, decision, skipped = seen.reading.pull, seen.decision, seen.reading.skipped
    yield f"{paint(str(target), 'bold')}  {paint(pull.title)}".rstrip()
    yield paint(f"{pull.branch} → {pull.base} · {pull.head[:7]} · {pull.mergeable}", "dim")
    yield ""
    yield paint(f"  {'CHECK':12}{'REQUIRED':20}OBSERVED", "dim")
    for check in decision.checks:
        observed = fit(plain(check.observed), max(console.width - 34, 20)).rstrip()
        yield f"{mark(check.ok)} {check.name:12}{check.required:20}{paint(observed, 'none' if check.ok else 'red')}"
    if skipped:
        more = f" (the last {_MOST_SKIPPED} of {len(skipped)}; --json has all)" if len(skipped) > _MOST_SKIPPED else ""
        yield f"\nSkipped blocks{more}:"
        for each in skipped[-_MOST_SKIPPED:]:
            when = each.comment.created_at.astimezone()
            yield from paragraph(f"{when:%b %d %H:%M}, by {each.comment.author}: {each.cause}", indent=2)
    yield f"\nA tick would decide: {paint(f'{decision.action} {decision.reason}', 'bold')}"
    yield from paragraph(decision.message, indent=2)
    if seen.obstacle:
        yield f"But this is in the way: {paint(f'{seen.final.action} {seen.final.reason}', 'bold red')}"
        yield from paragraph(seen.final.message, indent=2)
    if not store:
        yield from paragraph("The service is down, so claims, budgets and worktrees were not checked.", style="dim")
