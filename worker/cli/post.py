"""`pr-monitor post`."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from enqueue.errors import Problem
from worker.agent import mailbox


def main(args: Namespace) -> int:
    text = _read(args.report)
    if os.environ.get(mailbox.VARIABLE):
        return mailbox.ask_service(["post", args.kind, *filter(None, [args.pr])], text)
    return _post(args, text)


def _read(name: str) -> str:
    with open(sys.stdin.fileno() if name == "-" else name, "rb") as file:
        content = file.read(mailbox.LARGEST_REPORT + 1)
    if len(content) > mailbox.LARGEST_REPORT:
        raise Problem("nothing was posted, since the report is over 8 MB; shorten it")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Problem("nothing was posted, since the report is not UTF-8; save it as that") from None


def _post(args: Namespace, text: str) -> int:
    # Imported here, since inside the sandbox none of it is needed.
    from enqueue.checkout import find_checkout, find_target
    from enqueue.programs import git
    from enqueue.targets import number_of
    from enqueue.text import plain
    from worker.agent.assignment import Assignment
    from worker.context import context
    from worker.skills.post import Poster
    from worker.skills.reports import parse_report

    config, run = context().config, Assignment.inherited()
    pr = args.pr or (run and str(number_of(run.key)))
    target = find_target(pr, args.folder, args.remote, config) if pr else None
    if run and (not target or (target.key, args.kind) != (run.key, run.kind)):
        raise Problem(f"this run may post only one thing: pr-monitor post {run.kind} {number_of(run.key)}")
    if not target and args.kind != "ship":
        raise Problem(f"name the PR, as in: pr-monitor post {args.kind} 123 --report FILE")
    checkout = target.checkout if target else find_checkout(args.folder, args.remote, config)
    top = Path(git(args.folder, "rev-parse", "--show-toplevel"))
    for line in Poster(args.kind, parse_report(args.kind, text), checkout, top, run).post(
        target.pr if target else None
    ):
        print(plain(line))
    return 0
