"""The checks of `pr-monitor doctor` that depend on who runs them: PATH, logins, paths and ownership."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from redis import RedisError

from enqueue.errors import Problem
from enqueue.home import is_ours
from enqueue.ledger import registrations
from enqueue.programs import ProgramFailed, git, output_of
from enqueue.targets import Checkout
from enqueue.text import plain
from enqueue.times import local
from worker.context import context
from worker.forges.base import Forge
from worker.forges.errors import NotFound, TokenRefused
from worker.forges.registry import open_forge
from worker.setup.agent_checks import agent_checks
from worker.setup.hooks import check_hooks
from worker.setup.token_scopes import check_scopes
from worker.setup.trial_workspace import check_workspace
from worker.workspace.git import Git

_OLDEST_GIT = (2, 38)  # For `merge-tree --write-tree`.


class CheckResult(NamedTuple):
    name: str
    ok: bool
    detail: str  # For a fault, this gives the remedy.


def doctor_checks(checkout_fields: dict[str, Any] | None, top: str | None) -> list[CheckResult]:
    """`checkout_fields` is a `Checkout` as JSON, since this may be run as a job. It is None outside a checkout."""
    ctx = context()
    checkout = Checkout(**checkout_fields) if checkout_fields else None
    settings = ctx.settings(checkout) if checkout else ctx.service
    results = [_try("home", partial(_owned, ctx.service.home, may_be_missing=True)), _try("git", _git)]
    checks: dict[str, Callable[[], str]] = {}
    if checkout and top:
        paths = _try("checkout", partial(_owned, Path(top), Path(checkout.git_dir)))
        if not paths.ok:
            return [paths]
        results += [paths, *_forge_results(checkout)]
        checks |= {
            "identity": partial(_identity, top),
            "remote": partial(_remote, top, checkout.remote),
            "workspace": partial(check_workspace, checkout, Path(top)),
        }
    checks |= agent_checks(settings, Path(top) if top else None)
    return results + [_try(name, check) for name, check in checks.items()]


def hooks_result(checkout_fields: dict[str, Any], top: str) -> CheckResult:
    """Unlike the others, this is checked in the caller's shell, since the hooks run there."""
    return _try("hooks", partial(check_hooks, Path(top), Checkout(**checkout_fields)))


def _forge_results(checkout: Checkout) -> Iterator[CheckResult]:
    forge = open_forge(checkout, context().config)
    is_script = checkout.repo.forge == "script"
    token = _try("token", partial(_token, forge))
    yield token
    if is_script and (forge.settings.auto_fix or forge.settings.adopt):
        yield CheckResult("note", True, "auto_fix and adopt have no effect with a forge script.")
    if token.ok and not is_script:
        yield _try("scopes", partial(check_scopes, forge))
    if forge.settings.adopt and not is_script:
        yield _try("adoption", partial(_adoption, checkout))


def _token(forge: Forge) -> str:
    account = forge.account()
    try:
        forge.require_access()
    except (NotFound, TokenRefused) as error:
        why = "" if isinstance(error, NotFound) else f" {error}"
        raise Problem(
            f"It belongs to {account}, but cannot see the pull requests of {forge.repo.address}. "
            f"Give it access, or use another account's.{why}"
        ) from None
    return f"It belongs to {account}."


def _adoption(checkout: Checkout) -> str:
    known = registrations.read(registrations.path_of(context().service.home, checkout.repo.name))
    if not known or not os.path.isdir(known.checkout.git_dir):
        raise Problem("adopt is on, but the service knows no checkout of this repository. Run pr-monitor init here.")
    since = local(known.adopt_since) if known.adopt_since else "the service's start"
    return f"It follows the PRs that you open from {since} on, in {known.checkout.git_dir}."


def _try(name: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult(name, True, plain(check()))
    except (Problem, OSError, RedisError) as problem:
        return CheckResult(name, False, plain(str(problem)))


def _owned(*paths: Path, may_be_missing: bool = False) -> str:
    for path in paths:
        if not path.exists() and not may_be_missing:
            raise Problem(f"The service cannot see {path}. In a container, mount it at that same path.")
        if path.exists() and not is_ours(path):
            raise Problem(
                f"{path} belongs to uid {path.stat().st_uid}, not {os.getuid()}. Run the service as its owner."
            )
    return str(paths[0])


def _git() -> str:
    version = output_of("git", "--version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        raise Problem(f"{version} is too old. Install 2.38 or later.")
    return version


def _identity(top: str) -> str:
    try:
        return git(top, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT").rpartition(">")[0] + ">"
    except ProgramFailed:
        raise Problem("git has no identity to commit with. Set user.name and user.email with git config.") from None


def _remote(top: str, remote: str) -> str:
    try:
        Git(Path(top))("ls-remote", remote, "HEAD", timeout=30)
        Git(Path(top))("push", "--dry-run", "--no-verify", remote, "HEAD:refs/heads/pr-monitor-doctor", timeout=30)
    except ProgramFailed as failure:
        raise Problem(f"Give the service credentials for {remote} that need no prompt. {failure}") from None
    return f"{remote} can be read, and takes a dry-run push."
