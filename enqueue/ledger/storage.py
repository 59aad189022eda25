"""How a record is kept in Redis, with all that is derived from it: RQ jobs, spend, notifications and indexes."""

import json
from collections.abc import Sequence
from datetime import date

from pydantic import ValidationError
from redis.client import Pipeline

from enqueue.errors import Problem
from enqueue.ledger.migration import from_format_1
from enqueue.ledger.queues import Queues
from enqueue.ledger.records import Launch, Record, Trigger
from enqueue.times import DAY

KEEP_IDLE_RECORDS = 90 * DAY
KEEP_SPEND = 90 * DAY
RECORD = "prm:pr:"  # Followed by its key.
ALL = "prm:prs"
ALIASES = "prm:aliases"  # For each name of a repository, the one that its records are kept under.
DUE = "prm:due:"  # Followed by a queue's name. Each member is a job's id and its record's key.
WATCHED = "prm:watched:"  # Followed by a box.
CHECKS_AWAITED = "prm:checks:"  # Followed by a box. Each key's score is when the watch stops asking.


class UnreadableRecord(Problem):
    def __init__(self, key: str) -> None:
        super().__init__(
            f"the record of {key} is damaged, or is from a later release; upgrade pr-monitor, "
            "or set the record aside with pr-monitor cancel"
        )
        self.key = key


def spend_key(box: str, day: date) -> str:
    return f"prm:spend:{box}:{day}"


def is_format_1(stored: bytes) -> bool:
    try:
        return bool(b'"situation_at"' in stored and json.loads(stored)["format"] == 1)
    except ValueError, LookupError, TypeError:
        return False


def parse(key: str, stored: bytes) -> Record:
    try:
        if is_format_1(stored):
            return Record.model_validate(from_format_1(json.loads(stored)))
        return Record.model_validate_json(stored)
    except ValidationError, LookupError, TypeError, AttributeError:
        raise UnreadableRecord(key) from None


def migrate(pipe: Pipeline, queues: Queues, stored: bytes | None, now: float) -> None:
    """If the record is of format 1, store it in format 2. Its jobs are made again, since their arguments differ."""
    if not stored or not is_format_1(stored):
        return
    record = parse("a pull request", stored)
    for work in record.pending:
        for queue in {queues.of(work), queues.named("runs", work.target.checkout.box)}:
            queues.remove(pipe, work.id, queue)
            pipe.zrem(DUE + queue.name, f"{work.id} {record.key}")
        queues.add(pipe, record.key, work, now)
    _write_indexes(pipe, queues, [], record)
    pipe.set(RECORD + record.key, record.model_dump_json(), keepttl=True)


def write(
    pipe: Pipeline, queues: Queues, before: Sequence[Record], after: Record, now: float, current_job: str | None
) -> None:
    """Replace the records in `before`, of which there are two when duplicates are united."""
    for old in before:
        if old.key != after.key:
            pipe.delete(RECORD + old.key)
            pipe.srem(ALL, old.key)
    pipe.set(RECORD + after.key, after.model_dump_json(), ex=None if after.pending else KEEP_IDLE_RECORDS)
    pipe.sadd(ALL, after.key)

    old_work = {work.id: work for old in before for work in old.pending}
    for work in old_work.values():
        if not after.work(work.id) and work.id != current_job:
            queues.remove(pipe, work.id, queues.of(work))
    for work in after.pending:
        if work.id not in old_work:
            queues.add(pipe, after.key, work, now)
    for entry in after.timeline:
        if entry.notify and not any(entry is seen for old in before for seen in old.timeline):
            queues.add_notice(pipe, after, entry)
    _write_indexes(pipe, queues, before, after)
    _write_spend(pipe, before, after)


def _write_indexes(pipe: Pipeline, queues: Queues, before: Sequence[Record], after: Record) -> None:
    def due(records: Sequence[Record]) -> set[tuple[str, str, float]]:
        return {(queues.of(work).name, f"{work.id} {each.key}", work.due) for each in records for work in each.pending}

    def watched(records: Sequence[Record]) -> set[tuple[str, str]]:
        return {
            (work.target.checkout.box, each.key)
            for each in records
            for work in each.pending
            if isinstance(work, Launch) or work.trigger == Trigger.ROUTINE
        }

    for queue, member, _ in due(before) - due([after]):
        pipe.zrem(DUE + queue, member)
    for queue, member, moment in due([after]) - due(before):
        pipe.zadd(DUE + queue, {member: moment})
    for box, key in watched(before) - watched([after]):
        pipe.srem(WATCHED + box, key)
    for box, key in watched([after]) - watched(before):
        pipe.sadd(WATCHED + box, key)
    for box, key in watched([old for old in before if old.watch_checks_until]):
        pipe.zrem(CHECKS_AWAITED + box, key)
    for box, key in watched([after]) if after.watch_checks_until else ():
        pipe.zadd(CHECKS_AWAITED + box, {key: after.watch_checks_until})


def _write_spend(pipe: Pipeline, before: Sequence[Record], after: Record) -> None:
    charged = {run.id: run.charge for old in before for run in old.runs}
    for run in after.runs:
        if charged.get(run.id) != run.charge:
            day = spend_key(run.box, date.fromtimestamp(run.started_at))
            pipe.hset(day, run.id, str(run.charge))
            pipe.expire(day, KEEP_SPEND)
    for run in filter(None, (old.running for old in before)):
        if all(run.id != kept.id for kept in after.runs):  # Its agent never started.
            pipe.hdel(spend_key(run.box, date.fromtimestamp(run.started_at)), run.id)
