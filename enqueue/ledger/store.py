"""The ledger: one record for each pull request.

The record is the truth. Each event changes it, and all that is derived from it, in one Redis transaction. So a crash
leaves all of a change or none.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from redis import Redis

from enqueue.ledger import pulses, storage
from enqueue.ledger.events import Duplicate, Event, JobEvent
from enqueue.ledger.on_orders import has_claimed_launch
from enqueue.ledger.orders import Order
from enqueue.ledger.queues import QueueName, Queues
from enqueue.ledger.records import Record
from enqueue.ledger.storage import ALIASES, ALL, CHECKS_AWAITED, DUE, RECORD, WATCHED, UnreadableRecord, parse
from enqueue.ledger.transitions import Superseded, apply
from enqueue.settings import Settings
from enqueue.targets import Target, number_of, repo_of

_BY_ID = "@"  # Starts the name of a repository whose forge has given its id.
# In one script, so that a record which is moved meanwhile is found in one place or the other.
_FIND = """local stored = redis.call('get', ARGV[1] .. ARGV[2] .. ARGV[3])
if stored then return {ARGV[2] .. ARGV[3], stored} end
local key = (redis.call('hget', KEYS[1], ARGV[2]) or ARGV[2]) .. ARGV[3]
return {key, redis.call('get', ARGV[1] .. key) or ''}"""


class Ledger:
    def __init__(self, redis: Redis, box: str) -> None:
        self.redis: Any = redis  # redis-py types every answer as "perhaps awaitable".
        self.box, self.queues = box, Queues(redis, box)

    def find(self, key: str) -> Record | None:
        """The key may have any name of the repository. Raises `UnreadableRecord`."""
        key, stored = self._locate(key)
        return parse(key, stored) if stored else None

    def record(self, target: Target) -> Record:
        """A blank one, if there is none yet."""
        key, stored = self._locate(target.key)
        return parse(key, stored) if stored else Record(key=key, target=target)

    def records(self, keys: Iterable[str], unreadable: list[str] | None = None) -> Iterator[Record]:
        """A few at a time, to save memory. Those that cannot be read are left out, and listed in `unreadable`."""
        keys = list(keys)
        for batch in (keys[start : start + 100] for start in range(0, len(keys), 100)):
            for key, stored in zip(batch, self.redis.mget([RECORD + key for key in batch]), strict=True):
                try:
                    yield from [parse(key, stored)] if stored else []
                except UnreadableRecord:
                    if unreadable is not None:
                        unreadable.append(key)

    def all_keys(self) -> list[str]:
        return self._members(ALL)

    def apply(
        self, key: str, event: Event, settings: Settings, check: Callable[[Record], None] | None = None
    ) -> Record:
        """Apply the event atomically. `check` sees the record first, and may raise to prevent it."""

        def attempt(pipe: Any) -> Record:
            found, stored = self._locate(key)
            if found != key:  # What was read before the watch began may be out of date.
                pipe.watch(RECORD + found)
                stored = pipe.get(RECORD + found)
            if stored:
                record = parse(found, stored)
            elif isinstance(event, Order):
                record = Record(key=found, target=event.target)
            else:
                raise Superseded
            now = time.time()
            if check:
                check(record)
            after = apply(record, event, settings, now)
            pipe.multi()
            storage.migrate(pipe, self.queues, stored, now)
            if after != record:
                current_job = event.job_id if isinstance(event, JobEvent) else None
                storage.write(pipe, self.queues, [record], after, now, current_job)
            return after

        after: Record = self.redis.transaction(attempt, RECORD + key, value_from_callable=True)
        return after

    def migrate(self) -> None:
        """Store each record of format 1 anew. Each is one transaction, so this can be cut short, and run again."""

        def attempt(pipe: Any, key: str) -> None:
            stored = pipe.get(RECORD + key)
            pipe.multi()
            storage.migrate(pipe, self.queues, stored, time.time())

        for key in self.all_keys():
            if storage.is_format_1(self.redis.get(RECORD + key) or b""):
                with suppress(UnreadableRecord):
                    self.redis.transaction(lambda pipe, key=key: attempt(pipe, key), RECORD + key)

    def set_aside(self, key: str) -> str:
        """Make way for a new record in place of one that cannot be read. Returns where that is kept."""
        kept_at = f"prm:unreadable:{key}:{time.time():.0f}"
        self.redis.pipeline().rename(RECORD + key, kept_at).srem(WATCHED + self.box, key).execute()
        return kept_at

    def names_of(self, key: str) -> set[str]:
        """Every name under which the PR's repository has been seen."""
        aliases = self._aliases()
        home = aliases.get(repo_of(key), repo_of(key))
        return {name for name, its_home in aliases.items() if its_home == home}

    def unite(self, key: str, names: set[str], repo_id: str, settings: Settings) -> bool:
        """Leave the PR one record, as all of `names` are its repository's. Returns whether a record was moved.

        A repository's home is the name that its records are kept under: its id, or else the first name seen.
        """
        aliases = self._aliases()
        homes = {repo_of(key), *(aliases.get(name, name) for name in names)}
        by_name = {each for each in homes if not each.startswith(_BY_ID)}
        home = _BY_ID + repo_id if repo_id else min(homes - by_name or by_name)
        names = names | by_name | {name for name, its_home in aliases.items() if its_home in {home, *by_name}}
        if new_aliases := {name: home for name in names if aliases.get(name) != home}:
            self.redis.hset(ALIASES, mapping=new_aliases)

        united = f"{home}#{number_of(key)}"
        others = sorted({key, *(f"{name}#{number_of(key)}" for name in names)} - {united})
        found = [other for other in others if self.redis.exists(RECORD + other)]
        for other in found:
            self._absorb(united, other, settings)
        return bool(found)

    def due(self, queue: QueueName, until: float) -> dict[str, str]:
        """This box's jobs that are due by `until`: each one's id, and the key of its record."""
        entries = self.redis.zrangebyscore(DUE + self.queues.named(queue).name, 0, until)
        return dict(entry.decode().split(" ", 1) for entry in entries)

    def forget_job(self, queue: QueueName, job_id: str, key: str) -> None:
        """For a job whose record has been deleted or set aside."""
        self.redis.zrem(DUE + self.queues.named(queue).name, f"{job_id} {key}")

    def watched(self) -> list[str]:
        """The keys of this box's PRs that have a routine tick or an agent."""
        return self._members(WATCHED + self.box)

    def awaiting_checks(self) -> list[str]:
        """Those of the watched PRs whose checks may finish at any moment."""
        return [key.decode() for key in self.redis.zrangebyscore(CHECKS_AWAITED + self.box, time.time(), "inf")]

    def forget_expired(self) -> None:
        # In one script, so that a PR which is enqueued again meanwhile stays listed.
        script = """for _, key in ipairs(redis.call('smembers', KEYS[1])) do
            if redis.call('exists', ARGV[1] .. key) == 0 then redis.call('srem', KEYS[1], key) end end"""
        self.redis.eval(script, 1, ALL, RECORD)

    def spent_today(self) -> float:
        return sum(map(float, self.redis.hvals(storage.spend_key(self.box, date.today()))))

    def set_usage_limit(self, until: float) -> None:
        self.redis.set(f"prm:pause:{self.box}", until, exat=int(until) + 1)

    def usage_limit_until(self) -> float:
        return float(self.redis.get(f"prm:pause:{self.box}") or 0)

    def beat(self, part: QueueName, who: str | None) -> None:
        """Say who works this queue of the box, or with None that nobody does."""
        pulses.beat(self.redis, f"{self.box}:{part}", who)

    def pulse(self, part: QueueName) -> str | None:
        return pulses.pulse(self.redis, f"{self.box}:{part}")

    def _locate(self, key: str) -> tuple[str, bytes]:
        """The key that the record is kept under, and its JSON, which is empty if there is no record."""
        found, stored = self.redis.eval(_FIND, 1, ALIASES, RECORD, repo_of(key), key.removeprefix(repo_of(key)))
        return found.decode(), stored

    def _absorb(self, key: str, other_key: str, settings: Settings) -> None:
        def attempt(pipe: Any) -> None:
            stored, other_stored = pipe.mget(RECORD + key, RECORD + other_key)
            if not other_stored:
                return
            other, now = parse(other_key, other_stored), time.time()
            record = parse(key, stored) if stored else Record(key=key, target=other.target)
            if has_claimed_launch(record) and has_claimed_launch(other):
                return  # Each must be seen to its end first.
            after = apply(record, Duplicate(other), settings, now)
            pipe.multi()
            storage.migrate(pipe, self.queues, other_stored, now)
            storage.write(pipe, self.queues, [record, other], after, now, current_job=None)

        self.redis.transaction(attempt, RECORD + key, RECORD + other_key)

    def _aliases(self) -> dict[str, str]:
        return {name.decode(): home.decode() for name, home in self.redis.hgetall(ALIASES).items()}

    def _members(self, index: str) -> list[str]:
        return [key.decode() for key in self.redis.smembers(index)]
