"""The watch's and adoption's looks at repositories.

They are not RQ jobs: nearly all of them find nothing, and a job is several writes to disk.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from redis import RedisError

from worker.context import log

_MOST_AT_ONCE = 200  # A thread is added only when all are busy, so a forge that hangs delays no other.


class Looks:
    def __init__(self, name: str) -> None:
        self._name = name
        self._threads = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._latest: dict[str, Future[None]] = {}

    def is_under_way(self, repo: str) -> bool:
        return repo in self._latest and not self._latest[repo].done()

    def start(self, repo: str, look: Callable[[], None]) -> None:
        self._latest[repo] = self._threads.submit(self._run, repo, look)

    def _run(self, repo: str, look: Callable[[], None]) -> None:
        try:
            look()
        except RedisError:
            pass  # The main loop reports that the store is away.
        except Exception:
            log.exception("%s %s failed:", self._name, repo)
