"""The kinds of task. All that differs between them is in this table."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from enqueue.ledger.events import Posted
from enqueue.ledger.records import Baseline, Run
from enqueue.ledger.states import TaskKind
from enqueue.settings import Settings
from worker.policy.reading import Counted, Reading


@dataclass(frozen=True)
class Limit:
    """The most runs since the last `retry`. Kinds that share a limit are counted together."""

    most: int
    of: str


@dataclass(frozen=True)
class AgentSpec:
    prompt: str
    own_command: Callable[[Settings], list[str]]  # The user's, for another agent than Claude Code.
    block: str  # The kind of block that makes a run done.
    limit: Limit

    @property
    def skill(self) -> str:
        return self.prompt.split()[0].removeprefix("/")


@dataclass(frozen=True)
class TaskSpec:
    doing: str
    writes: bool  # It pushes to the branch, so the person's work holds it.
    agent: AgentSpec | None


_FIXES, _REVIEWS = Limit(3, "fixes"), Limit(6, "reviews")
_FIXER = AgentSpec("/fix {pr}", lambda settings: settings.fix_command, "fix", _FIXES)
_REVIEWER = AgentSpec("/pr-review {pr}", lambda settings: settings.review_command, "pr-review", _REVIEWS)
_CHECKER = AgentSpec("/pr-review {pr} --check", lambda settings: settings.check_command, "pr-review", _REVIEWS)
TASKS = {
    TaskKind.FIX: TaskSpec("fixing", writes=True, agent=_FIXER),
    TaskKind.REVIEW: TaskSpec("reviewing", writes=False, agent=_REVIEWER),
    TaskKind.CHECK: TaskSpec("checking", writes=False, agent=_CHECKER),
    TaskKind.MERGE: TaskSpec("merging", writes=True, agent=None),
}
AGENTS = {kind: spec.agent for kind, spec in TASKS.items() if spec.agent}


def is_built_in(kind: TaskKind, settings: Settings) -> bool:
    return kind in AGENTS and settings.skills == "built-in" and not AGENTS[kind].own_command(settings)


def is_sandboxed(kind: TaskKind, settings: Settings) -> bool:
    return is_built_in(kind, settings) and settings.sandbox


def claim_of(kind: TaskKind, reading: Reading) -> str:
    """What a task answers. Each is answered once."""
    return f"{kind} {reading.pull.head} {reading.newest.idempotency_key.lower() if reading.newest else ''}"


def baseline_of(reading: Reading, tree: str = "") -> Baseline:
    blocks = [found.identity for found in reading.counted]
    return Baseline(head=reading.pull.head, labels=reading.pull.statuses, blocks=blocks, tree=tree)


def blocks_of(run: Run, reading: Reading) -> list[Counted]:
    """Those of the run's kind that have appeared since its claim."""
    if not run.baseline:
        return []
    known, new = Counter(run.baseline.blocks), []
    for found in reading.counted:
        known[found.identity] -= 1
        if known[found.identity] < 0 and found.block.kind == AGENTS[run.kind].block:
            new.append(found)
    return new


def posted_by(run: Run | None, reading: Reading) -> Posted:
    if not run or not (blocks := blocks_of(run, reading)):
        return Posted.NOTHING
    label = (blocks[-1].block.next.trigger_label or "ready").removeprefix("pr-status/")
    needs_no_label = blocks[-1].block.next.agent == "human" or blocks[-1] is not reading.counted[-1]
    return Posted.ALL if needs_no_label or label in reading.pull.statuses else Posted.BLOCK
