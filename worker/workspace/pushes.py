"""What a run pushed. git notes each push in the reflog of the branch's tracking ref."""

from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

from enqueue.ledger.records import Commit, Push
from enqueue.text import plain, printable
from worker.workspace.git import Git, split

MOST_COMMITS = 20
LARGEST_PATCH = 5 * 2**20
_AS_STORED = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-notes")


def pushes_since(git: Git, tracking_ref: str, start: str, known: Collection[Push]) -> list[Push]:
    """The pushes from this folder since the branch was at `start`, oldest first, less the `known` ones.

    A teammate's pushes are not among them, since the reflog has those as fetches.
    """
    values = git.past_values(tracking_ref)[1:]  # Newest first. The last may be from before the log began.
    causes = git("log", "--walk-reflogs", *_AS_STORED, "--format=%gs", tracking_ref, "--").split("\n")
    pushes = []
    for (after, before), cause in zip(pairwise(values), causes, strict=False):
        if after == start:
            break
        if cause == "update by push" and (push := Push(before=before, after=after)) not in known:
            pushes.append(push)
    return pushes[::-1]


def commits_of(git: Git, pushes: list[Push], base_ref: str) -> list[Commit]:
    """The last few commits of these pushes, oldest first."""
    commits = []
    for push in pushes:
        for line in split(_log(git, push, base_ref, "-z", "--format=%H %s")):
            sha, _, subject = line.partition(" ")
            commits.append(Commit(sha=sha, subject=plain(subject, 120)))
    return commits[-MOST_COMMITS:]


def save_patch(git: Git, pushes: list[Push], base_ref: str, path: Path) -> None:
    """Save the commits with their diffs. A merge shows only what differs from git's own result, as in a conflict."""
    patch = b""
    for push in pushes:  # Through the file, since a patch may be too large for memory.
        _log(git, push, base_ref, "--patch", "--remerge-diff", "--format=medium", f"--output={path}")
        with path.open("rb") as file:
            patch += file.read(max(LARGEST_PATCH + 1 - len(patch), 0))
    is_cut = len(patch) > LARGEST_PATCH
    ending = f"\n[Cut at 5 MB. For all of it: git diff {pushes[0].before} {pushes[-1].after}]\n" if is_cut else ""
    path.write_text(printable(patch[:LARGEST_PATCH].decode(errors="replace")) + ending, "utf-8")


def _log(git: Git, push: Push, base_ref: str, *options: str) -> str:
    """`git log` of one push, without the commits that a merge of the base brought along."""
    base = [f"^{base_ref}"] if git.resolve(base_ref) else []
    return git("log", "--reverse", *_AS_STORED, *options, f"{push.before}..{push.after}", *base, "--")
