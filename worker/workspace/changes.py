"""Whether a worktree of the person's has changes. A plain `git status` would run their filters there."""

from enqueue.programs import ProgramFailed
from worker.workspace.checkout import UserCheckout
from worker.workspace.git import Git, split
from worker.workspace.scratch import scratch_repository

_FILE_MODES = ("100644", "100755")


def has_changes(checkout: UserCheckout, tree: Git, untracked: bool = False) -> bool:
    if tree.is_mid_operation():
        return True
    options = ("--no-renames", "--ignore-submodules=dirty", f"--untracked-files={'normal' if untracked else 'no'}")
    edited = {}  # For each file that looks edited, the id of its blob in the index.
    for entry in split(tree("status", "--porcelain=v2", "-z", *options, config=_filters_off(tree))):
        if not entry.startswith("1 .M "):  # It is staged, deleted, in conflict or untracked.
            return True
        _, _, submodule_state, _, indexed_mode, mode, _, indexed_id, path = entry.split(" ", 8)
        if submodule_state.startswith("S"):
            if _has_commits_of_its_own(Git(tree.folder / path), indexed_id):
                return True
        elif mode == indexed_mode and mode in _FILE_MODES:
            edited[path] = indexed_id
        else:
            return True
    if edited and _differ_after_filtering(checkout, tree, edited):
        return True
    return any(has_changes(_checkout_of(inner, checkout), inner, untracked) for inner in tree.checked_out_submodules())


def _filters_off(tree: Git) -> list[str]:
    filters = {key.rpartition(".")[0] for key, _ in tree.config() if key.startswith("filter.")}
    return [f"{name}.{setting}" for name in filters for setting in ("clean=", "process=", "required=false")]


def _has_commits_of_its_own(submodule: Git, recorded: str) -> bool:
    """False for a submodule that was merely not updated after a pull."""
    return bool(submodule("rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--not", recorded, "--remotes"))


def _differ_after_filtering(checkout: UserCheckout, tree: Git, indexed: dict[str, str]) -> bool:
    """Whether any file really differs from its blob.

    With its filter off, a file of LFS or git-crypt looks edited as soon as it is touched.
    """
    attributes = split(tree("check-attr", "--stdin", "-z", "filter", stdin="\0".join(indexed)))
    filters = attributes[2::3]  # Each answer is a path, the attribute's name and its value.
    if "unspecified" in filters or "unset" in filters:
        return True
    with scratch_repository(checkout, tree("rev-parse", "HEAD")) as scratch:
        try:
            return any(
                scratch("hash-object", f"--path={path}", "--", str(tree.folder / path)) != blob
                for path, blob in indexed.items()
            )
        except ProgramFailed:  # The filter works only in their worktree, so we cannot tell.
            return True


def _checkout_of(submodule: Git, parent: UserCheckout) -> UserCheckout:
    return UserCheckout(submodule.own_git_dir(), parent.remote, submodule.folder.resolve())
