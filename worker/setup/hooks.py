"""Our hooks in Claude Code's settings: adding them, and finding those whose program is gone."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from enqueue.errors import Problem
from enqueue.targets import Checkout
from worker.agent.claude_settings import Json, listed, read_settings, table
from worker.workspace.local_files import CLAUDE_SETTINGS

_PROGRAM = "enqueue-monitor"
_MATCHERS = {"UserPromptExpansion": None, "PostToolUse": "Bash|Skill", "Stop": None, "SessionEnd": None}


def shared_top(top: Path, checkout: Checkout) -> Path:
    """The folder whose .claude serves every worktree: the one that holds .git. With no such folder, `top`."""
    return Path(checkout.git_dir).parent if Path(checkout.git_dir).name == ".git" else top


def replace_broken_hooks(settings: Json) -> list[str]:
    """Point each hook whose program is gone at this installation. Returns the events that were changed."""
    broken = [(event, hook) for event, hook in _our_hooks(settings) if _missing_program(hook)]
    for _, hook in broken:
        hook["command"] = _command()
    for event, hook in broken:  # One hook of ours is enough for an event.
        if sum(other == event for other, _ in _our_hooks(settings)) > 1:
            _remove(settings["hooks"][event], hook)
    return list(dict.fromkeys(event for event, _ in broken))


def add_missing_hooks(settings: Json) -> list[str]:
    """Add our hook to each event that lacks it. Returns those events."""
    served = {event for event, _ in _our_hooks(settings)}
    missing = [event for event in _MATCHERS if event not in served]
    for event in missing:
        matcher = {"matcher": _MATCHERS[event]} if _MATCHERS[event] else {}
        group = matcher | {"hooks": [{"type": "command", "command": _command()}]}
        settings.setdefault("hooks", {}).setdefault(event, []).append(group)
    return missing


def check_hooks(top: Path, checkout: Checkout) -> str:
    """For `doctor`. Call it where the person works: a service in a container cannot see their programs."""
    written_by_init = shared_top(top, checkout) / CLAUDE_SETTINGS
    files = read_settings(top) | read_settings(shared_top(top, checkout))
    hooks = [(path, hook) for path, settings in files.items() for _, hook in _our_hooks(settings)]
    for path, hook in hooks:
        if missing := _missing_program(hook):
            remedy = "Run pr-monitor init here." if path == written_by_init else f"Change it to: {_command()}"
            raise Problem(f"A hook in {path} needs {missing}, which is gone. {remedy}")
    return "Their program is there." if hooks else "There are none. To follow each PR that you /ship: pr-monitor init"


def _command() -> str:
    beside_us = Path(sys.argv[0]).resolve().with_name(_PROGRAM)
    return f"{shlex.quote(str(beside_us))} --hook"


def _our_hooks(settings: Json) -> Iterator[tuple[str, Json]]:
    for event in table(settings, "hooks"):
        for group in listed(settings, "hooks", event):
            yield from ((event, hook) for hook in listed(group, "hooks") if _is_ours(hook))


def _is_ours(hook: Any) -> bool:
    command = hook.get("command") if isinstance(hook, dict) else None
    return isinstance(command, str) and _PROGRAM in command and command.endswith("--hook")


def _missing_program(hook: Json) -> str | None:
    """The program or interpreter that the hook needs and cannot find.

    A command that is more than our program's path, or that needs a variable, is the person's to judge.
    """
    try:
        program, _ = shlex.split(hook["command"])
    except ValueError:
        return None
    if "$" in program or not (program.startswith(("/", "~")) or program == _PROGRAM):
        return None
    found = shutil.which(os.path.expanduser(program))
    return _missing_interpreter(found) if found else program


def _missing_interpreter(script: str) -> str | None:
    """Removing a Python leaves the scripts of its virtual environments behind."""
    with open(script, "rb") as file:
        first_line = os.fsdecode(file.readline(4096)).strip()
    if not first_line.startswith("#!/"):
        return None
    interpreter = first_line.removeprefix("#!").split()[0]
    return None if os.path.exists(interpreter) else interpreter


def _remove(groups: list[Any], hook: Json) -> None:
    """Remove the hook, and its group too if that has no other."""
    for place, group in enumerate(groups):
        hooks = listed(group, "hooks")
        if any(each is hook for each in hooks):
            hooks.remove(hook)
            if not hooks:
                del groups[place]
            return
