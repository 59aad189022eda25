"""Finding a PR by what a person types: in the checkout at hand, or else among those that the ledger knows."""

from redis import RedisError

from enqueue.checkout import NoCheckout, find_target, parse_pr
from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.ledger.store import Ledger
from enqueue.targets import Target, number_of


def find_anywhere(pr: str, folder: str, remote: str | None, config: Config, ledger: Ledger) -> Target:
    """Outside a checkout, a bare number will do if only one repository has such a PR."""
    number, repo = parse_pr(pr)
    try:
        return find_target(pr, folder, remote, config)
    except Problem as not_here:
        has_said_where = folder != "." or remote
        if has_said_where or not (repo or isinstance(not_here, NoCheckout)):
            raise
        try:
            known = _known_targets(number, repo, ledger)
        except RedisError:
            raise Problem(f"{not_here}, or start the service, which knows the PRs that it follows") from None
        if len(known) > 1:
            raise Problem(f"{pr} may be {' or '.join(sorted(each.key for each in known))}; name one of those") from None
        if not known:
            raise
        return known[0]


def _known_targets(number: int, repo: str | None, ledger: Ledger) -> list[Target]:
    if repo and (record := ledger.find(f"{repo.lower()}#{number}")):
        return [record.target]
    keys = [key for key in ledger.all_keys() if number_of(key) == number]
    targets = (record.target for record in ledger.records(keys))
    return [target for target in targets if not repo or target.checkout.repo.is_called(repo)]
