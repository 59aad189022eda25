"""Finding the PR or the repository that a command is about."""

from argparse import Namespace

from enqueue.checkout import find_checkout
from enqueue.ledger.names import find_anywhere
from enqueue.targets import Repo, Target
from worker.context import context


def target_of(args: Namespace) -> Target:
    return find_anywhere(args.pr, args.folder, args.remote, context().config, context().ledger)


def repo_here(args: Namespace) -> Repo | None:
    """Naming a checkout says as much as `--here`."""
    is_meant = args.here or args.folder != "." or args.remote
    return find_checkout(args.folder, args.remote, context().config).repo if is_meant else None
