"""What can stand between a decision and its action, and the part of it that the ledger knows."""

from datetime import date, datetime, time, timedelta

from enqueue.errors import Problem
from enqueue.records import Record
from enqueue.settings import Settings
from enqueue.times import local
from worker.policy.decision import Decision
from worker.policy.reading import Reading

WAITS = {"busy", "head-moved", "taken-over", "usage-limit", "budget", "forge-unreachable"}
MOST_FIXES, MOST_OTHER_RUNS = 3, 6


class Obstacle(Problem):
    def __init__(self, reason: str, message: str, retry_at: float = 0) -> None:
        super().__init__(message)
        action = "wait" if reason in WAITS else "stop" if reason == "not-found" else "hold"
        self.decision = Decision(action, reason, message, retry_at=retry_at)


def busy(record: Record) -> Obstacle:
    pr, state = record.target.pr, "running" if record.running else "queued"
    return Obstacle("busy", f"An agent is {state} for it. To follow it: pr-monitor logs {pr} -f")


def check_takeover(record: Record, reading: Reading) -> None:
    """A person's /fix stands until a fix block or a new review comes."""
    if not (typed_at := record.taken_over_at):
        return
    last = reading.last("pr-review", "fix")
    # Some forges keep whole seconds, so a fix block may seem a moment older than the /fix that made it.
    if last and last.comment.created_at.timestamp() >= (int(typed_at) if last.block.kind == "fix" else typed_at):
        return
    raise Obstacle("taken-over", f"A person typed /fix. To hand it back: pr-monitor retry {record.target.pr}")


def claim_of(action: str, reading: Reading) -> str:
    return f"{action} {reading.pull.head} {reading.newest.idempotency_key.lower() if reading.newest else ''}"


def check_claim(record: Record, action: str, reading: Reading) -> None:
    again = f"To try again: pr-monitor retry {record.target.pr}"
    claim = claim_of(action, reading)
    if claim in record.claims:
        ended = "".join([f", and ended {run.outcome}" for run in record.runs if run.claim == claim][-1:])
        raise Obstacle("already-tried", f"A {action} of {reading.pull.head[:7]} was already tried{ended}. {again}")
    fixing = action == "fix"
    alike = [r for r in record.runs if r.counts and r.outcome != "deferred" and (r.action == "fix") == fixing]
    if action != "merge" and len(alike) >= (MOST_FIXES if fixing else MOST_OTHER_RUNS):
        raise Obstacle("run-limit", f"It has had {len(alike)} {'fixes' if fixing else 'reviews'}. {again}")


def run_budget(settings: Settings) -> float:
    """The most that one run may spend, or 0 for no cap."""
    return min(settings.run_budget_usd, settings.daily_budget_usd or settings.run_budget_usd)


def check_spend(settings: Settings, spent: float, paused_until: float, now: float) -> None:
    if paused_until > now:
        message = f"The provider's usage limit is reached. No agent starts until {local(paused_until)}."
        raise Obstacle("usage-limit", message, retry_at=paused_until)
    daily = settings.daily_budget_usd
    if daily and (spent >= daily or spent + run_budget(settings) > daily):
        midnight = datetime.combine(date.fromtimestamp(now) + timedelta(days=1), time()).timestamp()
        raise Obstacle(
            "budget",
            f"${spent:.2f} of today's ${daily:g} is spent or held by runs, which leaves no room for another. "
            f"Wait until {local(midnight)}, or raise daily_budget_usd.",
        )
