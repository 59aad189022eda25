"""Getting a folder ready for an agent or a merge."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from redis import RedisError

from enqueue.ledger.records import Run
from enqueue.ledger.states import Outcome, TaskKind
from enqueue.ledger.storage import UnreadableRecord
from enqueue.targets import Target
from worker.agent.command import base_environment
from worker.agent.setup import run_setup
from worker.agent.transcript import transcripts
from worker.context import context
from worker.policy.tasks import TASKS, is_built_in
from worker.workspace.environment import for_workspace
from worker.workspace.errors import InUse, SetupFailed
from worker.workspace.guards import LocalWork
from worker.workspace.own_worktree import Unusable, usable_worktree
from worker.workspace.pool import lease, workspace_at
from worker.workspace.prepare import Progress, prepare
from worker.workspace.workspace import Workspace


@dataclass(frozen=True)
class Workplace:
    folder: Path
    environment: dict[str, str]
    is_a_workspace: bool = True
    is_as_left: bool = False  # Whether it is as the run that is being resumed left it.
    remarks: list[str] = field(default_factory=list)  # For the timeline: why it is this folder.


@dataclass(frozen=True)
class Request:
    target: Target
    kind: TaskKind
    local: LocalWork
    progress: Progress  # Is told of each slow step.
    called_off: Callable[[], object]  # Returns something true once the work is to stop.


@contextmanager
def workplace(request: Request, resumes: Run | None) -> Iterator[Workplace]:
    """A folder with the PR's branch, which nothing else of ours uses meanwhile."""
    ctx = context()
    local = request.local
    inherited = base_environment(request.target.checkout.repo)
    earlier = workspace_at(ctx.service.home, resumes.folder) if resumes else None
    if resumes and earlier and _is_unused_since(earlier, resumes):
        with earlier.locked() as ours:
            if not ours or earlier.has_visitor():
                raise InUse(f"Someone is working in {earlier.path}, where the run is to be resumed.")
            earlier.remove_stale_locks()
            earlier.hand_over()
            yield Workplace(earlier.path, for_workspace(inherited, local.checkout, earlier.path), is_as_left=True)
        return

    settings = ctx.settings(request.target.checkout)
    remarks = []
    if not settings.isolate and is_built_in(request.kind, settings):
        remarks.append("Built-in skills always get a workspace.")
    elif not settings.isolate and TASKS[request.kind].agent:
        if resumes and local.agents_own and not earlier:
            yield Workplace(local.agents_own, inherited, is_a_workspace=False, is_as_left=True)
            return
        try:
            worktree = usable_worktree(local)
        except Unusable as why:
            remarks.append(str(why))
        else:
            yield Workplace(worktree.path, inherited, is_a_workspace=False)
            return
    with new_workspace(request, remarks) as place:
        yield place


@contextmanager
def new_workspace(request: Request, remarks: list[str]) -> Iterator[Workplace]:
    """A workspace that is at the PR's head, and holds nothing else."""
    home = context().service.home
    target = request.target
    local = request.local
    spec = TASKS[request.kind]
    settings = context().settings(target.checkout)
    inherited = base_environment(target.checkout.repo)
    with lease(home, target.checkout.repo, target.key, [local.branch.head], is_reserved) as leased:
        workspace = leased.workspace
        prepare(workspace, target.checkout, local, request.progress)

        def environment() -> dict[str, str]:
            """Computed at each step, since the one before may have made a `.venv`."""
            return for_workspace(inherited, local.checkout, workspace.path)

        workspace.run_post_checkout_hook(environment(), settings.agent_timeout)
        failure = None
        # A merge needs no tools itself, but the hooks that it runs may.
        if settings.setup_command and spec.writes and (spec.agent or workspace.has_hooks()):
            request.progress("running setup_command")
            log = transcripts(home) / f"setup-{uuid.uuid4()}.jsonl"
            timeout = settings.agent_timeout
            failure = run_setup(settings.setup_command, workspace.path, environment(), log, timeout, request.called_off)
            workspace.clean_up_after_setup()
        # A merge's workspace is handed over only at the end, so what a crash leaves in it can be thrown away.
        if failure or spec.agent:
            workspace.hand_over()
        if failure:
            raise SetupFailed(f"In {workspace.path}, setup_command {failure}")
        set_aside = [f"Earlier work is set aside in {each.path}." for each in leased.passed_over]
        yield Workplace(workspace.path, environment(), remarks=remarks + set_aside)
        workspace.hand_over()


def is_reserved(workspace: Workspace) -> bool:
    """Whether it is kept for a followed PR whose last run went wrong, and may be resumed or taken over there."""
    try:
        record = context().ledger.find(workspace.state.key)
    except RedisError, UnreadableRecord:
        return not workspace.state.key.endswith("#0")  # PR 0 is `doctor`'s trial, which works without the store.
    if not record or not (record.launch or record.acting_ticks):
        return False
    run = record.last_run
    return run is not None and run.folder == str(workspace.path) and run.outcome != Outcome.DONE


def _is_unused_since(workspace: Workspace, run: Run) -> bool:
    """Whether it is still whole, and has served nothing else since the run began."""
    state = workspace.state
    return state.phase == "ready" and state.used_at <= run.started_at
