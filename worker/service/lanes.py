"""Sharing the tick workers, so that repositories which hang cannot keep one that answers waiting."""

from collections import Counter, defaultdict, deque
from typing import Generic, TypeVar

FOR_A_REPO = 3
SHARED = 12  # A repository's second and third jobs wait while so many are running. Its first never waits.
Item = TypeVar("Item")


class Lanes(Generic[Item]):
    """One lane for each repository. The caller holds a lock."""

    def __init__(self) -> None:
        self._running = Counter[str]()
        self._waiting = defaultdict[str, deque[Item]](deque)

    def enter(self, lane: str, item: Item, urgent: bool = False) -> bool:
        """Whether it may run now. If not, it is handed to the next worker that leaves this lane."""
        if not self._running[lane] or (self._running[lane] < FOR_A_REPO and self._running.total() < SHARED):
            self._running[lane] += 1
            return True
        self._waiting[lane].insert(0 if urgent else len(self._waiting[lane]), item)
        return False

    def leave(self, lane: str) -> Item | None:
        """The lane's next item, for which the worker keeps its place."""
        if self._waiting[lane]:
            return self._waiting[lane].popleft()
        self._running[lane] -= 1
        if not self._running[lane]:
            del self._running[lane], self._waiting[lane]
        return None
