"""The checks of `doctor` that an agent can start: its program, login, sandbox, skills and permissions."""

import os
import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from enqueue.errors import Problem
from enqueue.programs import ProgramFailed, git, output_of
from enqueue.settings import Settings
from worker.agent.claude_settings import listed, read_settings
from worker.agent.command import search_path, skill_of
from worker.agent.sandbox import require_sandbox
from worker.agent.skills import find_skill
from worker.policy.tasks import AGENTS, agents_in_use, is_built_in, is_sandboxed


def agent_checks(settings: Settings, top: Path | None) -> dict[str, Callable[[], str]]:
    """The checks that these settings call for, by name. `top` is None outside a checkout."""
    kinds = agents_in_use(settings)
    checks: dict[str, Callable[[], str]] = {}
    for kind in kinds:
        program = (AGENTS[kind].own_command(settings) or ["claude"])[0]
        checks[os.path.basename(program)] = partial(_on_path, program)
    uses_claude_code = any(skill_of(kind, settings) for kind in kinds)
    if uses_claude_code and shutil.which("claude"):
        checks["login"] = _login
    if any(is_sandboxed(kind, settings) for kind in kinds):
        checks["sandbox"] = _sandbox
    if uses_claude_code and top:
        for kind in kinds:
            if (skill := skill_of(kind, settings)) and not is_built_in(kind, settings):
                checks[f"/{skill}"] = partial(_skill, skill, top)
        checks["permissions"] = partial(_permissions, top, settings)
    return checks


def _sandbox() -> str:
    require_sandbox()
    return "It can start."


def _permissions(top: Path, settings: Settings) -> str:
    """The rules in the person's Claude Code settings that change what a run may do."""
    effects = {"deny": "blocks"}
    if settings.skills == "own":
        effects |= {"ask": "blocks", "allow": "also allows"}
    found = [
        f"{path} {effect} {', '.join(map(str, rules))} ({name})."
        for path, claude_settings in read_settings(top).items()
        for name, effect in effects.items()
        if (rules := listed(claude_settings, "permissions", name))
    ]
    return " ".join(found) or "No rule in your Claude Code settings widens or blocks a run."


def _on_path(program: str) -> str:
    if not (found := shutil.which(program, path=search_path())):
        raise Problem(f"Install {program}, or add its folder to the service's PATH, which is {os.environ.get('PATH')}")
    return found


def _login() -> str:
    def logged_in(*without: str) -> bool:
        try:
            output_of("claude", "auth", "status", without=without)
        except ProgramFailed:
            return False
        return True

    if not logged_in():
        raise Problem(
            "Claude Code is not logged in. Run claude auth login, or give the service CLAUDE_CODE_OAUTH_TOKEN."
        )
    if not os.environ.get("ANTHROPIC_API_KEY"):
        return "Claude Code is logged in."
    if os.environ.get("CLAUDE_CODE_OAUTH_TOKEN") or logged_in("ANTHROPIC_API_KEY"):
        raise Problem("ANTHROPIC_API_KEY will be billed in place of your subscription. Unset it for the service.")
    return "Runs are billed to ANTHROPIC_API_KEY."


def _skill(name: str, top: Path) -> str:
    if not (path := find_skill(name, top)):
        raise Problem(f"There is no such skill in {top}/.claude or your own. For the built-in ones: pr-monitor init")
    front_matter = re.match(r"---\s*\n(.*?)\n---", path.read_text("utf-8-sig", errors="replace"), re.DOTALL)
    if not front_matter or not re.search(r"(?m)^allowed-tools:(?:[ \t]*[^\s]|\s*\n\s*-)", front_matter[1]):
        raise Problem(f"{path} has no allowed-tools, so an unattended agent would be denied them. Declare them.")
    if path.is_relative_to(top / ".claude") and not git(top, "ls-tree", "HEAD", "--", str(path.resolve())):
        raise Problem(f"A workspace would not have it. Commit and push {path.relative_to(top)}.")
    return str(path)
