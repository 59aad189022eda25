"""`pr-monitor block`: a canonical block for the PR as the forge has it now."""

import json
import re
import sys
from argparse import Namespace
from typing import Any

from enqueue.errors import Problem
from worker.cli.lookup import target_of
from worker.policy.blocks import STEPS, NotCanonical, block_for
from worker.reader import read_only_blocks


def main(args: Namespace) -> int:
    steps = _steps(args)
    given = {name: _json(name, getattr(args, name)) for name in ("findings", "ci", "oos")}
    reading = read_only_blocks(target_of(args))
    pull = reading.pull
    if args.head is not None and not (len(args.head) >= 7 and pull.head.startswith(args.head.lower())):
        raise Problem(
            f"the PR's head is {pull.head[:12]}, not {args.head[:12]}; push, or start again from the new head"
        )
    if args.name and not re.fullmatch(r"[A-Za-z0-9_-]+", args.name):
        raise Problem("--name takes letters, digits, - and _")
    # Only changes-requested fits two phases. It is a check once there has been a fix.
    _, phase, verdict = steps[-1] if reading.round else steps[0]
    given |= {"tool": args.tool, "session": args.session, "worktree": args.worktree}
    try:
        block = block_for(pull, reading.round, args.kind, phase, verdict, pull.head, given, args.name)
    except NotCanonical as error:
        raise Problem(f"that block would not count ({error}); see pr-monitor block --help") from None
    if args.comment is not None:
        text = sys.stdin.read() if args.comment == "-" else args.comment
        # The text may quote a diff or an outsider. A block inside it must not go out under a trusted name.
        print(f"<!-- pm:{args.kind} -->", text.strip().replace("-pr-meta:", "-pr-meta\\:"), "", sep="\n")
    print(block)
    return 0


def _steps(args: Namespace) -> list[tuple[str, str, str]]:
    of_kind = [step for step in STEPS if step[0] == args.kind]
    steps = [step for step in of_kind if args.phase in (None, step[1]) and args.verdict in (None, step[2])]
    if len({verdict for _, _, verdict in steps}) != 1:
        choices = ", ".join(f"{verdict} ({phase})" for _, phase, verdict in of_kind)
        raise Problem(f"give {args.kind} a --verdict that fits its phase: {choices}")
    return steps


def _json(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Problem(f"--{name} is not JSON: {error}") from None
