"""Why the work in a repository cannot go ahead."""

from enqueue.errors import Problem
from enqueue.programs import ProgramFailed


class DirtyWorktree(Problem):
    pass


class UnpushedCommits(Problem):
    pass


class HeadMoved(Problem):
    pass


class NoWorktree(Problem):
    pass


class MergeConflict(Problem):
    pass


class SetupFailed(Problem):
    pass


class NoCheckout(Problem):
    pass


class InUse(Problem):
    pass


class GitRefused(ProgramFailed):
    """Unlike most of git's failures, this one will not pass by itself."""
