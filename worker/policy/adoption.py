"""Which of an account's own pull requests are followed without a hook."""

from collections.abc import Collection, Iterable

from worker.policy.pull import OwnPull


def adopting_since(is_on: bool, known: float | None, now: float) -> float | None:
    """Turning `adopt` off forgets the time, so that PRs which are opened meanwhile are never adopted."""
    return (known or now) if is_on else None


def is_new(pull: OwnPull, since: float) -> bool:
    """Where a forge keeps whole seconds, a PR that was opened just after `since` seems older than that."""
    return pull.created_at.timestamp() >= (since if pull.created_at.microsecond else int(since))


def to_adopt(
    pulls: Iterable[OwnPull], since: float, recorded: Collection[int], cancelled: Collection[int]
) -> list[int]:
    new = {pull.number for pull in pulls if is_new(pull, since)}
    return sorted(new.difference(recorded, cancelled))
