"""`pr-monitor findings`: lets a skill read what is open without reading what outsiders wrote."""

import os
from argparse import Namespace

from worker.agent import mailbox


def main(args: Namespace) -> int:
    if os.environ.get(mailbox.VARIABLE):
        return mailbox.ask_service(["findings", args.pr, *(["--json"] if args.json else [])])
    # Imported here, since inside the sandbox none of it is needed.
    from worker.cli.lookup import target_of
    from worker.skills.listing import as_json, as_lines

    target = target_of(args)
    print(as_json(target) if args.json else "\n".join(as_lines(target)))
    return 0
