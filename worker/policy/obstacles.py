"""What the ledger knows that can stand between a decision and its task. Each check gives the decision instead."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from enqueue.ledger.events import Decision
from enqueue.ledger.orders import OrderKind
from enqueue.ledger.records import Record, Run
from enqueue.ledger.reports import report, resume, retry
from enqueue.ledger.states import Idle, Outcome, Reason, TaskKind
from enqueue.settings import Settings
from enqueue.times import local
from worker.policy.reading import Reading
from worker.policy.tasks import AGENTS, claim_of

_LEAST_BUDGET = 0.01
CONFIRM_A_CONFLICT_FOR = 30


@dataclass(frozen=True)
class Spend:
    """The state of this machine's money."""

    today: float
    limited_until: float  # By the provider's usage limit.


def takeover(record: Record, reading: Reading) -> Decision | None:
    """A person's /fix stands until a fix block or a new review comes."""
    if not (typed_at := record.taken_over_at):
        return None
    last = reading.last("pr-review", "fix")
    # Some forges keep whole seconds, so a fix block may seem a moment older than the /fix that made it.
    if last and last.at.timestamp() >= (int(typed_at) if last.block.kind == "fix" else typed_at):
        return None
    hand_back = retry(record.target.key, "To hand it back")
    if_overdue = report("A person typed /fix, and no fix has been reported.", hand_back)
    return Decision(Idle.WAIT, Reason.TAKEN_OVER, report("A person typed /fix.", hand_back), if_overdue=if_overdue)


def already_tried(record: Record, decision: Decision, reading: Reading) -> Decision | None:
    claim, last = claim_of(decision, reading), record.last_run
    if decision.findings and last and last.baseline and set(decision.findings) <= set(last.baseline.findings):
        claim = last.claim  # Some of its findings have gone since, and none is new.
    if claim not in record.claims:
        return None
    said = f"A {decision.action} of {reading.pull.head[:7]} was already tried"
    if outcomes := [run.outcome for run in record.runs if run.claim == claim]:
        said += f", and ended {outcomes[-1]}"
    return Decision(Idle.HOLD, Reason.ALREADY_TRIED, report(f"{said}.", retry(record.target.key)))


def unconfirmed_conflict(record: Record, reading: Reading) -> Decision | None:
    """For one that git can merge. Gitea also reports a conflict while it checks a PR whose base has moved."""
    is_waiting = (record.action, record.reason) == (Idle.WAIT, Reason.CONFLICTING)
    since = record.waiting_since if is_waiting else reading.at
    if record.target.checkout.repo.forge != "gitea" or reading.at - since >= CONFIRM_A_CONFLICT_FOR:
        return None
    said = f"The forge reports a conflict with {reading.pull.base} that git does not find. It may still be checking."
    return Decision(Idle.WAIT, Reason.CONFLICTING, report(said), unsure=True)


def run_limit(record: Record, kind: TaskKind, reading: Reading) -> Decision | None:
    """A resumed attempt is no new run. Nor is one that the provider refused, and that was never resumed."""
    limit = AGENTS[kind].limit
    alike = [run for run in record.runs if run.counts and AGENTS[run.kind].limit == limit]
    started = {run.claim: run.started_at for run in alike if run.outcome != Outcome.DEFERRED}
    count = _repairs_in_a_row(record, list(started.values()), reading) if kind == TaskKind.REPAIR else len(started)
    if count < limit.most:
        return None
    return Decision(Idle.HOLD, Reason.RUN_LIMIT, report(f"It has had {count} {limit.of}.", retry(record.target.key)))


def _repairs_in_a_row(record: Record, started: list[float], reading: Reading) -> int:
    """Since a person's last feedback or `retry`. The forge remembers them if the store is lost."""
    retried = [at for slot, at in record.ordered_at.items() if slot.startswith(OrderKind.RETRY)]
    since = max([*retried, *(each.at for each in reading.candidates if each.is_by_a_person)], default=0)
    posted = {answer.repair for answer in reading.answers.values() if answer.repair and answer.at > since}
    return max(len(posted), sum(at > since for at in started))


def paused(kind: TaskKind, until: float | None) -> Decision | None:
    if until is None:
        return None
    said = f"A {kind} is due, but pr-monitor is paused{'' if until == math.inf else f' until {local(until)}'}."
    return Decision(Idle.WAIT, Reason.PAUSED, report(said, resume()), retry_at=until)


def run_budget(settings: Settings, kind: TaskKind, spend: Spend, earlier_attempts: list[Run]) -> float:
    """The most that a run may spend, or 0 for no cap."""
    own, daily = settings.run_budget_usd, settings.daily_budget_usd
    if own:
        spent = sum(run.cost_usd or 0 for run in earlier_attempts)
        return max(min(own - spent, daily or own), _LEAST_BUDGET)
    # Another agent cannot be given a cap, and would be charged the whole of it.
    return max(daily - spend.today, _LEAST_BUDGET) if daily and not AGENTS[kind].own_command(settings) else 0


def no_money(settings: Settings, spend: Spend, budget: float, now: float) -> Decision | None:
    if spend.limited_until > now:
        said = f"The provider's usage limit is reached. No agent starts until {local(spend.limited_until)}."
        return Decision(Idle.WAIT, Reason.USAGE_LIMIT, report(said), retry_at=spend.limited_until)
    daily = settings.daily_budget_usd
    if not daily or (spend.today < daily and round(spend.today + budget, 6) <= daily):
        return None
    midnight = datetime.combine(date.fromtimestamp(now) + timedelta(days=1), time()).timestamp()
    said = (
        f"${spend.today:.2f} of today's ${daily:g} is spent or held by runs, which leaves no room for another. "
        f"Wait until {local(midnight)}, or raise daily_budget_usd."
    )
    return Decision(Idle.WAIT, Reason.BUDGET, report(said))
