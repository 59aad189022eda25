"""Whether the service is doing its job."""

import time

from redis import RedisError

from enqueue.ledger.store import Ledger

OVERDUE_TICK = 60
STORE_IS_AWAY = "The service is down, so only the outbox can be shown. Start it with: pr-monitor up"


def health(ledger: Ledger) -> str | None:
    """What is wrong, or None."""
    try:
        if not ledger.pulse("ticks"):
            return "The service is down. Start it with: pr-monitor up"
        if not ledger.pulse("runs"):
            return "The service's run workers are down. See its log, or restart it."
        late = ledger.due("ticks", time.time() - OVERDUE_TICK)
        if any(ledger.records(late.values())):  # The tick of a record that cannot be read is no fault of the service.
            return f"{len(late)} tick(s) are over a minute late. See the service's log, or restart it."
    except RedisError:
        return STORE_IS_AWAY
    return None
