"""A repository's workspaces: which one a run gets, and which are deleted."""

import hashlib
import itertools
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from enqueue.targets import Repo
from enqueue.times import DAY
from worker.workspace.local_files import remove
from worker.workspace.state import State
from worker.workspace.workspace import Workspace

KEEP_IDLE = 14 * DAY
IsReserved = Callable[[Workspace], bool]  # Whether the PR that used it last may yet come back to it.
_tidied_at: dict[Path, float] = {}  # When `tidy` last inspected each workspace. Only a change is saved to disk.


@dataclass(frozen=True)
class Lease:
    workspace: Workspace
    passed_over: list[Workspace]  # The PR's earlier workspaces, which hold unfinished work.


def all_workspaces(home: Path) -> list[Workspace]:
    """The workspaces of every repository, the most recently used first."""
    found = [Workspace(path) for path in home.glob("workspaces/*") if re.fullmatch(r"[\w-]+-\d+", path.name)]
    return sorted(found, key=lambda workspace: -workspace.state.used_at)


def workspace_at(home: Path, folder: str) -> Workspace | None:
    """The workspace in which a run worked. None if `folder` is another kind, such as the person's worktree."""
    return Workspace(Path(folder)) if Path(folder).parent == home / "workspaces" else None


def cache_of(workspace: Workspace) -> Path:
    """Where package managers in the sandbox keep their downloads. A repository's workspaces share it."""
    cache = workspace.path.parent.with_name("caches") / _pool_of(workspace)
    cache.mkdir(parents=True, exist_ok=True)
    return cache


@contextmanager
def lease(home: Path, repo: Repo, key: str, pushed: Iterable[str], is_reserved: IsReserved) -> Iterator[Lease]:
    """Lock a workspace that holds no work, for the PR whose record has this `key`."""
    passed_over = []
    for workspace in _candidates(home, _pool_name(repo), key):
        with workspace.locked() as ours:
            state = workspace.state
            if not ours or (state.phase != "empty" and _is_taken(workspace, key, is_reserved)):
                continue
            if workspace.inspect(pushed):
                if state.key == key:
                    passed_over.append(workspace)
                continue
            workspace.update(key=key, used_at=time.time())
            workspace.path.mkdir(exist_ok=True)
            yield Lease(workspace, passed_over)
            return


def _candidates(home: Path, pool: str, key: str) -> Iterator[Workspace]:
    """The PR's own workspaces, then the pool's others by their last use, then new ones without end."""
    existing = [workspace for workspace in all_workspaces(home) if _pool_of(workspace) == pool]
    yield from sorted(existing, key=lambda workspace: workspace.state.key != key)
    for number in itertools.count(1):
        workspace = Workspace(home / "workspaces" / f"{pool}-{number}")
        if workspace not in existing:
            yield workspace


def tidy(home: Path, most_idle: int, is_reserved: IsReserved) -> None:
    """Note what each idle workspace holds, and delete the clean ones that are too old or too many."""
    idle = Counter[str]()
    for workspace in all_workspaces(home):
        state = workspace.state
        pool = _pool_of(workspace)
        unwanted = idle[pool] >= most_idle or time.time() - state.used_at > KEEP_IDLE
        if _is_due_for_inspection(workspace.path, state) or (unwanted and not state.holds):
            with workspace.locked(briefly=True) as ours:
                if not ours or workspace.state != state:  # A run has it, or has had it since we looked.
                    continue
                holds = workspace.inspect()
                _tidied_at[workspace.path] = time.time()
                if unwanted and not (holds or is_reserved(workspace) or workspace.has_visitor()):
                    workspace.empty()
        if workspace.path.exists() and not (workspace.state.holds or is_reserved(workspace)):
            idle[pool] += 1


def delete_unused_caches(home: Path) -> None:
    pools = set(map(_pool_of, all_workspaces(home)))
    for cache in home.glob("caches/*"):
        if cache.name not in pools:
            remove(cache)


def _is_due_for_inspection(path: Path, state: State) -> bool:
    """A workspace is inspected after each use, and then now and again, since a person may work in it."""
    if not state.inspected_at:
        return True
    last = max(state.inspected_at, _tidied_at.get(path, 0))
    interval = 60 if state.holds else 3600
    return abs(time.time() - last) > interval  # The clock may have been set back.


def _is_taken(workspace: Workspace, key: str, is_reserved: IsReserved) -> bool:
    state = workspace.state
    is_anothers = state.key != key and (bool(state.holds) or is_reserved(workspace))
    return is_anothers or workspace.has_visitor()


def _pool_name(repo: Repo) -> str:
    readable = re.sub(r"[^a-z0-9]+", "-", repo.slug.rpartition("/")[2].lower())[:40].strip("-") or "repository"
    return f"{readable}-{hashlib.sha256(repo.name.encode()).hexdigest()[:8]}"


def _pool_of(workspace: Workspace) -> str:
    return workspace.path.name.rpartition("-")[0]
