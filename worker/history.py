"""Choosing one of a PR's runs, by the number that `status` shows."""

from redis import RedisError

from enqueue.errors import Problem
from enqueue.ledger.records import Record, Run
from enqueue.targets import Target
from worker.agent.transcript import transcripts
from worker.context import context


def record_of(target: Target) -> Record:
    try:
        return context().ledger.record(target)
    except RedisError:
        folder = transcripts(context().service.home)
        raise Problem(f"the service is down; start it with pr-monitor up, or look in {folder}") from None


def numbered_run(record: Record, number: int | None) -> Run:
    """Without a number, the latest."""
    runs, target = {run.number: run for run in record.runs}, record.target
    if not runs:
        raise Problem(f"no agent has run on {target}; to see why: pr-monitor explain {target.quoted}")
    if number is not None and number not in runs:
        raise Problem(f"{target} has no run {number}; choose one from {min(runs)} to {max(runs)}")
    return runs[number or max(runs)]


def run_that_pushed(record: Record, number: int | None) -> Run:
    """Without a number, the latest that pushed."""
    if number is None:
        number = max((run.number for run in record.runs if run.pushes), default=None)
    run = numbered_run(record, number)
    if not run.pushes:
        why = "pushed nothing" if run.ended_at else "is still running"
        raise Problem(f"run {run.number} of {record.target}, a {run.kind}, {why}")
    return run
