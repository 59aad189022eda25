"""Getting an order to the ledger: at once, or through a file in `home` while the store is away."""

import os
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from redis import RedisError

from enqueue.files import save_durably
from enqueue.home import private_folder
from enqueue.ledger.orders import Order
from enqueue.ledger.records import Record
from enqueue.ledger.store import Ledger
from enqueue.ledger.transitions import Superseded
from enqueue.settings import Settings


def submit(order: Order, ledger: Ledger, settings: Settings) -> Record | RedisError:
    """The record with the order applied, or why the order waits in the outbox."""
    try:
        return ledger.apply(order.target.key, order, settings)
    except RedisError as error:
        outbox = private_folder(private_folder(settings.home) / "outbox")
        save_durably(outbox / f"{order.at:017.6f}-{os.urandom(4).hex()}.json", order.model_dump_json())
        return error


def waiting(home: Path) -> dict[Path, Order | None]:
    """The outbox, oldest first. None stands for a file that this release cannot read; it is left alone."""
    orders: dict[Path, Order | None] = {}
    for path in sorted(home.glob("outbox/*.json")):
        try:
            orders[path] = Order.model_validate_json(path.read_bytes())
        except ValidationError:
            orders[path] = None
        except FileNotFoundError:
            continue
    return orders


def deliver(path: Path, order: Order, ledger: Ledger, settings: Settings) -> None:
    def require_news(record: Record) -> None:
        if order.is_outdated(record, time.time()):
            raise Superseded

    with suppress(Superseded):
        ledger.apply(order.target.key, order, settings, require_news)
    path.unlink(missing_ok=True)
