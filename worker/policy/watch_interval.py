"""How often the watch lists a repository's PRs. It is quicker while an answer is likely, if looking is free."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from enqueue.settings import Settings

QUICK_INTERVAL = 2
# Claude Code's hosted review takes 20 minutes on average. People take hours, and then seconds do not matter.
QUICK_FOR = 30 * 60
# A list that has changed costs quota. This many are what the default interval can cost in the same time.
MOST_PAID_LOOKS, PAID_LOOKS_WINDOW = 90, 15 * 60
# GitHub's secondary limits count every request, and the time that it takes. These hold for all quick looks together.
_MOST_LOOKS_A_SECOND = 1
_MOST_TIME_SPENT_WAITING = 1 / 3
_DEFAULT_INTERVAL: float = Settings.model_fields["watch_every"].default


@dataclass(frozen=True)
class Activity:
    """What the watch has seen of one repository. Times are Unix seconds."""

    can_look_for_free: bool = False
    progressed_at: float = 0  # When a tick last found a followed PR with a new head, status label or block.
    rate_limited_at: float = 0
    paid_looks: tuple[float, ...] = ()  # The times of the latest looks that were not answered with "not modified".
    response_time: float = 0

    def after_a_paid_look(self, now: float) -> Activity:
        return replace(self, paid_looks=(*self.paid_looks, now)[-MOST_PAID_LOOKS:])


def intervals(repos: Mapping[str, tuple[float, Activity]], now: float) -> dict[str, float]:
    """The seconds between looks at each repository, given its `watch_every` and its activity. 0 means no looks."""
    quick = {repo for repo, (watch_every, activity) in repos.items() if _is_quick(watch_every, activity, now)}
    waiting = sum(repos[repo][1].response_time for repo in quick)
    shortest = max(QUICK_INTERVAL, len(quick) / _MOST_LOOKS_A_SECOND, waiting / _MOST_TIME_SPENT_WAITING)
    return {repo: min(every, shortest) if repo in quick else every for repo, (every, _) in repos.items()}


def _is_quick(watch_every: float, activity: Activity, now: float) -> bool:
    wants_fewer_looks = watch_every == 0 or watch_every > _DEFAULT_INTERVAL
    is_answer_likely = now - activity.progressed_at < QUICK_FOR
    was_rate_limited = now - activity.rate_limited_at < QUICK_FOR
    paid = activity.paid_looks
    is_costly = len(paid) == MOST_PAID_LOOKS and now - paid[0] < PAID_LOOKS_WINDOW
    return activity.can_look_for_free and is_answer_likely and not (wants_fewer_looks or was_rate_limited or is_costly)
