"""A run: decide again, get a folder ready, take the claim, and then merge or start the agent."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from enqueue.ledger.events import (
    Decided,
    Decision,
    Event,
    MergeStarted,
    NeverStarted,
    Preparing,
    RunStarted,
)
from enqueue.ledger.records import Launch, Merging, Record, Run, Running
from enqueue.ledger.states import TaskKind
from enqueue.ledger.transitions import Superseded
from enqueue.targets import repo_of
from worker.assess import Assessment, assess, budget_for, ledger_obstacle, local_work
from worker.context import context
from worker.faults import FORESEEN, decision_for
from worker.jobs.agent_run import called_off, enter_ending, may_have_started, recover_agent, see_agent_through
from worker.jobs.job import Job, rq_job
from worker.policy.messages import merged
from worker.policy.reading import Reading
from worker.policy.summary import summary_of
from worker.policy.tasks import AGENTS, TASKS, baseline_of, claim_of
from worker.workplace import Request, Workplace, workplace
from worker.workspace.errors import HeadMoved, InUse
from worker.workspace.git import Git
from worker.workspace.guards import LocalWork
from worker.workspace.merge import merge_base, push_branch, start_merge
from worker.workspace.unfinished import discard_changes, fingerprint

STALE_AFTER = 2

# One process runs all of a box's agents, so its lock is enough for the box's budget and branches.
_lock = threading.Lock()
_busy_branches: set[str] = set()


class _Obstructed(Exception):
    def __init__(self, decision: Decision) -> None:
        self.decision = decision


@rq_job(Launch)
def run(job: Job[Launch]) -> str:
    phase = job.work.phase
    if isinstance(phase, Running):  # Its worker died.
        agent_run = job.record.runs[-1]
        if phase.surely_started or may_have_started(agent_run):
            return recover_agent(job, agent_run)
        job.apply(NeverStarted(job.id))
    reading = None
    try:
        reading = job.read_pull()
        if isinstance(phase, Merging):  # Its worker died, and only the remote can tell how far it got.
            checkout = local_work(job.target, reading.branch, job.record).checkout
            if checkout.remote_head(reading.pull.branch) == phase.commit:
                return _enter_merge(job, reading, phase.commit)
            job.apply(NeverStarted(job.id))
        if not job.record.launch:  # It was cancelled, and had not started.
            raise Superseded
        return _act(job, reading)
    except _Obstructed as obstructed:
        decision = obstructed.decision
    except FORESEEN as error:
        if context().stopping:  # The error may be that we ended git. The launch stays for the next start.
            raise Superseded from None
        decision = decision_for(error, job.record)
    job.apply(Decided(job.id, decision, summary_of(reading) if reading else None))
    return job.say(decision)


def _act(job: Job[Launch], reading: Reading) -> str:
    record = job.record.model_copy(update={"launch": None})
    seen = assess(job.target, job.work.role, reading, record, queued=job.work.task.kind)
    if not (seen.local and (kind := seen.final.task)):
        job.apply(seen.as_event(job.id, job.record))
        return job.say(seen.final)

    def show(activity: str) -> None:
        job.apply(Preparing(job.id, activity))

    request = Request(job.target, kind, seen.local, show, lambda: called_off(job))
    with _occupy(f"{repo_of(job.record.key)} {reading.pull.branch}"), workplace(request, seen.resumes) as place:
        if kind not in AGENTS:
            return _merge(job, seen, seen.local, place)
        with _conflict_laid_out(seen, seen.local, place):
            agent_run = _claim_run(job, seen, kind, place)
        job.say(f"{kind} {'resumed' if seen.resumes else 'started'} in {agent_run.folder}")
        ending = see_agent_through(job, agent_run, place)
        needs_fingerprint = not (place.is_a_workspace and ending[1].skill)
        left = fingerprint(place.folder) if needs_fingerprint else ""
    return enter_ending(job, agent_run, ending, left)


def _merge(job: Job[Launch], seen: Assessment, local: LocalWork, place: Workplace) -> str:
    job.apply(Preparing(job.id, TASKS[TaskKind.MERGE].doing))
    commit = merge_base(place.folder, local, place.environment, job.settings.agent_timeout)
    _claim(job, seen, lambda: MergeStarted(job.id, seen.decision, claim_of(seen.decision, seen.reading), commit))
    push_branch(place.folder, place.environment, job.settings.agent_timeout)
    return _enter_merge(job, seen.reading, commit)


def _enter_merge(job: Job[Launch], reading: Reading, commit: str) -> str:
    decision = merged(reading, commit, job.settings)
    job.apply(Decided(job.id, decision, summary_of(reading)))
    return job.say(decision)


def _claim_run(job: Job[Launch], seen: Assessment, kind: TaskKind, place: Workplace) -> Run:
    earlier, run_id = seen.resumes, str(uuid.uuid4())
    tree = fingerprint(place.folder) if AGENTS[kind].own_command(job.settings) else ""

    def started() -> RunStarted:
        new = Run(
            id=run_id,
            kind=kind,
            role=job.work.role,
            box=context().ledger.box,
            claim=earlier.claim if earlier else claim_of(seen.decision, seen.reading),
            folder=str(place.folder),
            started_at=time.time(),
            budget_usd=budget_for(job.target, kind, job.record, seen),
            attempt=earlier.attempt + 1 if earlier else 1,
            session=earlier.session if earlier and place.is_as_left else None,
            baseline=earlier.baseline if earlier else baseline_of(seen.decision, seen.reading, tree),
        )
        return RunStarted(job.id, seen.decision, new, place.remarks)

    return _claim(job, seen, started).runs[-1]


def _claim(job: Job[Launch], seen: Assessment, event: Callable[[], Event]) -> Record:
    """The last guards and the claim, in one durable step."""
    if time.monotonic() - seen.read_at > STALE_AFTER:  # A first clone or a set-up can take minutes.
        if job.read_pull().pull.digest != seen.reading.pull.digest:
            raise HeadMoved("It changed while its workspace was being prepared.")
        if seen.decision.task and TASKS[seen.decision.task].writes:
            local_work(job.target, seen.reading.branch, job.record).require_none()

    def check(record: Record) -> None:
        if context().stopping or not record.work(job.id):
            raise Superseded
        if obstacle := ledger_obstacle(job.target, record, seen):
            raise _Obstructed(obstacle)

    with _lock:
        return job.apply(event(), check)


@contextmanager
def _conflict_laid_out(seen: Assessment, local: LocalWork, place: Workplace) -> Iterator[None]:
    """A repair gets the merge under way. If it comes to no claim, that would pass for somebody's work."""
    if seen.decision.task != TaskKind.REPAIR or seen.reading.conflicts is None or place.is_as_left:
        yield
        return
    try:
        start_merge(place.folder, local)
        yield
    except BaseException:
        discard_changes(Git(place.folder))
        raise


@contextmanager
def _occupy(branch: str) -> Iterator[None]:
    """Two PRs can share a branch."""
    with _lock:
        if branch in _busy_branches:
            raise InUse("Another agent is working on its branch.")
        _busy_branches.add(branch)
    try:
        yield
    finally:
        _busy_branches.discard(branch)
