"""What a decision does to the record: the state shown, the notification, and the next tick."""

from dataclasses import replace

from enqueue.records import HISTORY, Launch, Pending, Recheck, Record, Step, Tick
from enqueue.settings import Settings
from enqueue.text import plain
from enqueue.times import span
from worker.policy.decision import Decision
from worker.policy.messages import what_is_missing
from worker.policy.obstacles import WAITS
from worker.policy.reading import Reading

MOST_LOOKS, LOOK_AGAIN_AFTER = 5, 10
RECHECK_EVERY = 30
FIRST_BACKOFF, FEWEST_TRIES = 5, 10
_CAN_BE_OVERDUE = ("awaiting-review", "awaiting-check", "taken-over")


def settle(
    record: Record, work: Pending, decision: Decision, reading: Reading | None, settings: Settings, now: float
) -> Decision:
    """Enter the decision that `work` came to, and return it as it was entered."""
    if reading:
        remember(record, reading)
    decision = _with_patience(record, work, decision, reading, settings, now)
    looks = work.looks if isinstance(work, Tick) else 0
    looks_again = decision.unsure and looks < MOST_LOOKS and not decision.acts
    show(record, decision, final=not looks_again)

    if decision.action == "stop":
        record.ticks = {role: tick for role, tick in record.ticks.items() if not tick.routine}
        if reading and reading.pull.state != "open":
            record.end_launch()
        return decision
    if decision.acts:
        same, expires = work.model_dump(include=set(Pending.model_fields)), now + settings.agent_timeout
        record.launch = Launch(**same, action=decision.action, reason=decision.reason, expires=expires).at(now)

    tick = Tick(target=work.target, role=work.role, once=work.once)
    if looks_again:
        tick.looks, tick.routine, due = looks + 1, work.follows, now + LOOK_AGAIN_AFTER
    elif _backs_off(record, work, decision):
        tick.tries, due = work.tries + 1, max(now + backoff(work.tries, settings), decision.retry_at)
    elif work.follows and reading and decision.reason in ("dirty-worktree", "unpushed-commits"):
        tick.recheck = Recheck(branch=reading.branch, until=now + settings.follow_every)
        tick.routine, due = True, now + min(RECHECK_EVERY, settings.follow_every)
    elif work.follows:
        tick.routine, due = True, now + settings.follow_every
    else:
        return decision
    if work.role not in record.ticks or record.ticks[work.role].routine:  # A newer enqueue keeps its time.
        record.ticks[work.role] = tick.at(due)
    return decision


def backoff(tries: int, settings: Settings) -> float:
    return min(FIRST_BACKOFF * 2.0 ** min(tries, 20), settings.follow_every)


def remember(record: Record, reading: Reading) -> None:
    pull = reading.pull
    record.title, record.round, record.glance = plain(pull.title, 200), reading.round, pull.digest
    record.url = plain(pull.url, 500) if pull.url.startswith(("https://", "http://")) else ""
    record.steps = [
        Step(name=found.block.phase, verdict=found.block.verdict, at=found.comment.created_at.timestamp())
        for found in reading.counted[-HISTORY:]
        if found.block.kind in ("ship", "fix", "pr-review")
    ]


def show(record: Record, decision: Decision, final: bool = True) -> None:
    """Make this the PR's state. A hold or stop is notified once, whatever passing waits come between."""
    state = f"{decision.action} {decision.reason}"
    news = final and decision.action in ("hold", "stop") and state != record.told
    if news or (decision.action, decision.reason) != (record.action, record.reason):
        record.note(state, decision.message, notify=news)
    if news or (decision.action == "wait" and decision.reason not in WAITS):
        record.told = state
    record.action, record.reason, record.message = decision.action, decision.reason, plain(decision.message)


def _backs_off(record: Record, work: Pending, decision: Decision) -> bool:
    """An obstacle is tried again soon, unless it is work on this very PR, whose end following will notice."""
    in_flux = decision.reason == "taken-over" or (decision.reason == "busy" and record.launch)
    return decision.reason in WAITS and not (in_flux and work.follows)


def _with_patience(
    record: Record, work: Pending, decision: Decision, reading: Reading | None, settings: Settings, now: float
) -> Decision:
    """No wait is silent for ever: it becomes overdue, and in the end we give up."""
    if reading:
        situation = f"{decision.reason} {reading.pull.head} {reading.pull.statuses} {len(reading.counted)}"
        if plain(situation) != record.situation:
            record.situation, record.situation_at = plain(situation), now
    # A laptop that wakes after days has no network at first. That must not pass for "nothing to do".
    may_pass = _backs_off(record, work, decision) and work.tries < FEWEST_TRIES
    idle = decision.action in ("wait", "hold") and not record.launch and not may_pass
    if idle and now - record.active_at >= settings.follow_for:
        again = f"To follow it again: enqueue-monitor {record.target.pr}"
        message = f"Nothing to do for {span(now - record.active_at)} (last seen: {decision.reason}). {again}"
        return Decision("stop", "gave-up", message)
    waited = now - record.situation_at
    if reading and decision.reason in _CAN_BE_OVERDUE and waited >= settings.overdue_after:
        message = f"No change for {span(waited)}. {what_is_missing(decision.reason, reading)}"
        return replace(decision, action="hold", reason="overdue", message=message)
    return decision
