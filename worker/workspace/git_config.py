"""Giving a repository of ours the person's git config, less what describes their checkout and its branches.

Their files are copied and not included, because git cannot take back a list such as `remote.origin.push`.

The repository reaches the copies through two small *switch files*:

    .git/config -> with-remotes.config -> remotes.config
                -> with-general.config -> general.config

The sandbox can read the switch files but not the copies, which hold credentials. So the switch files are emptied
while an agent is in the sandbox, and the config is then *sealed*.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from enqueue.files import save_durably
from worker.workspace.checkout import UserCheckout
from worker.workspace.git import Git, GitConfig

_NOT_COPIED = re.compile(
    r"(include|includeif|extensions|branch|remote|submodule|maintenance)\..*|index\.sparse|lfs\.storage"
    r"|core\.(repositoryformatversion|bare|worktree|hookspath|sparsecheckout\w*|filemode|ignorecase|symlinks)"
)
_SECRET = re.compile(r"^(credential|http|url|sendemail|pr-monitor)\.|url$|token|password|secret|sshcommand|askpass")
_REMOTES = "remotes.config"
_GENERAL = "general.config"  # Identity, signing, credentials and all else that would suit any repository.
_REMOTE_KEYS_ABOUT_REFS = {"fetch", "push", "mirror", "tagopt", "prune", "prunetags"}


def borrow_config(checkout: UserCheckout, git: Git, folder: Path, own: GitConfig) -> None:
    """Copy the person's config to files in `folder`, and have the repository include them. `own` overrides it."""
    main_file = git.folder / ".git/config"
    # We start from the file as `git init` wrote it, and so drop whatever an agent or a set-up has added since.
    initial_file = folder / "initial.config"
    if not initial_file.exists():
        initial_file.write_bytes(main_file.read_bytes())
    initial = initial_file.read_bytes()
    includes = [("include.path", str(path)) for path in switch_files(folder)]
    own_urls = [(key, value) for key, value in own if key.endswith(".url")]  # A URL may hold a password.
    own_others = [entry for entry in own if entry not in own_urls]

    # The remote comes first, since a global `includeIf` can depend on it, and so change what is missing.
    _write(main_file, includes, before=initial)
    _write(folder / _GENERAL, [])
    _write(folder / _REMOTES, _remotes(checkout) + own_urls)
    switch(folder, on=True)

    missing = _missing(checkout.config, git.config())
    _write(folder / _GENERAL, [(key, value) for key, value in missing if not _NOT_COPIED.fullmatch(key)])
    _write(main_file, includes + own_others, before=initial)


def switch_files(folder: Path) -> list[Path]:
    return [folder / f"with-{_REMOTES}", general_switch(folder)]


def general_switch(folder: Path) -> Path:
    return folder / f"with-{_GENERAL}"


def switch(folder: Path, on: bool) -> None:
    for path in switch_files(folder):
        _write(path, [("include.path", path.name.removeprefix("with-"))] if on else [])


@contextmanager
def sealed(git: Git, folder: Path, public_file: Path) -> Iterator[dict[str, str]]:
    """Hide the credentials from git. Yields the variables by which it reads the rest, from `public_file`."""
    switch(folder, on=True)
    config = git.config()
    public = [(key, value) for key, value in config if not (_NOT_COPIED.fullmatch(key) or _SECRET.search(key))]
    for key, _ in config:
        if re.fullmatch(r"remote\..*\.url", key):  # An agent that tries to push reads this in git's error.
            public.append((key, "only-pr-monitor-post-reaches-the-remote"))
    _write(public_file, [*public, ("commit.gpgSign", "false"), ("tag.gpgSign", "false")])  # `post` signs.
    switch(folder, on=False)
    try:
        yield {"GIT_CONFIG_GLOBAL": str(public_file), "GIT_CONFIG_NOSYSTEM": "1"}
    finally:
        switch(folder, on=True)


@contextmanager
def unsealed(folder: Path) -> Iterator[None]:
    """Lift the seal for a command outside the sandbox. Inside it, the copies stay unreadable."""
    switch(folder, on=True)
    try:
        yield
    finally:
        switch(folder, on=False)


def push_config(checkout: UserCheckout, branch: str) -> GitConfig:
    """The settings by which a bare `git push` or `git pull` concerns this branch and no other."""
    ref = f"refs/heads/{branch}"
    pushes_to = remote = checkout.remote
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


def _remotes(checkout: UserCheckout) -> GitConfig:
    """The PR's remote and the submodules' URLs. With a second remote, `gh` could comment on the wrong repository."""
    kept = []
    for key, value in checkout.config:
        section, _, name = key.rpartition(".")
        is_remote = section == f"remote.{checkout.remote}" and name not in _REMOTE_KEYS_ABOUT_REFS
        if is_remote or (section.startswith("submodule.") and name == "url"):
            kept.append((key, _absolute(checkout, value) if name in ("url", "pushurl") else value))
    return kept


def _absolute(checkout: UserCheckout, url: str) -> str:
    return str((checkout.git.folder / url).resolve()) if url.startswith(".") else url


def _missing(theirs: GitConfig, ours: GitConfig) -> GitConfig:
    """The entries to append to `ours`, so that each key ends with the values that it has in `theirs`."""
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
    # Where `ours` has extra values for a key, repeat their value, since the last one wins.
    return missing + [(key, value) for key, value in dict(theirs).items() if present[key]]


def _write(path: Path, config: GitConfig, before: bytes = b"") -> None:
    """Write a config file. `git config` is not used, since it would put credentials on a command line."""
    lines = []
    for key, value in config:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if dot else f"[{section}]")
        lines.append(f"\t{name} = {_quoted(value)}")
    text = "".join(f"{line}\n" for line in lines)
    save_durably(path, before + text.encode(errors="surrogateescape"))


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))
