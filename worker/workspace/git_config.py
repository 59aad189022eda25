"""Giving a repository of ours the person's git config, less what describes their checkout and its branches.

Their files are copied and not included, because git cannot take back a list such as `remote.origin.push`.
"""

import re
from collections import defaultdict
from pathlib import Path

from worker.workspace.checkout import UserCheckout
from worker.workspace.git import Git, GitConfig

_STAYS_BEHIND = re.compile(
    r"(include|includeif|extensions|branch|remote|submodule|maintenance)\..*|index\.sparse|lfs\.storage"
    r"|core\.(repositoryformatversion|bare|worktree|hookspath|sparsecheckout\w*|filemode|ignorecase|symlinks)"
)
_ABOUT_REFS = {"fetch", "push", "mirror", "tagopt", "prune", "prunetags"}


def borrow_config(checkout: UserCheckout, git: Git, folder: Path, own: GitConfig) -> None:
    """Write the config to files in `folder`, and have the repository include them. `own` has the last word."""
    theirs, config = checkout.config, git.folder / ".git/config"
    # As `git init` wrote it. Whatever an agent or a set-up has added since is dropped.
    if not (initial := folder / "initial.config").exists():
        initial.write_bytes(config.read_bytes())
    includes = [("include.path", str(path)) for path in (remotes_file(folder), general_file(folder))]
    _write(config, includes, before=initial.read_bytes())
    _write(general_file(folder), [])
    _write(remotes_file(folder), _remotes(checkout, theirs))

    # Only now, since a global `includeIf` can depend on the remote.
    ours = git.config()
    _write(general_file(folder), [entry for entry in _missing(theirs, ours) if not _STAYS_BEHIND.fullmatch(entry[0])])
    _write(config, includes + own, before=initial.read_bytes())


def general_file(folder: Path) -> Path:
    """Identity, signing, credentials and the rest that would suit any repository, submodules included."""
    return folder / "general.config"


def remotes_file(folder: Path) -> Path:
    return folder / "remotes.config"


def push_config(checkout: UserCheckout, branch: str) -> GitConfig:
    """The settings by which a bare `git push` or `git pull` concerns this branch and no other."""
    ref, remote = f"refs/heads/{branch}", checkout.remote
    pushes_to = remote
    tracking = f"+refs/heads/*:refs/remotes/{remote}/*"
    settings = [(f"remote.{remote}.fetch", tracking)]
    if any(key == f"remote.{remote}.push" for key, _ in Git(Path("/")).config()):
        # The global config sends every push to a remote of that name elsewhere. So push under another name.
        pushes_to = "pull-request"
        urls = checkout.git("remote", "get-url", "--push", "--all", remote).split("\n")
        settings += [(f"remote.{pushes_to}.url", _absolute(checkout, url)) for url in urls]
        settings += [(f"remote.{pushes_to}.fetch", tracking)]
    return [
        *settings,
        (f"remote.{pushes_to}.push", f"{ref}:{ref}"),
        (f"remote.{pushes_to}.mirror", "false"),
        (f"branch.{branch}.remote", remote),
        (f"branch.{branch}.merge", ref),
        (f"branch.{branch}.pushRemote", pushes_to),
        ("remote.pushDefault", pushes_to),
        ("push.default", "current"),
        ("push.followTags", "false"),
        ("push.recurseSubmodules", "no"),
    ]


def _remotes(checkout: UserCheckout, theirs: GitConfig) -> GitConfig:
    """Only the PR's remote comes along. With a second one, `gh` could comment on that repository instead."""
    kept = []
    for key, value in theirs:
        section, _, name = key.rpartition(".")
        is_remote = section == f"remote.{checkout.remote}" and name not in _ABOUT_REFS
        if is_remote or (section.startswith("submodule.") and name == "url"):
            kept.append((key, _absolute(checkout, value) if name in ("url", "pushurl") else value))
    return kept


def _absolute(checkout: UserCheckout, url: str) -> str:
    return str((checkout.git.folder / url).resolve()) if url.startswith(".") else url


def _missing(theirs: GitConfig, ours: GitConfig) -> GitConfig:
    """The entries that must follow ours for each key to have their values."""
    present = defaultdict[str, list[str]](list)
    for key, value in ours:
        present[key].append(value)
    missing = []
    for key, value in theirs:
        if present[key][:1] == [value]:
            del present[key][0]
        else:
            present[key].clear()
            missing.append((key, value))
    # Where we have further values than they, theirs is said again, so that it is the last.
    return missing + [(key, value) for key, value in dict(theirs).items() if present[key]]


def _write(path: Path, config: GitConfig, before: bytes = b"") -> None:
    """Not with `git config`, which would put credentials on a command line."""
    lines = []
    for key, value in config:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if dot else f"[{section}]")
        lines.append(f"\t{name} = {_quoted(value)}")
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_bytes(before + "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))
    draft.replace(path)


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))
