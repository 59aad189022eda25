"""The kinds of task. All that differs between them is in this table."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from enqueue.ledger.events import Decision, Posted
from enqueue.ledger.records import Baseline, Run
from enqueue.ledger.states import TaskKind
from enqueue.settings import Settings
from worker.policy.feedback import awaits_our_reply, thread_of, thread_prefix
from worker.policy.posts import short_hash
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
    posts: str  # The kind of post, and of block, that makes a run done.
    limit: Limit

    @property
    def skill(self) -> str:
        return self.prompt.split()[0].removeprefix("/")


@dataclass(frozen=True)
class TaskSpec:
    doing: str
    writes: bool  # It pushes to the branch, so the person's work holds it.
    agent: AgentSpec | None


_FIXES, _REVIEWS, _REPAIRS = Limit(3, "fixes"), Limit(6, "reviews"), Limit(5, "repairs in a row")
_FIXER = AgentSpec("/fix {pr}", lambda settings: settings.fix_command, "fix", _FIXES)
_REVIEWER = AgentSpec("/pr-review {pr}", lambda settings: settings.review_command, "pr-review", _REVIEWS)
_CHECKER = AgentSpec("/pr-review {pr} --check", lambda settings: settings.check_command, "pr-review", _REVIEWS)
_REPAIRER = AgentSpec("/repair {pr}", lambda settings: [], "repair", _REPAIRS)
TASKS = {
    TaskKind.FIX: TaskSpec("fixing", writes=True, agent=_FIXER),
    TaskKind.REVIEW: TaskSpec("reviewing", writes=False, agent=_REVIEWER),
    TaskKind.CHECK: TaskSpec("checking", writes=False, agent=_CHECKER),
    TaskKind.MERGE: TaskSpec("merging", writes=True, agent=None),
    TaskKind.REPAIR: TaskSpec("repairing", writes=True, agent=_REPAIRER),
}
AGENTS = {kind: spec.agent for kind, spec in TASKS.items() if spec.agent}


def agents_in_use(settings: Settings) -> list[TaskKind]:
    return [kind for kind in AGENTS if kind != TaskKind.REPAIR or settings.repairs]


def is_built_in(kind: TaskKind, settings: Settings) -> bool:
    is_chosen = settings.skills == "built-in" or kind == TaskKind.REPAIR
    return kind in AGENTS and is_chosen and not AGENTS[kind].own_command(settings)


def is_sandboxed(kind: TaskKind, settings: Settings) -> bool:
    return is_built_in(kind, settings) and settings.sandbox


def claim_of(decision: Decision, reading: Reading) -> str:
    """What a task answers. Each is answered once."""
    block = reading.newest.idempotency_key.lower() if reading.newest else ""
    return (
        f"{decision.action} {reading.pull.head} {short_hash(sorted(decision.findings)) if decision.findings else block}"
    )


def baseline_of(decision: Decision, reading: Reading, tree: str = "") -> Baseline:
    return Baseline(
        head=reading.pull.head,
        labels=reading.pull.statuses,
        blocks=[found.identity for found in reading.counted],
        tree=tree,
        findings=list(decision.findings),
        repairs=sorted({answer.repair for answer in reading.answers.values() if answer.repair}),
    )


def blocks_of(run: Run, reading: Reading) -> list[Counted]:
    """Those of the run's kind that have appeared since its claim."""
    if not run.baseline:
        return []
    known, new = Counter(run.baseline.blocks), []
    for found in reading.counted:
        known[found.identity] -= 1
        if known[found.identity] < 0 and found.block.kind == AGENTS[run.kind].posts:
            new.append(found)
    return new


def posted_by(run: Run | None, reading: Reading) -> Posted:
    if run and run.baseline and run.kind == TaskKind.REPAIR:
        return _posted_by_a_repair(run.baseline, reading)
    if not run or not (blocks := blocks_of(run, reading)):
        return Posted.NOTHING
    label = (blocks[-1].block.next.trigger_label or "ready").removeprefix("pr-status/")
    needs_no_label = blocks[-1].block.next.agent == "human" or blocks[-1] is not reading.counted[-1]
    return Posted.ALL if needs_no_label or label in reading.pull.statuses else Posted.BLOCK


def _posted_by_a_repair(baseline: Baseline, reading: Reading) -> Posted:
    """Its replies follow its comment."""
    answered = [key for key, answer in reading.answers.items() if answer.repair not in ("", *baseline.repairs)]
    if not answered:
        return Posted.NOTHING
    threads = {thread_prefix(thread): thread for thread in reading.feedback.threads}
    lacks_a_reply = any((thread := thread_of(key, threads)) and awaits_our_reply(thread, key) for key in answered)
    return Posted.BLOCK if lacks_a_reply else Posted.ALL
