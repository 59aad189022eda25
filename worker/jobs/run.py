"""A run: decide again, take the claim, start the agent, and let the forge judge what it did."""

import shlex
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from redis import RedisError

from enqueue.programs import ProgramFailed
from enqueue.records import HISTORY, Launch, Record, Role, Run, Target
from enqueue.text import plain
from enqueue.times import DAY
from worker.agent.account import Account
from worker.agent.supervise import recover, run_agent
from worker.agent.transcript import transcript_of
from worker.git.merge import Merge
from worker.git.workplace import fingerprint
from worker.jobs.assess import Assessment, assess, check_limits, read
from worker.jobs.context import context
from worker.jobs.report import SUPERSEDED, report
from worker.policy.decision import Decision
from worker.policy.following import backoff, settle, show
from worker.policy.obstacles import Obstacle, check_takeover, claim_of, run_budget
from worker.policy.outcome import APART, baseline_of, conclude
from worker.policy.reading import Reading

T = TypeVar("T")
MOST_CLAIMS = 200
MOST_JUDGING_TRIES = 6
_SLACK = 60  # What other machines allow, past the time-out, for ending the agent and judging the run.

# One process runs all of a box's agents, so its locks are enough for the box's budget and worktrees.
_lock = threading.Lock()
_occupied: set[str] = set()


class _Superseded(Exception):
    pass


def run(named: dict[str, Any], role: Role, job_id: str) -> str:
    ctx, target = context(), Target(**named)
    record, settings = ctx.ledger.record(target), ctx.settings(target.checkout)
    if not (launch := record.launch) or launch.id != job_id:
        return SUPERSEDED
    try:
        if record.running and not launch.ending:  # Its worker died. A claimed run is never started again.
            _ended(launch, *recover(record.running, settings))
        elif not record.running and (decision := _act(launch, record)):
            return report(target, decision)
        return report(target, _judge(launch))
    except _Superseded:
        return SUPERSEDED


def _act(launch: Launch, record: Record) -> Decision | None:
    """None once an agent has run. Otherwise what was decided in its place."""
    ctx, target, reading = context(), launch.target, None
    try:
        seen = assess(ctx, target, launch.role, record.model_copy(update={"launch": None}))
        reading = seen.reading
        if not seen.plan:
            return _settle(launch, seen.final, reading)
        with occupy(target.key), occupy(f"{target.checkout.repo.name} {reading.pull.branch}"):
            if isinstance(seen.plan, Merge):
                _claim(launch, seen, None)
                again = f"It needs a new review: enqueue-monitor {target.pr} --role review --delay 0"
                return _settle(launch, Decision("hold", "base-merged", f"{seen.plan.push()} {again}"), reading)
            started = _claim(launch, seen, seen.plan.prepare())
            report(target, f"{started.action} started in {started.folder}")
            _ended(launch, *run_agent(started, target.pr, ctx.settings(target.checkout), _calling_off(target)))
            return None
    except Obstacle as obstacle:
        return _settle(launch, obstacle.decision, reading)
    except ProgramFailed as failure:
        return _settle(launch, Obstacle("git-failed", str(failure)).decision, reading)


def _claim(launch: Launch, seen: Assessment, folder: Path | None) -> Run:
    """The last guards and the claim, in one durable step."""
    ctx, action, now = context(), seen.decision.action, time.time()
    settings, tree = ctx.settings(launch.target.checkout), fingerprint(folder) if folder else ""
    started = Run(
        id=str(uuid.uuid4()),
        action=action,
        role=launch.role,
        box=ctx.ledger.box,
        claim=claim_of(action, seen.reading),
        folder=str(folder),
        started_at=now,
        budget_usd=run_budget(settings),
    )

    def claim(record: Record, launch: Launch) -> None:
        if ctx.stopping:
            raise _Superseded  # The launch stays in the ledger for the next start.
        check_takeover(record, seen.reading)
        check_limits(ctx, launch.target, record, seen)
        record.claims = [*record.claims, started.claim][-MOST_CLAIMS:]
        show(record, seen.decision)
        if folder:
            launch.action, launch.reason = action, seen.decision.reason
            launch.baseline, launch.tries = baseline_of(seen.reading, tree), 0
            launch.expires = now + settings.agent_timeout + min(_SLACK, settings.agent_timeout)
            record.runs, record.active_at, record.told = [*record.runs, started][-HISTORY:], now, ""
            record.note(f"{action} started", f"In {folder}.")

    with _lock:
        _update(launch, claim)
    return started


def _calling_off(target: Target) -> Callable[[], str | None]:
    def called_off() -> str | None:
        ctx = context()
        if ctx.stopping:
            return "interrupted"
        with suppress(RedisError):  # The agent works on while the store is away.
            launch = ctx.ledger.record(target).launch
            return "cancelled" if not launch or launch.cancelled else None
        return None

    return called_off


def _ended(launch: Launch, ending: str, account: Account) -> None:
    ctx, now = context(), time.time()
    if ending == "deferred" and account.resets_at > now:
        ctx.ledger.pause(min(account.resets_at, now + 8 * DAY))

    def enter(record: Record, launch: Launch) -> None:
        run = record.runs[-1]
        launch.ending, run.ended_at, run.cost_usd = (
            "cancelled" if launch.cancelled else ending,
            now,
            account.cost,
        )
        details = [
            f"Denied: {', '.join(account.denied)}" if account.denied else "",
            f'Last words: "{plain(account.last_words, 400)}"' if account.last_words else "",
            f"Transcript: {transcript_of(run.id, ctx.service.home)}",
            f"To take it over: cd {shlex.quote(run.folder)} && claude --resume {run.id}" if account.skill else "",
        ]
        run.message = plain(APART.join(filter(None, details)))

    _update(launch, enter)


def _judge(launch: Launch) -> str:
    ctx, target = context(), launch.target
    settings, retry_at = ctx.settings(target.checkout), None
    try:
        reading = read(ctx, target)
    except Obstacle as obstacle:
        reading = None
        if obstacle.decision.action == "wait":
            retry_at = max(time.time() + backoff(launch.tries, settings), obstacle.decision.retry_at)
    tree, resume_at = fingerprint(Path(ctx.ledger.record(target).runs[-1].folder)), ctx.ledger.paused_until()

    def judge(record: Record, launch: Launch) -> str:
        if retry_at and launch.tries < MOST_JUDGING_TRIES:
            launch.tries += 1
            record.launch = launch.at(retry_at)
            return f"{launch.action} ended; its outcome waits for the forge to answer"
        run = conclude(record, launch, reading, tree, resume_at, settings, time.time())
        return f"{run.action} {run.outcome}: {run.message}"

    return _update(launch, judge)


def _settle(launch: Launch, decision: Decision, reading: Reading | None) -> Decision:
    ctx = context()

    def enter(record: Record, launch: Launch) -> Decision:
        if ctx.stopping and decision.reason == "git-failed":
            raise _Superseded  # Our own shutdown ended git.
        record.launch = None
        return settle(record, launch, decision, reading, ctx.settings(launch.target.checkout), time.time())

    return _update(launch, enter)


def _update(launch: Launch, change: Callable[[Record, Launch], T]) -> T:
    """Change the record, provided that this launch is still the PR's."""

    def guarded(record: Record) -> T:
        if not record.launch or record.launch.id != launch.id:
            raise _Superseded
        return change(record, record.launch)

    return context().ledger.update(launch.target, guarded)


@contextmanager
def occupy(place: str) -> Iterator[None]:
    """Two PRs can share a branch, and so a worktree."""
    with _lock:
        if place in _occupied:
            raise Obstacle("busy", "Another agent is working on its branch.")
        _occupied.add(place)
    try:
        yield
    finally:
        _occupied.discard(place)
