"""What each foreseen error means for the PR. Any other is a fault of ours, and fails the job."""

from enqueue.ledger.events import Decision
from enqueue.ledger.records import Record
from enqueue.ledger.reports import report
from enqueue.ledger.states import Idle, Reason
from enqueue.programs import ProgramFailed
from worker.agent.sandbox import NoSandbox
from worker.forges import errors as forge
from worker.workspace import errors as git

# The first match counts. A wait that lasts is escalated by `enqueue/ledger/on_decisions.py`.
_MEANINGS: dict[type[Exception], tuple[Idle, Reason]] = {
    forge.BadCertificate: (Idle.HOLD, Reason.FORGE_UNREACHABLE),
    forge.Unreachable: (Idle.WAIT, Reason.FORGE_UNREACHABLE),
    forge.NotFound: (Idle.STOP, Reason.NOT_FOUND),
    forge.TokenRefused: (Idle.HOLD, Reason.FORGE_REFUSED),
    forge.BadRequest: (Idle.HOLD, Reason.FORGE_REFUSED),
    forge.TooLarge: (Idle.HOLD, Reason.TOO_LARGE),
    git.NoCheckout: (Idle.HOLD, Reason.NO_CHECKOUT),
    git.DirtyWorktree: (Idle.HOLD, Reason.DIRTY_WORKTREE),
    git.UnpushedCommits: (Idle.HOLD, Reason.UNPUSHED_COMMITS),
    git.HeadMoved: (Idle.WAIT, Reason.HEAD_MOVED),
    git.InUse: (Idle.WAIT, Reason.BUSY),
    git.NoWorktree: (Idle.HOLD, Reason.NO_WORKTREE),
    git.MergeConflict: (Idle.HOLD, Reason.MERGE_CONFLICT),
    git.SetupFailed: (Idle.HOLD, Reason.SETUP_FAILED),
    NoSandbox: (Idle.HOLD, Reason.NO_SANDBOX),
    git.GitRefused: (Idle.HOLD, Reason.GIT_FAILED),
    ProgramFailed: (Idle.WAIT, Reason.GIT_FAILED),
}
FORESEEN = tuple(_MEANINGS)


def decision_for(error: Exception, record: Record | None) -> Decision:
    action, reason = next(meaning for kind, meaning in _MEANINGS.items() if isinstance(error, kind))
    if (
        reason == Reason.NOT_FOUND and record and record.pull
    ):  # It was read before, so the forge may be having a bad moment.
        action = Idle.WAIT
    retry_at = error.retry_at if isinstance(error, forge.Unreachable) else 0
    return Decision(action, reason, report(str(error)), retry_at=retry_at)
