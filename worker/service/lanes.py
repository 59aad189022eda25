"""Sharing the tick workers, so that repositories which hang cannot keep one that answers waiting."""

from collections import Counter, defaultdict, deque

FOR_A_REPO = 3  # The most jobs that one repository runs at once.
SHARED = 12  # A repository's second and third jobs wait while this many run in all. Its first never waits.


class Lanes[Item]:
    """One lane for each repository. The caller holds a lock."""

    def __init__(self) -> None:
        self._running = Counter[str]()
        self._waiting = defaultdict[str, deque[Item]](deque)

    def enter(self, lane: str, item: Item, urgent: bool = False) -> bool:
        """Returns whether the item may run now. If not, it goes to the next worker that leaves this lane."""
        if not self._running[lane] or (self._running[lane] < FOR_A_REPO and self._running.total() < SHARED):
            self._running[lane] += 1
            return True
        if urgent:
            self._waiting[lane].appendleft(item)
        else:
            self._waiting[lane].append(item)
        return False

    def leave(self, lane: str) -> Item | None:
        """Free the worker's place, unless an item is waiting in this lane. That is returned, for it to run next."""
        if self._waiting[lane]:
            return self._waiting[lane].popleft()
        self._running[lane] -= 1
        if not self._running[lane]:
            del self._running[lane], self._waiting[lane]
        return None
