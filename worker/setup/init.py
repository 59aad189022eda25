"""`pr-monitor init`: hooks, skills and dependencies for a checkout. It overwrites only what a flag names."""

import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from enqueue.checkout import find_checkout
from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.programs import ask_git, git
from enqueue.targets import Checkout
from worker.agent.skills import PLUGIN, REPORT_FILE, find_skill, is_link_to_ours
from worker.setup.autopilot import register, turn_on_autopilot
from worker.setup.config_file import replace_file, set_setting
from worker.setup.hooks import add_missing_hooks, replace_broken_hooks, shared_top
from worker.workspace.dependencies import propose_setup
from worker.workspace.local_files import CLAUDE_SETTINGS


def init(folder: str, remote: str | None, auto_review: bool, autopilot: bool) -> Iterator[str]:
    """Yields a line for each thing that it does."""
    config = Config()
    checkout = find_checkout(folder, remote, config)
    top = Path(git(folder, "rev-parse", "--show-toplevel"))
    yield from _add_hooks(top, checkout)
    yield from _add_skills(top, checkout, config)
    yield from _add_setup(top, checkout, config)
    if autopilot:
        yield from turn_on_autopilot(checkout, config)
    elif auto_review:
        yield from _turn_on_auto_review(checkout, config)
    yield from register(checkout, Config(), was_adopting=config.for_repo(checkout.repo.address).adopt)


def _add_hooks(top: Path, checkout: Checkout) -> Iterator[str]:
    holder = shared_top(top, checkout)
    path = holder / CLAUDE_SETTINGS
    shown = CLAUDE_SETTINGS if holder == top else path
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        settings = json.loads(text.strip() or "{}")
        replaced = replace_broken_hooks(settings)
        added = add_missing_hooks(settings)
    except (ValueError, TypeError, AttributeError) as error:
        raise Problem(
            f"{path} is not Claude Code settings in UTF-8 JSON ({error}); mend it, and run this again"
        ) from None
    if not replaced and not added:
        yield f"The hooks are already in {shown}."
        return
    replace_file(path, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
    if replaced:
        yield f"Replaced hooks in {shown} whose program is gone: {', '.join(replaced)}."
    if added:
        yield f"Added hooks to {shown}: {', '.join(added)}."
    if Path(checkout.git_dir).name != ".git":
        yield "They serve only this worktree, as the repository has no .git folder. Run this in each of the others."
    if _exclude(holder, checkout, CLAUDE_SETTINGS):
        yield "Added that file to .git/info/exclude, since it holds a path of this machine."


def _exclude(top: Path, checkout: Checkout, name: str) -> bool:
    """Have git ignore the file. Returns whether that needed a change."""
    if ask_git(top, "--work-tree=.", "check-ignore", "--no-index", name) is not None:
        return False
    exclude = Path(checkout.git_dir, "info", "exclude")
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a", encoding="utf-8") as file:
        file.write(f"\n/{name}\n")
    return True


def _add_skills(top: Path, checkout: Checkout, config: Config) -> Iterator[str]:
    """Link the built-in skills, so that an upgrade reaches them, and exclude them, so there is nothing to commit."""
    address = checkout.repo.address
    holder = shared_top(top, checkout)
    settings = config.for_repo(address)
    own_fix = find_skill("fix", top)
    is_undecided = "skills" not in settings.model_fields_set and checkout.repo.forge != "script"
    if is_undecided and not own_fix:
        set_setting(config.path, "skills", "built-in", repo=address)
        yield f'There is no /fix here, so skills = "built-in" is set for {address} in {config.path}.'
    elif settings.skills == "own":
        yield f"Kept your /fix: {own_fix}" if own_fix else "For your own skills, see: pr-monitor block --help"
        return
    _exclude(holder, checkout, REPORT_FILE)
    for name in ("ship", "fix", "pr-review"):
        link = holder / ".claude/skills" / name
        ours = PLUGIN / "skills" / name
        if (existing := find_skill(name, top)) or (os.path.lexists(link) and not is_link_to_ours(link)):
            yield f"Kept your /{name} for typing: {existing or link}"
            continue
        link.parent.mkdir(parents=True, exist_ok=True)
        if link.resolve() != ours.resolve():
            link.unlink(missing_ok=True)
            link.symlink_to(ours)
        _exclude(holder, checkout, f".claude/skills/{name}")
        yield f"You can type /{name} in Claude Code."


def _add_setup(top: Path, checkout: Checkout, config: Config) -> Iterator[str]:
    address = checkout.repo.address
    if "setup_command" not in config.for_repo(address).model_fields_set and (proposal := propose_setup(top)):
        set_setting(config.path, "setup_command", proposal, repo=address)
        yield f"Set setup_command for {address} in {config.path}. Before each fix it runs: {shlex.join(proposal)}"


def _turn_on_auto_review(checkout: Checkout, config: Config) -> Iterator[str]:
    address = checkout.repo.address
    if config.overrides(address).get("auto_review") is True:
        yield f"auto_review is already on for {address}."
    else:
        set_setting(config.path, "auto_review", True, repo=address)
        yield f"Turned auto_review on for {address} in {config.path}."
