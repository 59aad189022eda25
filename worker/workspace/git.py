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
    git_dir: Path | None = None  # Needed where git would not find it from `folder`, or refuses to look.

    def __call__(self, *arguments: str, config: Iterable[str] = (), stdin: str = "", timeout: float = 300) -> str:
        options = ["-C", str(self.folder)]
        if self.git_dir:
            options.append(f"--git-dir={self.git_dir}")
        for setting in (*_NO_HOOKS, *config):
            options += ["-c", setting]
        return output_of("git", *options, *arguments, name=f"git {arguments[0]}", stdin=stdin, timeout=timeout)

    def ask(self, *arguments: str, stdin: str = "") -> str | None:
        """Run a command that answers "no" with exit status 1, and return None in that case."""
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

    def refs(self, *selection: str) -> list[str]:
        """The full names of the refs that `for-each-ref` selects with these arguments."""
        listing = self("for-each-ref", "--format=%(refname)", *selection)
        return listing.split("\n") if listing else []

    def delete_refs(self, refs: Iterable[str]) -> None:
        self("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs))

    def remote_head(self, remote: str, branch: str, timeout: float = 300) -> str | None:
        """Ask the remote which commit the branch is at. None if it has no such branch."""
        ref = branch_ref(branch)
        for line in self("ls-remote", remote, ref, timeout=timeout).split("\n"):
            commit, _, name = line.partition("\t")
            if name == ref:  # git also lists the refs that merely end like it.
                return commit
        return None

    def conflicted_files(self) -> list[str]:
        return split(self("diff", "--name-only", "-z", "--diff-filter=U"))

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
        config = []
        for scope, entry in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = entry.partition("\n")
            if scope != "command":  # Those are our own `-c` options.
                config.append((key, value if has_value else "true"))
        return config

    def ignored(self, paths: Iterable[str]) -> list[str]:
        """Those of the paths that git ignores."""
        listing = "".join(f"./{path}\0" for path in paths)  # With `./`, a leading colon is no pathspec magic.
        return [path[2:] for path in split(self.ask("check-ignore", "--stdin", "-z", stdin=listing))]

    def submodules(self) -> dict[str, str]:
        """The path of each submodule that `.gitmodules` lists, by its name."""
        if not (self.folder / ".gitmodules").exists():
            return {}
        entries = split(self.ask("config", "--file=.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"))
        pairs = (entry.partition("\n") for entry in entries)
        return {key.removeprefix("submodule.").removesuffix(".path"): path for key, _, path in pairs}

    def checked_out_submodules(self) -> list[Git]:
        folders = (self.folder / path for path in self.submodules().values())
        below = (folder for folder in folders if self.folder.resolve() in folder.resolve().parents)
        return [Git(folder) for folder in below if (folder / ".git").exists()]

    def own_git_dir(self) -> Path:
        """This worktree's git folder. For a linked worktree, that is not the one that all worktrees share."""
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
