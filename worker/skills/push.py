"""Pushing a skill's commits: to the PR's branch only, never with force, with the person's hooks and signing."""

import os
from dataclasses import dataclass

from enqueue.errors import Problem
from enqueue.programs import ProgramFailed, output_of
from worker.skills.markers import MarkerCheck
from worker.workspace.git import SLOW, Git, branch_ref, split

_TRIES = 3  # Someone may push between our fetch and our push.


@dataclass(frozen=True)
class Pusher:
    git: Git
    remote: str
    branch: str

    def require_committed(self, everything: bool) -> None:
        """Only a run must have committed `everything`, since a person may have other edits in the same tree."""
        if self.git.is_mid_operation():
            raise Problem("a merge or rebase is under way; finish it and commit, then run this again")
        if everything and (edited := split(self.git("diff", "--name-only", "-z", "--ignore-submodules=dirty", "HEAD"))):
            raise Problem(f"these changes are not committed: {', '.join(edited[:20])}; commit or restore them first")

    def push(self, sign: bool, markers: MarkerCheck | None) -> str:
        """Push HEAD, and return its commit. `sign` is for commits that were made where the key is hidden."""
        for tries_left in reversed(range(_TRIES)):
            theirs = self._fetch()
            if sign:
                self._sign_new_commits()
            if theirs and not self.git.contains("HEAD", theirs):
                self._merge(theirs)
            if (head := self.git("rev-parse", "HEAD")) == theirs:
                break
            if theirs and markers:
                markers.require_none_since(theirs)
            try:
                self._push_head()
                break
            except ProgramFailed as failure:
                if not tries_left or self._fetch() == theirs:
                    hook_output = failure.output[-2000:]
                    raise Problem(f"the push failed, and nothing was posted. {failure} {hook_output}") from None
        return head

    @property
    def _tracking_ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}"

    def _fetch(self) -> str | None:
        """Returns the remote branch's head, or None if there is no such branch yet."""
        if not self.git.remote_head(self.remote, self.branch):
            return None
        refspec = f"+{branch_ref(self.branch)}:{self._tracking_ref}"
        self.git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", self.remote, refspec, timeout=SLOW)
        return self.git.resolve(self._tracking_ref)

    def _push_head(self) -> None:
        """Move the branch and nothing else, whatever the person's config says."""
        no_mirror = ("-c", f"remote.{self.remote}.mirror=false")
        options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
        self._with_hooks(*no_mirror, "push", *options, self.remote, f"HEAD:{branch_ref(self.branch)}")

    def _merge(self, theirs: str) -> None:
        """Merge the remote's new commits. If either side was rewritten, that would undo the rewrite, so refuse."""
        name = f"{self.remote}/{self.branch}"
        for earlier in self.git.past_values(self._tracking_ref):
            if self.git.contains("HEAD", earlier) and not self.git.contains(theirs, earlier):
                move = f"git rebase --onto {theirs[:12]} {earlier[:12]}"
                raise Problem(f"someone has rewritten {name}; move your commits with {move}, and run this again")
        local_ref = self.git.ask("symbolic-ref", "--quiet", "HEAD")
        if local_ref and theirs in self.git.past_values(local_ref):
            raise Problem(
                f"you have rewritten commits on {name}, and this never forces a push. To keep your changes "
                f"as a new commit: git reset --soft {theirs[:12]}, commit, and run this again"
            )
        try:
            self._with_hooks("merge", "--quiet", "--ff", "--no-edit", "--no-autostash", "-m", f"Merge {name}", theirs)
        except ProgramFailed as failure:
            if conflicts := self.git.conflicted_files():
                raise Problem(
                    f"someone pushed to {name}, and their work conflicts in {', '.join(conflicts)}. The merge "
                    "is under way: resolve it so that both changes hold, test, commit, and run this again"
                ) from None
            raise Problem(f"someone pushed to {name} meanwhile, and it could not be merged. {failure}") from None

    def _sign_new_commits(self) -> None:
        """Make each commit again, signed, with its tree, message and author."""
        if self.git.ask("config", "--type=bool", "commit.gpgSign") != "true":
            return
        signed: dict[str, str] = {}  # The signed copy of each commit.
        unpushed = self.git("rev-list", "--reverse", "--topo-order", "--parents", "HEAD", "--not", "--remotes")
        for line in unpushed.splitlines():
            commit, *parents = line.split()
            new_parents = [signed.get(parent, parent) for parent in parents]
            header, _, message = self.git("cat-file", "commit", commit).partition("\n\n")
            if "\ngpgsig" not in header or new_parents != parents:
                signed[commit] = self._signed_copy(commit, new_parents, message)
        if (head := self.git("rev-parse", "HEAD")) in signed:
            self.git("update-ref", "HEAD", signed[head], head)

    def _signed_copy(self, commit: str, parents: list[str], message: str) -> str:
        name, email, date = self.git("log", "-1", "--no-show-signature", "--format=%an%n%ae%n%aI", commit).split("\n")
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
        parent_options = [word for parent in parents for word in ("-p", parent)]
        command = ("git", "commit-tree", "-S", *parent_options, f"{commit}^{{tree}}")
        return output_of(*command, cwd=self.git.folder, stdin=f"{message}\n", environment=os.environ | author)

    def _with_hooks(self, *arguments: str) -> None:
        output_of("git", *arguments, cwd=self.git.folder, timeout=SLOW)
