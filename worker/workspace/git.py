"""Running git in one repository, with its hooks turned off."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from enqueue.programs import ProgramFailed, output_of
from worker.workspace.errors import GitRefused

SLOW = 3600  # The time-out for a fetch or a checkout, which can be of any size.
_NO_HOOKS = ("core.hooksPath=/dev/null", "core.fsmonitor=false")
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_START", "rebase-merge", "rebase-apply")

GitConfig = list[tuple[str, str]]


@dataclass(frozen=True)
class Git:
    folder: Path
    git_dir: Path | None = None  # Named where git might not find it from `folder`, or would refuse to.

    def __call__(self, *arguments: str, config: Iterable[str] = (), stdin: str = "", timeout: float = 300) -> str:
        options = ["-C", str(self.folder), *([f"--git-dir={self.git_dir}"] if self.git_dir else [])]
        options += [word for setting in (*_NO_HOOKS, *config) for word in ("-c", setting)]
        return output_of("git", *options, *arguments, name=f"git {arguments[0]}", stdin=stdin, timeout=timeout)

    def ask(self, *arguments: str, stdin: str = "") -> str | None:
        """For the commands that answer "no" with exit status 1, which gives None."""
        try:
            return self(*arguments, stdin=stdin)
        except ProgramFailed as failure:
            if failure.status == 1:
                return None
            raise

    def resolve(self, name: str) -> str | None:
        """The commit that `name` stands for, if the repository has it."""
        return self.ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def contains(self, tip: str, commit: str) -> bool:
        return bool(self.resolve(commit)) and self.ask("merge-base", "--is-ancestor", commit, tip) is not None

    def past_values(self, ref: str) -> list[str]:
        """Every commit that the ref has been at, as far as its reflog goes."""
        if not (current := self.resolve(ref)):
            return []
        logged = self("rev-list", "--walk-reflogs", ref, "--").split()
        try:
            before_the_log = [self("rev-parse", "--verify", "--quiet", f"{ref}@{{{len(logged)}}}")]
        except ProgramFailed:  # The log starts where the ref was made.
            before_the_log = []
        return [current, *logged, *before_the_log]

    def config(self) -> GitConfig:
        """What the config files say, in the order that git reads it."""
        fields = split(self("config", "--list", "--show-scope", "-z"))
        entries = (entry for scope, entry in zip(fields[::2], fields[1::2], strict=True) if scope != "command")
        # A key without a value means true.
        return [(key, value if mark else "true") for key, mark, value in (entry.partition("\n") for entry in entries)]

    def ignored(self, paths: Iterable[str]) -> list[str]:
        listing = "".join(f"./{path}\0" for path in paths)  # With `./`, a leading colon is no pathspec magic.
        return [path[2:] for path in split(self.ask("check-ignore", "--stdin", "-z", stdin=listing))]

    def submodules(self) -> dict[str, str]:
        """The path of each submodule that `.gitmodules` lists, by its name."""
        if not (self.folder / ".gitmodules").exists():
            return {}
        entries = split(self.ask("config", "--file=.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"))
        pairs = (entry.partition("\n") for entry in entries)
        return {key.removeprefix("submodule.").removesuffix(".path"): path for key, _, path in pairs}

    def checked_out_submodules(self) -> list["Git"]:
        folders = (self.folder / path for path in self.submodules().values())
        below = (folder for folder in folders if self.folder.resolve() in folder.resolve().parents)
        return [Git(folder) for folder in below if (folder / ".git").exists()]

    def own_git_dir(self) -> Path:
        """In a linked worktree, this is not the one that all worktrees share."""
        return Path(self("rev-parse", "--absolute-git-dir"))

    def is_mid_operation(self) -> bool:
        """Whether a merge, rebase or the like has been started and not finished."""
        git_dir = self.own_git_dir()
        return any((git_dir / name).exists() for name in _UNDER_WAY)


def split(output: str | None) -> list[str]:
    """The items that a command printed with `-z`."""
    return output.removesuffix("\0").split("\0") if output else []


@lru_cache
def branch_ref(name: str) -> str:
    """Branch names come from the forge. They reach git only behind `refs/`, where none can be an option."""
    ref = f"refs/heads/{name}"
    if "\0" in name or Git(Path("/")).ask("check-ref-format", ref) is None:
        raise GitRefused(f"{name!r} is not a name that git allows")
    return ref
