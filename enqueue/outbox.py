"""Getting an order to the ledger: at once, or through a file in `home` while the store is away."""

import os
from pathlib import Path

from pydantic import ValidationError
from redis import RedisError

from enqueue.home import private_folder
from enqueue.ledger import Ledger
from enqueue.orders import Order
from enqueue.records import Record


def submit(order: Order, ledger: Ledger, home: Path) -> Record | RedisError:
    """The record with the order applied, or why the order waits in the outbox."""
    try:
        return ledger.update(order.target, order.apply)
    except RedisError as error:
        _save(order, private_folder(private_folder(home) / "outbox"))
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


def deliver(path: Path, order: Order, ledger: Ledger) -> None:
    ledger.update(order.target, lambda record: order.is_outdated(record) or order.apply(record))
    path.unlink(missing_ok=True)


def _save(order: Order, outbox: Path) -> None:
    draft = outbox / f"{order.at:017.6f}-{os.urandom(4).hex()}.part"
    with draft.open("x", encoding="utf-8") as file:
        file.write(order.model_dump_json())
        file.flush()
        os.fsync(file.fileno())
    draft.rename(draft.with_suffix(".json"))
    folder = os.open(outbox, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
