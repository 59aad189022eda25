"""Why the work in a repository cannot go ahead."""

from enqueue.errors import Problem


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
