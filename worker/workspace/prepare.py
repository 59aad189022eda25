"""Bringing a workspace to a PR's head, with all that makes it behave like the person's checkout."""

import shutil
from collections.abc import Callable
from contextlib import suppress

from enqueue.checkout import MADE_FROM
from enqueue.programs import ProgramFailed
from enqueue.targets import Checkout
from worker.workspace.errors import HeadMoved
from worker.workspace.git import SLOW, branch_ref
from worker.workspace.git_config import borrow_config, general_switch, push_config
from worker.workspace.guards import LocalWork
from worker.workspace.local_files import LocalFiles, borrow_git_files, exclude, link_objects, remove
from worker.workspace.unfinished import GIVEN, mark_as_given
from worker.workspace.workspace import Workspace

Progress = Callable[[str], None]
_FIXED = [("core.sparseCheckout", "false"), ("core.fsmonitor", "false"), ("core.ignoreStat", "false")]
_FIXED += [("core.logAllRefUpdates", "true")]  # The reflog tells what a run pushed.


class _FetchFailed(ProgramFailed):
    pass


def prepare(workspace: Workspace, origin: Checkout, local: LocalWork, progress: Progress) -> None:
    """The workspace must hold no work. It is left in the phase `preparing`, for the set-up."""
    steps = _Preparation(workspace, origin, local)
    if workspace.state.phase != "empty":
        progress("updating its workspace")
        try:
            steps.update()
            return
        except _FetchFailed:
            if workspace.is_intact():  # So the fault is the remote's.
                raise
        except (ProgramFailed, OSError):
            pass  # It may be broken. If the fault lies elsewhere, a new one will meet it too.
    progress("making a workspace")
    steps.create()
    steps.update()


class _Preparation:
    def __init__(self, workspace: Workspace, origin: Checkout, local: LocalWork) -> None:
        self.origin = origin
        self.workspace, self.git, self.git_dir = workspace, workspace.git, workspace.path / ".git"
        self.checkout, self.branch = local.checkout, local.branch
        trees = [*self.checkout.worktrees[:1], *filter(None, [self.checkout.usual_worktree]), *local.worktrees]
        sources = list(dict.fromkeys(tree.path for tree in reversed(trees)))[::-1]
        self.files = LocalFiles(self.checkout, sources, self.git)

    def create(self) -> None:
        self.workspace.empty()
        self.workspace.path.mkdir()
        self.git("init", "--quiet", "--template=")
        link_objects(self.checkout.git_dir / "objects", self.git_dir / "objects")
        self._anchor_alternates()
        with suppress(FileNotFoundError):
            shutil.copy(self.checkout.git_dir / "shallow", self.git_dir)
        self._copy_refs(f"refs/remotes/{self.checkout.remote}")  # They tell a fetch what it need not bring.

    def update(self) -> None:
        tracking_ref = self.checkout.tracking_ref(self.branch.name)
        self.workspace.update(phase="preparing")
        self.workspace.remove_stale_locks()
        own = [(MADE_FROM, self.origin.model_dump_json()), *_FIXED, *push_config(self.checkout, self.branch.name)]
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
        self.workspace.update(tracking_ref=tracking_ref)
        self._copy_local_files()
        self.git("clean", "-ffdq")

    def _anchor_alternates(self) -> None:
        """A checkout made with `--reference` borrows objects, and may name their folder by a relative path."""
        if (alternates := self.git_dir / "objects/info/alternates").exists():
            folders = [
                (self.checkout.git_dir / "objects" / line).resolve() for line in alternates.read_text().splitlines()
            ]
            alternates.unlink()  # It is a hard link to theirs.
            alternates.write_text("".join(f"{folder}\n" for folder in folders))

    def _copy_refs(self, prefix: str) -> None:
        """Those whose objects we have."""
        refs = self.checkout.git("for-each-ref", "--format=%(objectname) %(refname)", prefix)
        ours = set(self.git("for-each-ref", "--format=%(objectname) %(refname)", prefix).split("\n"))
        wanted = "".join(f"{line}\n" for line in refs.split("\n") if line not in ours and not line.endswith("/HEAD"))
        answers = self.git("cat-file", "--batch-check=update %(rest) %(objectname)", stdin=wanted).split("\n")
        self.git("update-ref", "--stdin", stdin="".join(f"{line}\n" for line in answers if line.startswith("update ")))

    def _set_hooks_path(self) -> None:
        hooks = self.files.hooks_path()
        # Left unset where it can be, since `pre-commit install` refuses to work otherwise.
        if str(hooks) != ".git/hooks" or "core.hookspath" in dict(self.git.config()):
            self.git("config", "core.hooksPath", str(hooks))

    def _forget_last_pr(self) -> None:
        """Delete its branches and any tag that is not the person's. None of them has a commit of its own."""
        if head := self.git.resolve("HEAD"):
            self.git("update-ref", "--no-deref", "HEAD", head)
        theirs = self.checkout.git("for-each-ref", "--format=%(refname)", "refs/tags").split()
        ours = self.git("for-each-ref", "--format=%(refname)").split()
        stale = {ref for ref in ours if not ref.startswith(("refs/remotes/", f"{GIVEN}/"))} - set(theirs)
        self.git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in stale))
        self._copy_refs("refs/tags")  # Builds take their version from these.
        mark_as_given(self.git)

    def _fetch(self) -> None:
        remote, names = self.checkout.remote, dict.fromkeys([self.branch.name, self.branch.base])
        tracking = [self.checkout.tracking_ref(name) for name in names]
        refspecs = [f"+{branch_ref(name)}:{ref}" for name, ref in zip(names, tracking, strict=True)]
        # The remote may once have had `a` where it now has `a/b`, or the reverse. git cannot keep both.
        known = self.git("for-each-ref", "--format=%(refname)", "refs/remotes").split()
        clashing = {old for old in known for new in tracking if old.startswith(f"{new}/") or new.startswith(f"{old}/")}
        self.git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in clashing))
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
        try:
            self.git(*fetch, remote, *refspecs, timeout=SLOW)
            if (self.git_dir / "shallow").exists() and not self.git.ask("merge-base", tracking[0], tracking[-1]):
                self.git(*fetch, "--unshallow", remote, *refspecs, timeout=SLOW)
        except ProgramFailed as failure:
            raise _FetchFailed(str(failure), failure.status) from None
        if self.git.resolve(tracking[0]) != self.branch.head:
            raise HeadMoved(f"{remote}/{self.branch.name} has moved on from {self.branch.head[:7]}.")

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
        state, wanted = self.workspace.state, self.files.wanted()
        if outdated := set(state.copied) - wanted.keys():
            for name in self.git.ignored(outdated):  # The others are tracked now, or `git clean` takes them.
                remove(self.workspace.path / name)
        self.workspace.update(copied=list(wanted))
        self.files.copy(wanted)
        self.files.copy_git_hooks()
        exclude(self.git, state.generated)
