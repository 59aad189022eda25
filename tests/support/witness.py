"""Checks that the product leaves a person's folders alone. Every `World` has one, so every test is checked.

It compares all files but git's objects, which covers working files, indexes, refs, stashes and config.
It also reads git's own trace of what the product ran, for any hook or filter that was started there.
"""

import json
import os
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

HOOKS = ["reference-transaction", "post-index-change", "post-checkout", "post-merge", "pre-commit", "pre-push"]
_TRANSPORT = ("git", "ssh")  # What a fetch or `ls-remote` starts.


class Witness:
    def __init__(self, folder, trace):
        self.folder, self.trace, self.before, self.is_on = folder, trace, None, True

    @property
    def environment(self):
        """For the product's processes."""
        return {"GIT_TRACE2_EVENT": str(self.trace)} if self.is_on else {}

    @contextmanager
    def watching(self):
        """For the product's code that runs in the test's own process."""
        self.start()
        try:
            with mock.patch.dict(os.environ, self.environment):
                yield
        finally:
            self.stop()

    def start(self):
        """From here on, every change must be made inside `person_acts`."""
        if self.is_on and self.before is None:
            self.before = self._files()

    def stop(self):
        before, self.before = self.before, None
        if self.is_on and before is not None:
            after = self._files()
            changed = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
            assert not changed, f"the product changed the person's files: {changed}"

    @contextmanager
    def person_acts(self):
        watching = self.before is not None
        self.stop()
        yield
        if watching:
            self.start()

    def check(self):
        self.stop()
        assert not self.is_on or not (started := self.hooks_and_filters()), f"it ran in the person's folders: {started}"

    def hooks_and_filters(self):
        folders, started = {}, []
        for line in self.trace.read_text(errors="replace").splitlines() if self.trace.exists() else []:
            with suppress(ValueError):  # A git that was killed may leave half a line.
                event = json.loads(line)
                if event["event"] == "def_repo":
                    folders[event["sid"]] = Path(event["worktree"])
                elif event["event"] == "child_start" and folders.get(event["sid"], Path()).is_relative_to(self.folder):
                    program = event["argv"][0]
                    is_transport = program in _TRANSPORT or program.startswith(("git-upload-pack", "git-receive-pack"))
                    if not (is_transport or program.startswith("git credential")):
                        started.append(event["argv"])
        return started

    def _files(self):
        files = {}
        for parent, folders, names in os.walk(self.folder):
            if "objects" in folders and ("HEAD" in names or parent.endswith("/lfs")):
                folders.remove("objects")
            for path in (os.path.join(parent, name) for name in names):
                with suppress(FileNotFoundError):
                    status = os.lstat(path)
                    files[path] = status.st_ino, status.st_mtime_ns, status.st_size, status.st_mode
        return files


def set_tripwires(git_dir):
    """Hooks and a filter that do nothing, so that a git command which would run some has some to run."""
    (git_dir / "hooks").mkdir(exist_ok=True)
    for name in HOOKS:
        (git_dir / "hooks" / name).write_text("#!/bin/sh\n")
        (git_dir / "hooks" / name).chmod(0o755)
    (git_dir / "tripwire-attributes").write_text("README.md filter=tripwire\n")
    with (git_dir / "config").open("a") as config:
        config.write(f'[core]\nattributesFile = "{git_dir}/tripwire-attributes"\n')
        config.write('[filter "tripwire"]\nclean = cat\nsmudge = cat\n')
