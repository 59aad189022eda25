"""The check of `doctor` that builds a workspace as a run would, and compares it with the checkout."""

import fnmatch
import shlex
from pathlib import Path

from enqueue.errors import Problem
from enqueue.ledger.states import TaskKind
from enqueue.targets import Branch, Checkout, Target
from worker.context import context
from worker.workplace import Request, new_workspace
from worker.workspace.checkout import UserCheckout
from worker.workspace.dependencies import propose_setup
from worker.workspace.git import Git, split
from worker.workspace.guards import LocalWork
from worker.workspace.local_files import INCLUDE_LIST

_LOCAL_SETTINGS = (".env*", "*.env", "*.local", "*.local.*", "local.*", "local_settings.py", ".npmrc", "*.key")


def check_workspace(checkout: Checkout, top: Path) -> str:
    theirs = UserCheckout.of(checkout, checkout.remote)
    settings = context().settings(checkout)
    if not (branch := _branch_to_try(theirs)):
        return f"None was made, since {checkout.remote} has no branch yet."
    target = Target(checkout=checkout, pr=0)  # No real PR has this number.
    local = LocalWork(theirs, branch)
    request = Request(target, TaskKind.FIX, local, progress=lambda _: None, called_off=lambda: context().stopping)
    with new_workspace(request, remarks=[]) as place:
        lacking = _lacking(top, place.folder)
    if "setup_command" not in settings.model_fields_set and (proposal := propose_setup(top)):
        raise Problem(
            f"{place.folder} lacks the project's dependencies. Set setup_command to {shlex.join(proposal)}, "
            "or to [] if it needs none. To have that done: pr-monitor init"
        )
    said = f"{place.folder} has {branch.name}{', and setup_command passed' if settings.setup_command else ''}."
    if lacking:
        said += f" It lacks these ignored files of yours: {', '.join(lacking[:10])}."
        said += f" If tests need them, name them in {INCLUDE_LIST}."
    return said


def _branch_to_try(checkout: UserCheckout) -> Branch | None:
    """The branch that the person is on, if it has been pushed, and otherwise the remote's default."""
    answer = checkout.git("ls-remote", "--symref", checkout.remote, "HEAD", timeout=60)
    default = answer.partition("\t")[0].removeprefix("ref: refs/heads/") if answer.startswith("ref: ") else ""
    for name in filter(None, (checkout.git("branch", "--show-current"), default)):
        if head := checkout.remote_head(name):
            return Branch(name=name, base=default or name, head=head)
    return None


def _lacking(top: Path, workspace: Path) -> list[str]:
    """The ignored files that look like local settings, and that the workspace does not have."""
    ignored = split(Git(top)("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
    settings = (name for name in ignored if any(fnmatch.fnmatch(Path(name).name, like) for like in _LOCAL_SETTINGS))
    return [name for name in settings if not (workspace / name).exists()]
