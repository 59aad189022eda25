"""What the ledger keeps of a reading."""

from enqueue.ledger.records import HISTORY, PullSummary, Step
from enqueue.text import plain
from worker.policy.blockers import blockers
from worker.policy.commit_findings import checks_digest
from worker.policy.reading import Reading

# Past these, checks are left to the routine ticks.
LONGEST_CI = 2 * 3600
CI_STARTS_WITHIN = 120


def summary_of(reading: Reading) -> PullSummary:
    pull = reading.pull
    steps = [
        Step(name=found.block.phase, verdict=found.block.verdict, at=found.at.timestamp())
        for found in reading.counted[-HISTORY:]
        if found.block.kind in ("ship", "fix", "pr-review")
    ]
    return PullSummary(
        title=plain(pull.title, 200),
        url=plain(pull.url, 500) if pull.url.startswith(("https://", "http://")) else "",
        round=reading.round,
        steps=steps,
        branch=reading.branch,
        is_open=pull.state == "open",
        is_merged=pull.state == "merged",
        digest=pull.digest,
        progress=plain(f"{pull.head} {pull.statuses} {len(reading.counted)}"),
        blockers=list(blockers(reading)),
        checks=checks_digest(reading.ci.checks) if reading.ci.was_read else "",
        watch_checks_for=_watch_checks_for(reading),
    )


def _watch_checks_for(reading: Reading) -> float:
    ci, answers = reading.ci, (each.answer for each in reading.candidates if each.answer)
    if ci.is_pending or any(answer.outcome == "rerun" for answer in answers):
        return LONGEST_CI
    return CI_STARTS_WITHIN if ci.was_read and not ci.checks else 0
