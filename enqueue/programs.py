"""Running git and other short-lived programs: never through a shell, never waiting for a person."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from enqueue.errors import Problem

# Set when the caller is a git hook. They would point every git command at the hook's repository.
GIT_LOCATORS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}


class ProgramFailed(Problem):
    def __init__(self, message: str, status: int | None = None, output: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.output = output


def output_of(
    *command: str,
    cwd: Path | None = None,
    timeout: float = 30,
    name: str = "",
    stdin: str = "",
    environment: Mapping[str, str] = os.environ,
    without: Iterable[str] = (),
) -> str:
    """`name` is what errors call the program; `without` are variables that it must not see."""
    name, hidden = name or command[0], GIT_LOCATORS.union(without)
    environment = {key: value for key, value in environment.items() if key not in hidden}
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=environment | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except (OSError, ValueError) as error:
        raise ProgramFailed(f"{name} could not start: {error}") from None
    with process:
        try:
            output, errors = map(os.fsdecode, process.communicate(os.fsencode(stdin), timeout))
        except subprocess.TimeoutExpired:
            _kill_with_children(process)
            raise ProgramFailed(f"{name} gave no answer in {timeout:.0f} s") from None
    if process.returncode:
        said = errors.strip() or f"exit status {process.returncode}"
        raise ProgramFailed(f"{name}: {said}", process.returncode, output)
    return output.removesuffix("\n")


def git(folder: Path | str, *arguments: str, timeout: float = 300) -> str:
    return output_of("git", "-C", str(folder), *arguments, timeout=timeout, name=f"git {arguments[0]}")


def ask_git(folder: Path | str, *arguments: str) -> str | None:
    """For the commands that answer "no" with exit status 1, which gives None."""
    try:
        return git(folder, *arguments)
    except ProgramFailed as failure:
        if failure.status == 1:
            return None
        raise


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    import psutil  # Only a time-out needs these, so they are off the path of `enqueue-monitor`.

    from enqueue.process_table import UNREADABLE

    with suppress(*UNREADABLE):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(*UNREADABLE):
                child.kill()
    process.kill()
