"""GitHub and Gitea run a workflow once for each event, so a commit may have the same check twice."""

from collections.abc import Iterable
from dataclasses import replace

from worker.policy.pull import CheckState, CiCheck

_WORST_FIRST: list[CheckState] = ["failed", "pending", "optional", "passed", "cancelled"]


def merge_twins(checks: Iterable[CiCheck]) -> list[CiCheck]:
    """One check for each name, in its worst state. Its `attempt` lists those in that state, with spaces between."""
    by_name: dict[str, list[CiCheck]] = {}
    for check in sorted(checks, key=lambda check: (check.name, check.attempt)):
        by_name.setdefault(check.name, []).append(check)
    return [_merged(twins) if len(twins) > 1 else twins[0] for twins in by_name.values()]


def _merged(twins: list[CiCheck]) -> CiCheck:
    worst = min(twins, key=lambda check: _WORST_FIRST.index(check.state))
    return replace(worst, attempt=" ".join(check.attempt for check in twins if check.state == worst.state))
