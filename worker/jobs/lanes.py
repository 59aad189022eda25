"""Keeps one slow repository, or one slow forge, from occupying every tick worker."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from enqueue.records import Repo

TICK_WORKERS, FOR_A_HOST, FOR_A_REPO = 12, 9, 3
PATIENCE = 0.25

_busy = Counter[str]()
_freed = threading.Condition()


@contextmanager
def lane(repo: Repo) -> Iterator[bool]:
    """Whether the job may go ahead now. If not, it must give its worker back."""
    names = Counter([repo.host, repo.name])
    with _freed:
        free = _freed.wait_for(lambda: _busy[repo.host] < FOR_A_HOST and _busy[repo.name] < FOR_A_REPO, PATIENCE)
        if free:
            _busy.update(names)
    try:
        yield free
    finally:
        if free:
            with _freed:
                _busy.subtract(names)
                _freed.notify_all()
