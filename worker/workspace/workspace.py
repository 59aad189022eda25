"""One workspace: a private clone under `home`, and the notes beside it."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from enqueue.process_table import all_processes, works_in
from enqueue.programs import ProgramFailed, output_of
from worker.workspace.git import SLOW, Git, split
from worker.workspace.local_files import DEFAULT_HOOKS, exclude, remove
from worker.workspace.state import State
from worker.workspace.unfinished import discard_changes, has_unpushed, set_aside, unfinished_files, unfinished_history


@dataclass(frozen=True)
class Workspace:
    path: Path

    @property
    def git(self) -> Git:
        return Git(self.path)

    @property
    def notes(self) -> Path:
        """The folder with its state, its lock and the git config that it borrows."""
        return self.path.with_name(f"{self.path.name}.notes")

    @property
    def state(self) -> State:
        return State.load(self.notes / "state.json") if self.path.exists() else State(phase="empty")

    def update(self, **changes: object) -> None:
        self.state.model_copy(update=changes).save(self.notes / "state.json")

    @contextmanager
    def locked(self, briefly: bool = False) -> Iterator[bool]:
        """Try to lock the workspace, and yield whether that worked.

        Every holder has `use.lock`. One that is here `briefly` also keeps `queue.lock`, for which others wait. So we
        wait for a brief holder, such as the tidier, but never for a run.
        """
        self.notes.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.notes / "queue.lock").open("a") as queue, (self.notes / "use.lock").open("a") as use:
            ours = _lock(queue, patience=10) and _lock(use, patience=0)
            if not briefly:
                fcntl.flock(queue, fcntl.LOCK_UN)
            yield ours

    def has_visitor(self) -> bool:
        """Whether a process is in it, like the shell of a person who has taken a run over."""
        return any(works_in(process, self.path) for process in all_processes())

    def inspect(self, pushed: Iterable[str] = ()) -> str | None:
        """Return, in words, the work that exists only here. A broken workspace that holds none is emptied."""
        state = self.state
        started = time.time()
        if state.phase == "empty":
            return None
        try:
            self._require_repository()
            if state.tracking_ref:
                pushed = [*pushed, *self.git.past_values(state.tracking_ref)]
            if state.phase == "ready":
                holds = unfinished_history(self.git, pushed) or unfinished_files(self.git)
            else:  # Its files, tags and submodules are ours, and may be half in place.
                holds = "unpushed commits" if has_unpushed(self.git, pushed, "--branches", "refs/stash") else None
        except ProgramFailed:
            was_clean = state.inspected_at and not state.holds
            if state.phase != "ready" or (was_clean and not self._edited_since(state.inspected_at)):
                self.empty()
                return None
            holds = "files that git cannot read"
        if holds != state.holds or not state.inspected_at:  # Finding the same again is not worth a write.
            self.update(holds=holds, inspected_at=started)
        return holds

    def is_intact(self) -> bool:
        try:
            self.git("fsck", "--connectivity-only", "--no-dangling", timeout=SLOW)
        except ProgramFailed:
            return False
        return True

    def remove_stale_locks(self) -> None:
        """Delete what a killed git left behind. No other git runs here while we hold the workspace."""
        for lock in (*self.path.glob(".git/*.lock"), *self.path.glob(".git/refs/**/*.lock")):
            lock.unlink()

    def has_hooks(self) -> bool:
        """Whether a merge and its push would run any hook."""
        hooks = self.path / dict(self.git.config()).get("core.hookspath", DEFAULT_HOOKS)
        return any(os.access(hooks / name, os.X_OK) for name in ("pre-merge-commit", "commit-msg", "pre-push"))

    def run_post_checkout_hook(self, environment: Mapping[str, str], timeout: float) -> None:
        """Call this once the whole workspace is in place. As in git itself, the hook's failure undoes nothing."""
        command = ("git", "hook", "run", "--ignore-missing", "post-checkout")
        as_after_a_clone = ("0" * 40, self.git("rev-parse", "HEAD"), "1")
        with suppress(ProgramFailed):
            output_of(*command, "--", *as_after_a_clone, cwd=self.path, environment=environment, timeout=timeout)

    def clean_up_after_setup(self) -> None:
        """Have git ignore the files that `setup_command` made, and undo its changes to tracked files."""
        made = split(self.git("ls-files", "-z", "--others", "--directory", "--exclude-standard"))
        exclude(self.git, made)
        kept = [name for name in self.state.generated if (self.path / name).exists()]
        self.update(generated=sorted({*kept, *made}))
        discard_changes(self.git)

    def hand_over(self) -> None:
        """Mark the workspace as ready. From here on, any change in it is somebody's work."""
        self.update(phase="ready", inspected_at=0)

    def set_aside_leftovers(self, destination: Path) -> bool:
        """After a run that did its job, move away what it left uncommitted. Returns whether anything was moved."""
        with self.locked(briefly=True) as ours, suppress(ProgramFailed):
            if ours and self.state.phase == "ready":
                self.update(inspected_at=0, holds=None)
                return set_aside(self.git, destination)
        return False

    def empty(self) -> None:
        """Delete the clone. The state is saved first, so that half a workspace is never taken for a whole one."""
        State(phase="empty", key=self.state.key, used_at=time.time()).save(self.notes / "state.json")
        for config in self.notes.glob("*.config"):
            config.unlink()
        remove(self.path)

    def _require_repository(self) -> None:
        """With its own .git damaged, git would turn to any repository that `home` is inside."""
        if self.git.own_git_dir() != (self.path / ".git").resolve():
            raise ProgramFailed(f"{self.path} is no repository")

    def _edited_since(self, moment: float) -> bool:
        """Whether it has a newer working file, or a newer commit."""
        for parent, folders, files in os.walk(self.path):
            if parent == str(self.path / ".git"):
                folders[:] = {"logs", "modules", "worktrees"}.intersection(folders)  # A commit shows in these.
            elif any(os.lstat(os.path.join(parent, name)).st_ctime > moment for name in files):
                return True
        return False


def _lock(file: IO[str], patience: float) -> bool:
    deadline = time.monotonic() + patience
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
