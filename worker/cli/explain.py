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
from enqueue.settings import Settings
from enqueue.targets import Target
from enqueue.text import plain
from enqueue.times import iso
from worker.assess import Assessment, assess, require_checkout
from worker.cli.lookup import target_of
from worker.cli.terminal import console, fit, mark, paint, paragraph, report_lines
from worker.context import context
from worker.policy.blockers import blockers
from worker.policy.decision import Check, checks
from worker.policy.reading import Reading
from worker.policy.repairs import KIND_OF
from worker.policy.review_findings import open_review_findings
from worker.reader import read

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
    findings = list(_findings(seen.reading, settings))
    if args.json:
        print(json.dumps(_as_json(seen, listed, store) | {"findings": findings}))
    else:
        print(*_checklist(target, seen, listed), *_finding_lines(findings), *_verdict(seen, store), sep="\n")
    return 0


def _as_json(seen: Assessment, listed: list[Check], store: bool) -> dict[str, Any]:
    decision = seen.decision
    return {
        "action": decision.action,
        "reason": decision.reason,
        "round": seen.reading.round,
        "blocked_by": (seen.obstacle and seen.obstacle.reason) if store else "unknown",
        "message": str(seen.final.report),
        "blockers": list(blockers(seen.reading)),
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


def _findings(reading: Reading, settings: Settings) -> Iterator[dict[str, Any]]:
    """Without their texts, which may be an outsider's."""
    weighed = [(finding, True, "the last review asks for it") for finding in open_review_findings(reading)]
    for each in reading.candidates:
        kind = KIND_OF[each.finding.source]
        is_left_out = each.is_open and kind not in settings.repairs
        weighed.append(
            (each.finding, each.is_open and not is_left_out, f"auto_fix lacks {kind}" if is_left_out else each.why)
        )
    for finding, counts, why in weighed:
        who = {"id": finding.id, "source": finding.source, "author": plain(finding.author)}
        yield who | {
            "path": finding.path and plain(finding.path),
            "line": finding.line,
            "counts": counts,
            "why": plain(why),
        }


def _finding_lines(findings: list[dict[str, Any]]) -> Iterator[str]:
    if findings:
        yield "\nFindings:"
    for each in findings:
        place = ":".join(str(each[key]) for key in ("path", "line") if each[key])
        what = " ".join(filter(None, [each["source"], f"({each['author']})", place]))
        verdict = "counts" if each["counts"] else "is skipped"
        yield from paragraph(f"{what} {verdict}: {each['why']}", indent=2, style="none" if each["counts"] else "dim")


def _checklist(target: Target, seen: Assessment, listed: list[Check]) -> Iterator[str]:
    pull, skipped = seen.reading.pull, seen.reading.skipped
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


def _verdict(seen: Assessment, store: bool) -> Iterator[str]:
    decision = seen.decision
    if in_the_way := blockers(seen.reading):
        yield f"\nBlockers: {', '.join(in_the_way)}"
    yield f"\nA tick would decide: {paint(f'{decision.action} {decision.reason}', 'bold')}"
    yield from report_lines(decision.report, indent=2)
    if seen.obstacle:
        yield f"But this is in the way: {paint(f'{seen.final.action} {seen.final.reason}', 'bold red')}"
        yield from report_lines(seen.final.report, indent=2)
    if not store:
        yield from paragraph("The service is down, so claims, budgets and worktrees were not checked.", style="dim")
