"""Where the money went. A run that has reported no cost holds its whole budget."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta

from enqueue.ledger import storage
from enqueue.ledger.store import Ledger


@dataclass
class Total:
    runs: int = 0
    usd: float = 0
    held_usd: float = 0  # The part of `usd` that no run has reported.


@dataclass
class Spending:
    days: dict[str, Total] = field(default_factory=lambda: defaultdict(Total))
    repos: dict[str, Total] = field(default_factory=lambda: defaultdict(Total))
    prs: dict[str, Total] = field(default_factory=lambda: defaultdict(Total))
    total: Total = field(default_factory=Total)


UNKNOWN = "(no longer on record)"


def charges_by_day(ledger: Ledger, days: int) -> dict[date, dict[str, float]]:
    """What each run of this box was charged, by its id. The last day is today."""
    dates = [date.today() - timedelta(days=ago) for ago in reversed(range(days))]
    with ledger.redis.pipeline(transaction=False) as pipe:
        for day in dates:
            pipe.hgetall(storage.spend_key(ledger.box, day))
        stored = zip(dates, pipe.execute(), strict=True)
    return {day: {run.decode(): float(usd) for run, usd in charges.items()} for day, charges in stored}


def spending(ledger: Ledger, days: int) -> Spending:
    owners = {
        run.id: (record.target.checkout.repo.name, record.target.key, run.cost_usd is None)
        for record in ledger.records(ledger.all_keys())
        for run in record.runs
    }
    found = Spending()
    for day, charges in charges_by_day(ledger, days).items():
        for run_id, usd in charges.items():
            repo, pr, is_held = owners.get(run_id, (UNKNOWN, UNKNOWN, False))
            for total in (found.days[str(day)], found.repos[repo], found.prs[pr], found.total):
                total.runs += 1
                total.usd = round(total.usd + usd, 6)
                total.held_usd = round(total.held_usd + usd * is_held, 6)
    return found
