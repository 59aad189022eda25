"""Getting a folder ready for an agent or a merge."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from redis import RedisError

from enqueue.records import Record, Target
from worker.agent.command import base_environment
from worker.agent.setup import run_setup
from worker.agent.transcript import transcripts
from worker.jobs.context import context
from worker.workspace.environment import for_workspace
from worker.workspace.errors import SetupFailed
from worker.workspace.guards import LocalWork
from worker.workspace.own_worktree import Unusable, usable_worktree
from worker.workspace.pool import lease
from worker.workspace.prepare import Progress, prepare
from worker.workspace.workspace import Workspace


@dataclass(frozen=True)
class Workplace:
    folder: Path
    environment: dict[str, str]
    remarks: list[str]  # For the timeline: why it is this folder.


@contextmanager
def workplace(
    target: Target, local: LocalWork, action: str, progress: Progress, called_off: Callable[[], object]
) -> Iterator[Workplace]:
    """A folder with the PR's branch at its head, which nothing else of ours uses meanwhile."""
    ctx, remarks = context(), []
    settings, inherited = ctx.settings(target.checkout), base_environment(target.checkout.repo)
    if not settings.isolate and action in ("fix", "review", "check"):
        try:
            worktree = usable_worktree(local)
        except Unusable as why:
            remarks.append(str(why))
        else:
            yield Workplace(worktree.path, inherited, [])
            return

    with lease(ctx.service.home, target.checkout.repo, target.key, [local.branch.head], is_reserved) as leased:
        workspace = leased.workspace
        remarks += [f"Earlier work is set aside in {each.path}." for each in leased.passed_over]
        prepare(workspace, target.checkout, local, progress)

        def environment() -> dict[str, str]:
            return for_workspace(inherited, local.checkout, workspace.path)

        workspace.run_post_checkout_hook(environment(), settings.agent_timeout)
        failure = None
        # A merge changes no file by itself, but the hooks that it runs may need the project's tools.
        if settings.setup_command and (
            workspace.has_hooks() if action == "merge" else action not in ("review", "check")
        ):
            progress("running setup_command")
            log = transcripts(ctx.service.home) / f"setup-{uuid.uuid4()}.jsonl"
            timeout = settings.agent_timeout
            failure = run_setup(settings.setup_command, workspace.path, environment(), log, timeout, called_off)
            workspace.absorb_setup()
        if failure or action != "merge":  # What a merge that is cut short leaves behind is nobody's work.
            workspace.hand_over()
        if failure:
            raise SetupFailed(f"In {workspace.path}, setup_command {failure}")
        yield Workplace(workspace.path, environment(), remarks)
        if action == "merge":
            workspace.hand_over()


def is_reserved(workspace: Workspace) -> bool:
    """While its PR is followed, a run that went wrong can be taken over where it was."""

    def needs_it(record: Record) -> bool:
        last_run = record.runs[-1] if record.runs else None
        is_there = last_run is not None and last_run.folder == str(workspace.path) and last_run.outcome != "done"
        return is_there and bool(record.pending)

    key = workspace.state.key
    try:
        return any(map(needs_it, context().ledger.records([key])))
    except RedisError:  # Only `doctor` gets this far without the store.
        return not key.endswith("#0")
