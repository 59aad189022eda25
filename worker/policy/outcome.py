"""How a run's end is judged, and what it does to the record."""

from collections import Counter

from enqueue.records import Baseline, Launch, Record, Run, Tick
from enqueue.settings import Settings
from enqueue.text import plain
from worker.policy.following import remember
from worker.policy.reading import Reading

MOST_RELAUNCHES = 3
APART = " · "  # Between the parts of a run's message. Where there is room, each gets a line.
PULL = "Your checkout needs a git pull."
_WHAT_HAPPENED = {
    "done": "It posted its block.",
    "no-skill": "The skill is not installed where the agent ran. Commit it to the branch; see pr-monitor doctor.",
    "denied": "It was denied what it needed. Add that to the skill's allowed-tools.",
    "needs-input": "It tried to ask a question.",
    "deferred": "The provider refused it.",
    "failed": "It failed.",
    "timed-out": "It ran out of time.",
    "cancelled": "It was cancelled.",
    "interrupted": "It was interrupted.",
    "no-progress": "It ended without posting a block that counts.",
}


def baseline_of(reading: Reading, tree: str) -> Baseline:
    blocks = [found.identity for found in reading.counted]
    return Baseline(head=reading.pull.head, labels=list(map(plain, reading.pull.statuses)), blocks=blocks, tree=tree)


def is_done(run: Run, before: Baseline, reading: Reading) -> bool:
    new_blocks = Counter(found.identity for found in reading.counted) - Counter(before.blocks)
    return any(block.startswith("fix " if run.action == "fix" else "pr-review ") for block in new_blocks)


def conclude(
    record: Record, launch: Launch, reading: Reading | None, tree: str, resume_at: float, settings: Settings, now: float
) -> Run:
    """Give the run its outcome. `reading` is None if the forge could not be asked; then no run is done."""
    run, before = record.runs[-1], launch.baseline
    after = baseline_of(reading, tree) if reading else None
    done = bool(reading and before and is_done(run, before, reading))
    run.outcome = "done" if done else launch.ending or "interrupted"
    run.ended_at = run.ended_at or now

    deferrals = sum(r.claim == run.claim and r.counts and r.outcome == "deferred" for r in record.runs)
    again = run.outcome == "deferred" and after == before and deferrals <= MOST_RELAUNCHES and not launch.cancelled
    if again and run.claim in record.claims:
        record.claims.remove(run.claim)
    advice = "It will be launched again." if again else f"To try again: pr-monitor retry {record.target.pr}"
    happened = _WHAT_HAPPENED[run.outcome] + ("" if reading else " The forge was not read afterwards.")
    run.message = plain(APART.join(filter(None, [happened, run.message, "" if done else advice])))

    record.launch, record.active_at = None, now
    record.note(f"{run.action} {run.outcome}", run.message, notify=not done)
    if reading:
        remember(record, reading)
    if record.action == "stop":
        return run
    record.action, record.reason, record.message = launch.action, launch.reason, run.message
    tick = Tick(target=launch.target, role=launch.role, once=launch.once)
    if again:
        record.ticks[launch.role] = tick.at(max(resume_at, now + settings.delay))
    elif done and settings.auto_review and not launch.once:
        record.ticks["fix"] = Tick(target=launch.target, role="fix").at(now)
    elif following := record.ticks.get("fix"):
        record.ticks["fix"] = Tick(target=following.target, role="fix", once=following.once).at(now + settings.delay)
    return run


def expire_launch(record: Record, box: str, settings: Settings, now: float) -> Record:
    """Stop waiting for another machine's run once its time-out has passed. Its claim stays."""
    launch = record.launch
    if launch and launch.target.checkout.box != box and now > launch.expires:
        ticks = dict(record.ticks)
        if record.running:
            conclude(record, launch, None, "", 0, settings, now)
        record.launch, record.ticks = None, ticks
    return record
