"""Giving a repository of ours the person's git config, less what describes their checkout and its branches.

Their files are copied and not included, because git cannot take back a list such as `remote.origin.push`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from worker.workspace.checkout import UserCheckout
from worker.workspace.git import Git, GitConfig

_STAYS_BEHIND = re.compile(
    r"(include|includeif|extensions|branch|remote|submodule|maintenance)\..*|index\.sparse|lfs\.storage"
    r"|core\.(repositoryformatversion|bare|worktree|hookspath|sparsecheckout\w*|filemode|ignorecase|symlinks)"
)
_PRIVATE = re.compile(r"^(credential|http|url|sendemail|pr-monitor)\.|url$|token|password|secret|sshcommand|askpass")
_REMOTES = "remotes.config"
_GENERAL = "general.config"  # Identity, signing, credentials and all else that would suit any repository.
_ABOUT_REFS = {"fetch", "push", "mirror", "tagopt", "prune", "prunetags"}


def borrow_config(checkout: UserCheckout, git: Git, folder: Path, own: GitConfig) -> None:
    """Write the config to files in `folder`, and have the repository include them. `own` has the last word."""
    theirs, config = checkout.config, git.folder / ".git/config"
    # As `git init` wrote it. Whatever an agent or a set-up has added since is dropped.
    if not (initial := folder / "initial.config").exists():
        initial.write_bytes(config.read_bytes())
    includes = [("include.path", str(path)) for path in switch_files(folder)]
    _write(config, includes, before=initial.read_bytes())
    _write(folder / _GENERAL, [])
    urls = [entry for entry in own if entry[0].endswith(".url")]
    _write(folder / _REMOTES, _remotes(checkout, theirs) + urls)
    switch(folder, on=True)

    # Only now, since a global `includeIf` can depend on the remote.
    ours = git.config()
    _write(folder / _GENERAL, [entry for entry in _missing(theirs, ours) if not _STAYS_BEHIND.fullmatch(entry[0])])
    _write(config, includes + [entry for entry in own if entry not in urls], before=initial.read_bytes())


def switch_files(folder: Path) -> list[Path]:
    """What the repository includes. Each includes one file with the person's config, or while sealed is empty."""
    return [folder / f"with-{_REMOTES}", general_switch(folder)]


def general_switch(folder: Path) -> Path:
    return folder / f"with-{_GENERAL}"


def switch(folder: Path, on: bool) -> None:
    for path in switch_files(folder):
        _write(path, [("include.path", path.name.removeprefix("with-"))] if on else [])


@contextmanager
def sealed(git: Git, folder: Path, public_file: Path) -> Iterator[dict[str, str]]:
    """For the sandbox, which must see no credential. Gives the variables by which git reads the rest of the config."""
    switch(folder, on=True)
    config = git.config()
    public = [entry for entry in config if not _STAYS_BEHIND.fullmatch(entry[0]) and not _PRIVATE.search(entry[0])]
    public += [
        (key, "only-pr-monitor-post-reaches-the-remote") for key, _ in config if re.fullmatch(r"remote\..*\.url", key)
    ]
    _write(public_file, [*public, ("commit.gpgSign", "false"), ("tag.gpgSign", "false")])  # `post` signs.
    switch(folder, on=False)
    try:
        yield {"GIT_CONFIG_GLOBAL": str(public_file), "GIT_CONFIG_NOSYSTEM": "1"}
    finally:
        switch(folder, on=True)


@contextmanager
def unsealed(folder: Path) -> Iterator[None]:
    """For a command outside the sandbox. Inside, the files with the person's config stay hidden."""
    switch(folder, on=True)
    try:
        yield
    finally:
        switch(folder, on=False)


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
