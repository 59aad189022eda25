"""Bringing a workspace to a PR's head, with all that makes it behave like the person's checkout."""

from collections.abc import Callable
from pathlib import Path

from enqueue.checkout import MADE_FROM
from enqueue.programs import ProgramFailed
from enqueue.targets import Checkout
from worker.workspace.errors import HeadMoved
from worker.workspace.git import SLOW, branch_ref
from worker.workspace.git_config import borrow_config, general_switch, push_config
from worker.workspace.git_files import borrow_git_files, copy_shallow_boundary, link_objects
from worker.workspace.guards import LocalWork
from worker.workspace.local_files import DEFAULT_HOOKS, LocalFiles, exclude, remove
from worker.workspace.unfinished import GIVEN, mark_as_given
from worker.workspace.workspace import Workspace

Progress = Callable[[str], None]
_FIXED_CONFIG = [
    ("core.sparseCheckout", "false"),
    ("core.fsmonitor", "false"),
    ("core.ignoreStat", "false"),
    ("core.logAllRefUpdates", "true"),  # The reflog tells what a run pushed.
]


class _FetchFailed(ProgramFailed):
    pass


def prepare(workspace: Workspace, origin: Checkout, local: LocalWork, progress: Progress) -> None:
    """Update a workspace that holds no work, or make it anew. Its phase stays `preparing`, for `setup_command`."""
    steps = _Preparation(workspace, origin, local)
    if workspace.state.phase != "empty":
        progress("updating its workspace")
        try:
            steps.update()
            return
        except _FetchFailed:
            if workspace.is_intact():  # So the fault is the remote's.
                raise
        except ProgramFailed, OSError:
            pass  # It may be broken. If the fault lies elsewhere, a new one will meet it too.
    progress("making a workspace")
    steps.create()
    steps.update()


def _sources_of_local_files(local: LocalWork) -> list[Path]:
    """The worktrees to copy from, in rising priority: the main one, the usual one, then those of the PR."""
    checkout = local.checkout
    usual = [checkout.usual_worktree] if checkout.usual_worktree else []
    paths = [tree.path for tree in checkout.worktrees[:1] + usual + local.worktrees]
    return [path for index, path in enumerate(paths) if path not in paths[index + 1 :]]


class _Preparation:
    def __init__(self, workspace: Workspace, origin: Checkout, local: LocalWork) -> None:
        self.origin = origin
        self.workspace = workspace
        self.git = workspace.git
        self.git_dir = workspace.path / ".git"
        self.checkout = local.checkout
        self.branch = local.branch
        self.files = LocalFiles(self.checkout, _sources_of_local_files(local), self.git)

    def create(self) -> None:
        self.workspace.empty()
        self.workspace.path.mkdir()
        self.git("init", "--quiet", "--template=")
        link_objects(self.checkout.git_dir / "objects", self.git_dir / "objects")
        self._make_alternates_absolute()
        copy_shallow_boundary(self.checkout, self.git_dir)
        self._copy_refs(f"refs/remotes/{self.checkout.remote}")  # They tell a fetch what it need not bring.

    def update(self) -> None:
        self.workspace.update(phase="preparing")
        self.workspace.remove_stale_locks()
        own = [
            (MADE_FROM, self.origin.model_dump_json()),
            *_FIXED_CONFIG,
            *push_config(self.checkout, self.branch.name),
        ]
        borrow_config(self.checkout, self.git, self.workspace.notes, own)
        self._set_hooks_path()
        borrow_git_files(self.checkout, self.git_dir)
        link_objects(self.checkout.git_dir / "lfs/objects", self.git_dir / "lfs/objects")
        self._forget_last_pr()
        self._fetch()
        self._check_out()
        self._fetch_what_a_diff_needs()
        self._update_submodules()
        mark_as_given(self.git)
        self.workspace.update(tracking_ref=self.checkout.tracking_ref(self.branch.name))
        self._copy_local_files()
        self.git("clean", "-ffdq")

    def _make_alternates_absolute(self) -> None:
        """A checkout made with `--reference` borrows objects, and may name their folder by a relative path."""
        if (alternates := self.git_dir / "objects/info/alternates").exists():
            folders = [
                (self.checkout.git_dir / "objects" / line).resolve() for line in alternates.read_text().splitlines()
            ]
            alternates.unlink()  # It is a hard link to theirs.
            alternates.write_text("".join(f"{folder}\n" for folder in folders))

    def _copy_refs(self, prefix: str) -> None:
        """Copy the person's refs under `prefix`, as far as we have their objects."""
        refs = self.checkout.git("for-each-ref", "--format=%(objectname) %(refname)", prefix)
        ours = set(self.git("for-each-ref", "--format=%(objectname) %(refname)", prefix).split("\n"))
        wanted = "".join(f"{line}\n" for line in refs.split("\n") if line not in ours and not line.endswith("/HEAD"))
        # For each object that we have, this prints an order for `update-ref`. For the others it prints "missing".
        answers = self.git("cat-file", "--batch-check=update %(rest) %(objectname)", stdin=wanted).split("\n")
        self.git("update-ref", "--stdin", stdin="".join(f"{line}\n" for line in answers if line.startswith("update ")))

    def _set_hooks_path(self) -> None:
        hooks = self.files.hooks_path()
        # Left unset where it can be, since `pre-commit install` refuses to work otherwise.
        if hooks != DEFAULT_HOOKS or "core.hookspath" in dict(self.git.config()):
            self.git("config", "core.hooksPath", str(hooks))

    def _forget_last_pr(self) -> None:
        """Delete the last PR's branches, and any tag that is not the person's. None holds an unpushed commit."""
        if head := self.git.resolve("HEAD"):
            self.git("update-ref", "--no-deref", "HEAD", head)
        ours = {ref for ref in self.git.refs() if not ref.startswith(("refs/remotes/", f"{GIVEN}/"))}
        self.git.delete_refs(ours - set(self.checkout.git.refs("refs/tags")))
        self._copy_refs("refs/tags")  # Builds take their version from these.
        mark_as_given(self.git)

    def _fetch(self) -> None:
        remote = self.checkout.remote
        head_ref = self.checkout.tracking_ref(self.branch.name)
        base_ref = self.checkout.tracking_ref(self.branch.base)
        tracking = {self.branch.name: head_ref, self.branch.base: base_ref}
        refspecs = [f"+{branch_ref(name)}:{ref}" for name, ref in tracking.items()]
        self._delete_clashing_refs([head_ref, base_ref])
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
        try:
            self.git(*fetch, remote, *refspecs, timeout=SLOW)
            if (self.git_dir / "shallow").exists() and not self.git.ask("merge-base", head_ref, base_ref):
                self.git(*fetch, "--unshallow", remote, *refspecs, timeout=SLOW)
        except ProgramFailed as failure:
            raise _FetchFailed(str(failure), failure.status) from None
        if self.git.resolve(head_ref) != self.branch.head:
            raise HeadMoved(f"{remote}/{self.branch.name} has moved on from {self.branch.head[:7]}.")

    def _delete_clashing_refs(self, new_refs: list[str]) -> None:
        """The remote may once have had `a` where it now has `a/b`, or the reverse. git cannot keep both."""

        def clashes(old: str) -> bool:
            return any(old.startswith(f"{new}/") or new.startswith(f"{old}/") for new in new_refs)

        self.git.delete_refs(filter(clashes, self.git.refs("refs/remotes")))

    def _fetch_what_a_diff_needs(self) -> None:
        """A partial clone fetches a file when it is first read, which it cannot do from the sandbox."""
        if any(key.endswith(".promisor") for key, _ in self.checkout.config):
            self.git("diff", "--shortstat", f"{self.checkout.tracking_ref(self.branch.base)}...HEAD", timeout=SLOW)

    def _check_out(self) -> None:
        options = ("--quiet", "--force", "--no-recurse-submodules", "--detach")
        self.git("checkout", *options, self.branch.head, config=["checkout.workers=0"], timeout=SLOW)
        if self.git.is_mid_operation():  # A crash cut a merge of ours short.
            self.git("reset", "--quiet", "--hard")
        self.git("update-ref", branch_ref(self.branch.name), self.branch.head)
        self.git("symbolic-ref", "HEAD", branch_ref(self.branch.name))

    def _update_submodules(self) -> None:
        theirs = dict(self.checkout.config)
        credentials = [f"include.path={general_switch(self.workspace.notes)}"]
        for name, path in self.git.submodules().items():
            try:
                options = ("--quiet", "--init", "--recursive", "--force", "--checkout")
                self.git("submodule", "update", *options, "--", path, config=credentials, timeout=SLOW)
            except ProgramFailed:
                if f"submodule.{name}.url" in theirs:  # Otherwise the person does without it too.
                    raise
        for submodule in self.git.checked_out_submodules():
            submodule("config", "include.path", str(general_switch(self.workspace.notes)))
            submodule("clean", "-ffdq")

    def _copy_local_files(self) -> None:
        state = self.workspace.state
        wanted = self.files.wanted()
        if outdated := set(state.copied) - wanted.keys():
            for name in self.git.ignored(outdated):  # The others are tracked now, or `git clean` takes them.
                remove(self.workspace.path / name)
        self.workspace.update(copied=list(wanted))
        self.files.copy(wanted)
        self.files.copy_git_hooks()
        exclude(self.git, state.generated)
