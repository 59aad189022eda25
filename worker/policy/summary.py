"""What the ledger keeps of a reading."""

from enqueue.ledger.records import HISTORY, PullSummary, Step
from enqueue.text import plain
from worker.policy.reading import Reading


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
        digest=pull.digest,
        progress=plain(f"{pull.head} {pull.statuses} {len(reading.counted)}"),
    )
