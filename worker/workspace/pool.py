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
_tidied_at: dict[Path, float] = {}  # When `tidy` last inspected each. Its state notes only what is news.


@dataclass(frozen=True)
class Lease:
    workspace: Workspace
    passed_over: list[Workspace]  # The PR's earlier ones, which hold unfinished work.


def all_workspaces(home: Path) -> list[Workspace]:
    """The most recently used come first."""
    found = [Workspace(path) for path in home.glob("workspaces/*") if re.fullmatch(r"[\w-]+-\d+", path.name)]
    return sorted(found, key=lambda workspace: -workspace.state.used_at)


def workspace_at(home: Path, folder: str) -> Workspace | None:
    """None for any other folder that a run may have been in."""
    return Workspace(Path(folder)) if Path(folder).parent == home / "workspaces" else None


def cache_of(workspace: Workspace) -> Path:
    """Where package managers in the sandbox keep their downloads. A repository's workspaces share it."""
    cache = workspace.path.parent.with_name("caches") / _pool_of(workspace)
    cache.mkdir(parents=True, exist_ok=True)
    return cache


@contextmanager
def lease(home: Path, repo: Repo, key: str, pushed: Iterable[str], is_reserved: IsReserved) -> Iterator[Lease]:
    """A workspace that holds no work: the PR's own, else the warmest that is free, else a new one."""
    pool, passed_over = _pool_name(repo), []
    existing = [workspace for workspace in all_workspaces(home) if _pool_of(workspace) == pool]
    own_first = sorted(existing, key=lambda workspace: workspace.state.key != key)
    numbered = (Workspace(home / "workspaces" / f"{pool}-{number}") for number in itertools.count(1))
    for workspace in itertools.chain(own_first, (each for each in numbered if each not in existing)):
        with workspace.locked() as ours:
            state = workspace.state
            if not ours or (state.phase != "empty" and _is_taken(workspace, key, is_reserved)):
                continue
            if workspace.inspect(pushed):
                passed_over += [workspace] if state.key == key else []
                continue
            workspace.update(key=key, used_at=time.time())
            workspace.path.mkdir(exist_ok=True)
            yield Lease(workspace, passed_over)
            return


def tidy(home: Path, most_idle: int, is_reserved: IsReserved) -> None:
    """Note what each idle workspace holds, and delete the clean ones that are too old or too many."""
    idle = Counter[str]()
    for workspace in all_workspaces(home):
        state, pool = workspace.state, _pool_of(workspace)
        unwanted = idle[pool] >= most_idle or time.time() - state.used_at > KEEP_IDLE
        if _is_due_for_inspection(workspace.path, state) or (unwanted and not state.holds):
            with workspace.locked(briefly=True) as ours:
                if not ours or workspace.state != state:  # A run has it, or has had it since we looked.
                    continue
                holds = workspace.inspect()
                _tidied_at[workspace.path] = time.time()
                if unwanted and not (holds or is_reserved(workspace) or workspace.has_visitor()):
                    workspace.empty()
        idle[pool] += workspace.path.exists() and not (workspace.state.holds or is_reserved(workspace))


def delete_unused_caches(home: Path) -> None:
    pools = set(map(_pool_of, all_workspaces(home)))
    for cache in home.glob("caches/*"):
        if cache.name not in pools:
            remove(cache)


def _is_due_for_inspection(path: Path, state: State) -> bool:
    """After each use, and then now and again, since a person may work in it."""
    last = state.inspected_at and max(state.inspected_at, _tidied_at.get(path, 0))
    return abs(time.time() - last) > (60 if state.holds else 3600)


def _is_taken(workspace: Workspace, key: str, is_reserved: IsReserved) -> bool:
    state = workspace.state
    is_anothers = state.key != key and (bool(state.holds) or is_reserved(workspace))
    return is_anothers or workspace.has_visitor()


def _pool_name(repo: Repo) -> str:
    readable = re.sub(r"[^a-z0-9]+", "-", repo.slug.rpartition("/")[2].lower())[:40].strip("-") or "repository"
    return f"{readable}-{hashlib.sha256(repo.name.encode()).hexdigest()[:8]}"


def _pool_of(workspace: Workspace) -> str:
    return workspace.path.name.rpartition("-")[0]
