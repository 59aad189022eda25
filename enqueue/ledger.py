"""The ledger: one record for each pull request, and the only code that knows our keys in Redis.

The record is the truth. RQ jobs, spend, notifications and indexes are derived from each change to it, in
the same transaction, so a crash leaves all of a change or none.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime
from typing import Any, Literal, TypeVar

from pydantic import ValidationError
from redis import Redis
from redis.client import Pipeline
from rq import Queue, get_current_job
from rq.job import Job
from rq.serializers import JSONSerializer

from enqueue.errors import Problem
from enqueue.records import Launch, Record, Target, Tick
from enqueue.text import plain
from enqueue.times import DAY, local

QueueName = Literal["ticks", "runs", "notices"]
T = TypeVar("T")

KEEP_IDLE_RECORDS = 90 * DAY
PULSE_LASTS = 6
_ALL = "prm:prs"


class Ledger:
    def __init__(self, redis: Redis, box: str) -> None:
        self.redis: Any = redis  # redis-py types every answer as "perhaps awaitable".
        self.box = box
        self._queues: dict[str, Queue] = {}

    def queue(self, name: QueueName, box: str | None = None) -> Queue:
        full = f"{name}-{box or self.box}"
        if full not in self._queues:
            self._queues[full] = Queue(full, connection=self.redis, serializer=JSONSerializer)
        return self._queues[full]

    def record(self, target: Target) -> Record:
        return _parse(self.redis.get(f"prm:pr:{target.key}")) or Record(target=target)

    def all_records(self) -> Iterator[Record]:
        """A few at a time, so that a reader who keeps few needs little memory."""
        keys = self._members(_ALL)
        for start in range(0, len(keys), 100):
            yield from self.records(keys[start : start + 100])

    def records(self, keys: Iterable[str]) -> list[Record]:
        names = [f"prm:pr:{key}" for key in keys]
        return list(filter(None, map(_parse, self.redis.mget(names)))) if names else []

    def update(self, target: Target, change: Callable[[Record], T]) -> T:
        """Apply `change` to the PR's record atomically. It is called again if another writer got in."""
        name = f"prm:pr:{target.key}"

        def attempt(pipe: Any) -> T:
            stored = pipe.get(name)
            before, after = (_parse(stored) or Record(target=target) for _ in range(2))
            result = change(after)
            pipe.multi()
            if after != before:
                pipe.set(name, after.model_dump_json(), ex=None if after.pending else KEEP_IDLE_RECORDS)
                self._derive_jobs(pipe, before, after)
                self._derive_indexes(pipe, before, after)
            return result

        result: T = self.redis.transaction(attempt, name, value_from_callable=True)
        return result

    def owed(self, queue: QueueName, until: float) -> dict[str, str]:
        """This box's jobs that are due by `until`: each one's id, and the key of its record."""
        entries = self.redis.zrangebyscore(f"prm:due:{self.queue(queue).name}", 0, until)
        return dict(entry.decode().split(" ", 1) for entry in entries)

    def watched(self) -> list[str]:
        """The keys of this box's PRs that have a routine tick or an agent."""
        return self._members(f"prm:watched:{self.box}")

    def forget_expired(self) -> None:
        # In one script, so that a PR which is enqueued again meanwhile stays listed.
        script = """for _, key in ipairs(redis.call('smembers', KEYS[1])) do
            if redis.call('exists', 'prm:pr:' .. key) == 0 then redis.call('srem', KEYS[1], key) end end"""
        self.redis.eval(script, 1, _ALL)

    def spent_today(self) -> float:
        return sum(map(float, self.redis.hvals(f"prm:spend:{self.box}:{date.today()}")))

    def pause(self, until: float) -> None:
        self.redis.set(f"prm:pause:{self.box}", until, exat=int(until) + 1)

    def paused_until(self) -> float:
        return float(self.redis.get(f"prm:pause:{self.box}") or 0)

    def beat(self, part: QueueName, who: str | None) -> None:
        """Say who works this queue of the box, or with None that nobody does."""
        if who:
            self.redis.set(f"prm:pulse:{self.box}:{part}", who, ex=PULSE_LASTS)
        else:
            self.redis.delete(f"prm:pulse:{self.box}:{part}")

    def pulse(self, part: QueueName) -> str | None:
        who = self.redis.get(f"prm:pulse:{self.box}:{part}")
        return who.decode() if who else None

    def _members(self, index: str) -> list[str]:
        return [key.decode() for key in self.redis.smembers(index)]

    def _derive_jobs(self, pipe: Pipeline, before: Record, after: Record) -> None:
        old, new = ({work.id: work for work in record.pending} for record in (before, after))
        for job_id in old.keys() - new.keys():
            self._withdraw(pipe, old[job_id])
        for job_id in new.keys() - old.keys():
            self._schedule(pipe, new[job_id])
        for event in after.events:
            if event.notify and event not in before.events:
                heading = f"{after.target} {event.what}"
                body = "\n".join(filter(None, [after.title, event.message, after.url]))
                self.queue("notices").enqueue_call(
                    "worker.jobs.notify.notify",
                    args=(after.target.checkout.repo.address, heading, body),
                    description=plain(f"notify: {heading}"),
                    result_ttl=0,
                    failure_ttl=DAY,
                    pipeline=pipe,
                )

    def _queue_of(self, work: Tick | Launch) -> Queue:
        return self.queue("ticks" if isinstance(work, Tick) else "runs", work.target.checkout.box)

    def _schedule(self, pipe: Pipeline, work: Tick | Launch) -> None:
        queue = self._queue_of(work)
        kind, what = ("tick", f"role {work.role}") if isinstance(work, Tick) else ("run", work.action)
        job = queue.create_job(
            f"worker.jobs.{kind}.{kind}",
            args=(work.target.model_dump(), work.role, work.id),
            job_id=work.id,
            description=plain(f"{work.target} {what}, due {local(work.due)}"),
            timeout=DAY,  # Only RQ's lease. The work has its own time-outs.
            result_ttl=DAY,
            failure_ttl=DAY,
        )
        pipe.zadd(f"prm:due:{queue.name}", {f"{work.id} {work.target.key}": work.due})
        if work.due > time.time():
            queue.schedule_job(job, datetime.fromtimestamp(work.due, UTC), pipeline=pipe)
        else:
            queue.enqueue_job(job, pipeline=pipe, at_front=isinstance(work, Launch) and bool(work.baseline))

    def _withdraw(self, pipe: Pipeline, work: Tick | Launch) -> None:
        queue, current = self._queue_of(work), get_current_job()
        pipe.zrem(f"prm:due:{queue.name}", f"{work.id} {work.target.key}")
        if not current or current.id != work.id:
            pipe.zrem(queue.scheduled_job_registry.key, work.id)
            pipe.lrem(queue.key, 0, work.id)
            pipe.delete(Job.key_for(work.id))

    def _derive_indexes(self, pipe: Pipeline, before: Record, after: Record) -> None:
        key = after.target.key
        pipe.sadd(_ALL, key)
        for box in _watchers(before) - _watchers(after):
            pipe.srem(f"prm:watched:{box}", key)
        for box in _watchers(after) - _watchers(before):
            pipe.sadd(f"prm:watched:{box}", key)
        for run in after.runs[-1:]:
            if run not in before.runs[-1:]:
                spend = f"prm:spend:{run.box}:{date.fromtimestamp(run.started_at)}"
                pipe.hset(spend, run.id, str(run.budget_usd if run.cost_usd is None else run.cost_usd))
                pipe.expire(spend, 3 * DAY)


def _watchers(record: Record) -> set[str]:
    return {work.target.checkout.box for work in record.pending if isinstance(work, Launch) or work.routine}


def _parse(stored: bytes | None) -> Record | None:
    try:
        return Record.model_validate_json(stored) if stored else None
    except ValidationError:
        raise Problem("the store holds a record in a format unknown to this release; upgrade pr-monitor") from None
