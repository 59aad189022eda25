"""The steps of a run that write to the ledger. Each takes effect only while the launch is still the PR's."""

import shlex
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from redis import RedisError

from enqueue.records import HISTORY, Launch, Record, Run
from enqueue.text import plain
from enqueue.times import DAY
from worker.agent.account import Account
from worker.agent.transcript import transcript_of
from worker.jobs.assess import Assessment, check_limits, local_work, read
from worker.jobs.context import context
from worker.jobs.report import Superseded
from worker.jobs.workplace import Workplace
from worker.policy.decision import Decision
from worker.policy.following import backoff, settle, show
from worker.policy.obstacles import Obstacle, check_takeover, claim_of, run_budget
from worker.policy.outcome import APART, PULL, baseline_of, conclude, is_done
from worker.policy.reading import Reading
from worker.workspace.pool import workspace_at
from worker.workspace.unfinished import fingerprint

T = TypeVar("T")
MOST_CLAIMS = 200
MOST_JUDGING_TRIES = 6
LONGEST_PAUSE = 8 * DAY
STALE_AFTER = 2
_SLACK = 60  # What other machines allow, past the time-out, for ending the agent and judging the run.

# One process runs all of a box's agents, so its locks are enough for the box's budget and worktrees.
_lock = threading.Lock()
_occupied: set[str] = set()


class Launching:
    def __init__(self, record: Record, job_id: str) -> None:
        if not record.launch or record.launch.id != job_id:
            raise Superseded
        self.ctx, self.launch, self.target = context(), record.launch, record.launch.target
        self.settings = self.ctx.settings(self.target.checkout)

    def claim(self, seen: Assessment, also: Callable[[Record, Launch], None] = lambda *_: None) -> None:
        """The last guards and the claim, in one durable step."""
        slow = time.time() - seen.read_at > STALE_AFTER  # A first clone or a large fetch can take minutes.
        if slow and read(self.ctx, self.target).pull.digest != seen.reading.pull.digest:
            raise Obstacle("head-moved", "It changed while its workspace was being prepared.")
        if slow and seen.plan and seen.decision.action in ("fix", "merge"):  # The person may have begun meanwhile.
            local_work(self.ctx, self.target, seen.plan.branch).require_none()

        def claim(record: Record, launch: Launch) -> None:
            if self.ctx.stopping:
                raise Superseded  # The launch stays in the ledger for the next start.
            check_takeover(record, seen.reading)
            check_limits(self.ctx, self.target, record, seen)
            record.claims = [*record.claims, claim_of(seen.decision.action, seen.reading)][-MOST_CLAIMS:]
            show(record, seen.decision)
            launch.activity = "merging" if seen.decision.action == "merge" else ""
            also(record, launch)

        with _lock:
            self._update(claim)

    def show_activity(self, activity: str) -> None:
        self._update(lambda _, launch: setattr(launch, "activity", activity))

    def claim_run(self, seen: Assessment, place: Workplace) -> Run:
        action, timeout, folder = seen.decision.action, self.settings.agent_timeout, place.folder
        baseline = baseline_of(seen.reading, fingerprint(folder))
        run = Run(
            id=str(uuid.uuid4()),
            action=action,
            role=self.launch.role,
            box=self.ctx.ledger.box,
            claim=claim_of(action, seen.reading),
            folder=str(folder),
            started_at=time.time(),
            budget_usd=run_budget(self.settings),
        )

        def start(record: Record, launch: Launch) -> None:
            launch.action, launch.reason, launch.baseline, launch.tries = action, seen.decision.reason, baseline, 0
            launch.expires = run.started_at + timeout + min(_SLACK, timeout)
            record.runs, record.active_at, record.told = [*record.runs, run][-HISTORY:], run.started_at, ""
            record.note(f"{action} started", " ".join([f"In {folder}.", *place.remarks]))

        self.claim(seen, start)
        return run

    def called_off(self) -> str | None:
        if self.ctx.stopping:
            return "interrupted"
        with suppress(RedisError):  # The agent works on while the store is away.
            launch = self.ctx.ledger.record(self.target).launch
            if not launch or launch.id != self.launch.id or launch.cancelled:
                return "cancelled"
        return None

    def ended(self, ending: str, account: Account) -> None:
        """Keep the agent's account, and its cost, before the forge is asked."""
        now = time.time()
        if ending == "deferred" and account.resets_at > now:
            self.ctx.ledger.pause(min(account.resets_at, now + LONGEST_PAUSE))

        def enter(record: Record, launch: Launch) -> None:
            run, words = record.runs[-1], plain(account.last_words, 400).replace(APART.strip(), "-")
            details = [
                f"Denied: {', '.join(account.denied)}" if account.denied else "",
                f'Last words: "{words}"' if words else "",
                f"Transcript: {transcript_of(run.id, self.settings.home)}",
                f"To take it over: cd {shlex.quote(run.folder)} && claude --resume {run.id}" if account.skill else "",
            ]
            run.ended_at, run.cost_usd, run.message = now, account.cost, plain(APART.join(filter(None, details)))
            launch.ending = "cancelled" if launch.cancelled else ending

        self._update(enter)

    def judge(self) -> str:
        """Ask the forge what the run did. If it does not answer, the job comes again."""
        ledger, reading, unanswered = self.ctx.ledger, None, None
        try:
            reading = read(self.ctx, self.target)
        except Obstacle as obstacle:
            unanswered = obstacle.decision if obstacle.decision.action == "wait" else None
        record = ledger.record(self.target)
        last, before = record.runs[-1], record.launch and record.launch.baseline
        remarks, workspace = [], workspace_at(self.settings.home, last.folder)
        if workspace and reading and before:
            leftovers = self.settings.home / "leftovers" / last.id
            if is_done(last, before, reading) and workspace.set_aside_leftovers(leftovers):
                remarks.append(f"What it left uncommitted is set aside in {leftovers}.")
            if reading.pull.head != before.head:
                remarks.append(PULL)
        tree, resume_at = fingerprint(Path(last.folder)), ledger.paused_until()

        def enter(record: Record, launch: Launch) -> str:
            if unanswered and launch.tries < MOST_JUDGING_TRIES:
                record.launch = launch.at(max(time.time() + backoff(launch.tries, self.settings), unanswered.retry_at))
                record.launch.tries += 1
                return f"{launch.action} ended; its outcome waits for the forge to answer"
            record.runs[-1].message = APART.join([*remarks, record.runs[-1].message])
            run = conclude(record, launch, reading, tree, resume_at, self.settings, time.time())
            return f"{run.action} {run.outcome}: {run.message}"

        return self._update(enter)

    def settle(self, decision: Decision, reading: Reading | None) -> Decision:
        """End the launch with a decision, in place of a run."""

        def enter(record: Record, launch: Launch) -> Decision:
            # After a claim only `judge` may end it. In a shutdown, the fault may be that we ended git.
            if record.running or (self.ctx.stopping and decision.reason in ("git-failed", "setup-failed")):
                raise Superseded
            record.launch = None
            return settle(record, launch, decision, reading, self.settings, time.time())

        return self._update(enter)

    def _update(self, change: Callable[[Record, Launch], T]) -> T:
        def guarded(record: Record) -> T:
            if not record.launch or record.launch.id != self.launch.id:
                raise Superseded
            return change(record, record.launch)

        return self.ctx.ledger.update(self.target, guarded)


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
