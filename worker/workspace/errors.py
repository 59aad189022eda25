"""Why the work in a repository cannot go ahead."""

from enqueue.errors import Problem
from enqueue.programs import ProgramFailed


class DirtyWorktree(Problem):
    """A worktree of the PR's branch has uncommitted changes."""


class UnpushedCommits(Problem):
    """The person's copy of the PR's branch has commits that the remote lacks."""


class HeadMoved(Problem):
    """The remote branch is not at the commit that the forge named."""


class NoWorktree(Problem):
    """The PR conflicts with its base, and the person has not checked it out."""


class MergeConflict(Problem):
    """git cannot merge the base by itself."""


class SetupFailed(Problem):
    """`setup_command` failed, timed out or was called off."""


class NoCheckout(Problem):
    """The checkout from which the PR was enqueued is gone."""


class InUse(Problem):
    """Someone is working in the workspace that a run needs."""


class GitRefused(ProgramFailed):
    """A failure of git that, unlike most, is not temporary."""
