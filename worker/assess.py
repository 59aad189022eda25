"""Decide on a PR, and check every guard. A tick, a run and `explain` all see a PR through this."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from enqueue.ledger.events import Decided, Decision, busy, holds_during_a_launch
from enqueue.ledger.records import Record, Run
from enqueue.ledger.states import Role, TaskKind
from enqueue.programs import ProgramFailed
from enqueue.targets import Branch, Target
from worker.agent.sandbox import require_sandbox
from worker.context import context
from worker.faults import FORESEEN, decision_for
from worker.pauses import load_pauses
from worker.policy import obstacles
from worker.policy.decision import decide
from worker.policy.reading import Reading
from worker.policy.repairs import is_repairable
from worker.policy.resuming import decision_to_resume
from worker.policy.summary import summary_of
from worker.policy.tasks import AGENTS, TASKS, is_sandboxed, posted_by
from worker.reader import checkout_of, with_trial_merge
from worker.workspace.errors import NoCheckout
from worker.workspace.git import Git
from worker.workspace.guards import LocalWork
from worker.workspace.merge import require_no_conflict, require_worktree
from worker.workspace.unfinished import fingerprint


@dataclass
class Assessment:
    reading: Reading
    decision: Decision
    resumes: Run | None = None
    obstacle: Decision | None = None
    local: LocalWork | None = None  # Set where the decision is a task, and nothing stands in its way.
    read_at: float = field(default_factory=time.monotonic)

    @property
    def final(self) -> Decision:
        return self.obstacle or self.decision

    def as_event(self, job_id: str, record: Record) -> Decided:
        return Decided(job_id, self.final, summary_of(self.reading), posted_by(record.last_run, self.reading))


def require_checkout(target: Target) -> None:
    if not os.path.isdir(git_dir := target.checkout.git_dir):
        raise NoCheckout(f"{git_dir} is gone, or out of the service's sight. Enqueue it from a checkout.")


def assess(
    target: Target, role: Role, reading: Reading, record: Record | None, queued: TaskKind | None = None
) -> Assessment:
    """Without a record, no guard is checked. A run gives the task that it was `queued` for."""
    settings = context().settings(target.checkout)
    seen = Assessment(reading, *_decide(target, role, reading, record))
    if record and record.launch:
        seen.obstacle = None if holds_during_a_launch(seen.decision, record) else busy(record)
        return seen
    try:
        if "conflicts" in settings.repairs and reading.pull.mergeable == "conflicting" and is_repairable(reading):
            _ask_git_about_the_conflict(target, role, record, seen)
        if record and not holds_during_a_launch(seen.decision, record):
            seen.obstacle = _guard(target, role, record, seen)
        if record and seen.final.task == TaskKind.MERGE and queued != TaskKind.MERGE:
            seen.obstacle = obstacles.unconfirmed_conflict(record, seen.reading)
    except FORESEEN as error:
        seen.obstacle = decision_for(error, record)
    return seen


def local_work(target: Target, branch: Branch, record: Record) -> LocalWork:
    checkout, run = checkout_of(target), record.last_run
    # With `isolate` off, a worktree that is just as our agent left it has no work of the person's.
    is_as_left = run is not None and bool(run.left) and fingerprint(Path(run.folder)) == run.left
    return LocalWork(checkout, branch, agents_own=Path(run.folder) if run and is_as_left else None)


def ledger_obstacle(target: Target, record: Record, seen: Assessment) -> Decision | None:
    """The guards that are checked again as the claim is taken."""
    kind, reading = seen.decision.task, seen.reading
    if (obstacle := obstacles.takeover(record, reading)) or not kind:
        return obstacle
    if not seen.resumes and (obstacle := obstacles.already_tried(record, seen.decision, reading)):
        return obstacle
    if kind in AGENTS and not seen.resumes and (obstacle := obstacles.run_limit(record, kind, reading)):
        return obstacle
    if (obstacle := obstacles.paused(kind, _end_of_pause(target))) or kind not in AGENTS:
        return obstacle
    settings = context().settings(target.checkout)
    return obstacles.no_money(settings, _spend(), budget_for(target, kind, record, seen), time.time())


def budget_for(target: Target, kind: TaskKind, record: Record, seen: Assessment) -> float:
    earlier_attempts = record.runs[-seen.resumes.attempt :] if seen.resumes else []
    return obstacles.run_budget(context().settings(target.checkout), kind, _spend(), earlier_attempts)


def _end_of_pause(target: Target) -> float | None:
    names = {target.checkout.repo.name, *context().ledger.names_of(target.key)}
    return load_pauses(context().service.home).end_for(names, time.time())


def _spend() -> obstacles.Spend:
    return obstacles.Spend(context().ledger.spent_today(), context().ledger.usage_limit_until())


def _guard(target: Target, role: Role, record: Record, seen: Assessment) -> Decision | None:
    if (obstacle := obstacles.takeover(record, seen.reading)) or not (kind := seen.decision.task):
        return obstacle
    local = local_work(target, seen.reading.branch, record)
    local.checkout.require_head(local.branch)
    settings = context().settings(target.checkout)
    is_plain_merge = kind == TaskKind.MERGE and "conflicts" not in settings.repairs
    if is_plain_merge:
        require_worktree(local)
    if TASKS[kind].writes:
        local.require_none()
    if is_plain_merge:
        _ask_git_about_the_conflict(target, role, record, seen)
        if seen.decision.task != kind:
            return _guard(target, role, record, seen)
    if kind == TaskKind.MERGE:
        require_no_conflict(seen.reading.conflicts, local.branch.base)
    if is_sandboxed(kind, settings):
        require_sandbox()
    if not (obstacle := ledger_obstacle(target, record, seen)):
        seen.local = local
    return obstacle


def _decide(target: Target, role: Role, reading: Reading, record: Record | None) -> tuple[Decision, Run | None]:
    """The decision, and the run that it resumes."""
    settings, run = context().settings(target.checkout), record and record.last_run
    may_resume = run and run.to_resume and run.role == role and not _has_head_moved_by_another(run, reading)
    if run and may_resume and (resumed := decision_to_resume(run, reading, settings)):
        return resumed, run
    return decide(reading, role, settings), None


def _ask_git_about_the_conflict(target: Target, role: Role, record: Record | None, seen: Assessment) -> None:
    seen.reading = with_trial_merge(seen.reading, target)
    if not seen.resumes:
        seen.decision, seen.resumes = _decide(target, role, seen.reading, record)


def _has_head_moved_by_another(run: Run, reading: Reading) -> bool:
    """What the run pushed itself is in its folder, on top of the head that it started from."""
    head, git = reading.pull.head, Git(Path(run.folder))
    if not run.baseline or head == run.baseline.head:
        return False
    try:
        return not (git.contains("HEAD", head) and git.contains(head, run.baseline.head))
    except ProgramFailed:
        return True
