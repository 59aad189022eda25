"""The part of a run that has an agent: from the claim until its ending is in the ledger."""

import time
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from redis import RedisError

from enqueue import RUN_VARIABLE
from enqueue.errors import Problem
from enqueue.ledger import reports
from enqueue.ledger.events import (
    AgentEnded,
    NeverStarted,
)
from enqueue.ledger.records import Commit, Launch, Push, Run, Running
from enqueue.ledger.states import Outcome
from enqueue.ledger.storage import UnreadableRecord
from enqueue.text import plain
from enqueue.times import DAY
from worker.agent.assignment import Assignment
from worker.agent.built_in import Harness, built_in_harness
from worker.agent.command import own_skill_harness
from worker.agent.sandbox import OTHERWISE, NoSandbox
from worker.agent.supervise import Ending, recover, run_agent
from worker.agent.transcript import KEEP_TRANSCRIPTS, patch_of, transcript_of
from worker.context import context, log
from worker.jobs.job import Job
from worker.policy.tasks import AGENTS, is_built_in, is_sandboxed
from worker.reader import checkout_of
from worker.workplace import Workplace
from worker.workspace.git import Git
from worker.workspace.git_config import switch
from worker.workspace.pool import workspace_at
from worker.workspace.pushes import commits_of, pushes_since, save_patch
from worker.workspace.workspace import Workspace

LONGEST_USAGE_LIMIT = 8 * DAY


def see_agent_through(job: Job[Launch], agent_run: Run, place: Workplace) -> Ending:
    """If it turns out that no agent was started, the claim is given back."""
    settings, transcript = job.settings, transcript_of(agent_run.id, context().service.home)
    first_attempt, head = job.record.runs[-agent_run.attempt], agent_run.baseline.head if agent_run.baseline else ""
    assignment = Assignment(first_attempt.id, job.target.key, AGENTS[agent_run.kind].posts, head)
    environment = place.environment | assignment.as_environment() | {RUN_VARIABLE: str(transcript)}
    harness: AbstractContextManager[Harness] = nullcontext(own_skill_harness(environment, settings))
    if is_built_in(agent_run.kind, settings):
        harness = built_in_harness(Workspace(place.folder), environment, settings, Path(job.target.checkout.git_dir))
    try:
        with harness as ready:
            outcome, report = run_agent(agent_run, job.target.pr, settings, ready, lambda: called_off(job))
    except Exception:
        if not may_have_started(agent_run):
            job.apply(NeverStarted(job.id))
        raise
    if report.no_sandbox:
        job.apply(NeverStarted(job.id))
        raise NoSandbox(f"{report.last_words} {OTHERWISE}")
    return outcome, report


def recover_agent(job: Job[Launch], agent_run: Run) -> str:
    """For a run whose worker died."""
    ending = recover(agent_run, job.settings)
    if (workspace := workspace_at(context().service.home, agent_run.folder)) and workspace.notes.exists():
        switch(workspace.notes, on=True)  # It may have been sealed for the sandbox.
    return enter_ending(job, agent_run, ending, left="")


def enter_ending(job: Job[Launch], agent_run: Run, ending: Ending, left: str) -> str:
    """Keep the agent's report, and its cost, before the forge is asked."""
    ctx, (outcome, report) = context(), ending
    is_claude, words = bool(report.skill), plain(report.last_words, 400)
    session = agent_run.session or (agent_run.id if is_claude and report.has_started else None)
    session = None if report.session_missing else session
    details = [f"Denied: {', '.join(report.denied)}"] if report.denied else []
    if report.lacked and is_sandboxed(agent_run.kind, job.settings):
        details.append(
            f"A command needed what the sandbox withholds ({report.lacked}). To allow it, set sandbox = false."
        )
    details += [f'Last words: "{words}"'] if words else []
    remedies = [reports.transcript(str(transcript_of(agent_run.id, ctx.service.home)))]
    remedies += [reports.take_over(agent_run.folder, session)] if session else []
    # Another agent has no session to go on with. It is launched again only if it was refused before it did anything.
    did_nothing = outcome == Outcome.DEFERRED and agent_run.baseline is not None and left == agent_run.baseline.tree
    is_from_format_1 = isinstance(job.work.phase, Running) and job.work.phase.surely_started
    resets_at = min(report.resets_at, time.time() + LONGEST_USAGE_LIMIT) if outcome == Outcome.DEFERRED else 0
    said = reports.report("", *remedies, details=details)
    can_resume = (is_claude or did_nothing) and not is_from_format_1
    ended = AgentEnded(job.id, outcome, said, report.usage, session, can_resume, resets_at, left)
    ended.said = plain(report.last_words, 1000)
    try:
        ended.pushes, ended.commits = _keep_changes(job, agent_run)
    except (Problem, OSError) as error:  # Its ending and its cost matter more.
        log.warning("%s: what run %d pushed could not be read: %s", job.target, agent_run.number, plain(str(error)))
    while True:  # Only we know how it ended, so wait for the store.
        try:
            if resets_at > time.time():
                ctx.ledger.set_usage_limit(resets_at)
            job.apply(ended)
            return job.say(f"{agent_run.kind} has ended")
        except RedisError:
            if ctx.stopping:
                raise
            time.sleep(0.5)


def _keep_changes(job: Job[Launch], agent_run: Run) -> tuple[list[Push], list[Commit]]:
    """Save the diff now, since the workspace will be reused, and the branch may be rewritten."""
    git, branch = Git(Path(agent_run.folder)), job.record.pull and job.record.pull.branch
    if not (branch and agent_run.baseline):
        return [], []
    checkout, known = checkout_of(job.target), [push for run in job.record.runs for push in run.pushes]
    if not (pushes := pushes_since(git, checkout.tracking_ref(branch.name), agent_run.baseline.head, known)):
        return [], []
    base_ref = checkout.tracking_ref(branch.base)
    save_patch(git, pushes, base_ref, patch_of(agent_run.id, context().service.home))
    return pushes, commits_of(git, pushes, base_ref)


def called_off(job: Job[Launch]) -> Outcome | None:
    if context().stopping:
        return Outcome.INTERRUPTED
    with suppress(RedisError, UnreadableRecord):  # The agent works on while its record is out of reach.
        record = context().ledger.find(job.record.key)
        if not record or not record.launch or record.launch.id != job.id or record.launch.cancelled:
            return Outcome.CANCELLED
    return None


def may_have_started(agent_run: Run) -> bool:
    """The transcript is made just before the agent starts, and is kept for a long time."""
    is_old = time.time() - agent_run.started_at > KEEP_TRANSCRIPTS
    return is_old or transcript_of(agent_run.id, context().service.home).exists()
