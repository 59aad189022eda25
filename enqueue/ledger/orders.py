"""What people ask of the service."""

from enum import StrEnum
from typing import Literal

from enqueue.ledger.records import Record
from enqueue.ledger.states import Role
from enqueue.targets import Stored, Target


class OrderKind(StrEnum):
    ENQUEUE = "enqueue"
    RETRY = "retry"
    CANCEL = "cancel"
    TAKEOVER = "takeover"


class Order(Stored):
    format: Literal[1, 2] = 2  # An order is the same in both.
    kind: OrderKind
    target: Target
    role: Role = Role.FIX
    delay: float = 0
    once: bool = False
    at: float

    @property
    def slot(self) -> str:
        """Its key in `Record.ordered_at`."""
        return f"{self.kind} {self.role}"

    def is_outdated(self, record: Record, now: float) -> bool:
        """For an order that waited in the outbox: it was applied already, or a later one undid it."""
        cancel = f"{OrderKind.CANCEL} {Role.FIX}"
        rivals = {
            OrderKind.ENQUEUE: [self.slot, f"{OrderKind.RETRY} {self.role}", cancel],
            OrderKind.RETRY: [self.slot, cancel],
            OrderKind.CANCEL: [slot for slot in record.ordered_at if not slot.startswith(OrderKind.TAKEOVER)],
            OrderKind.TAKEOVER: [self.slot],
        }
        # A rival from the future was given before the clock was set back.
        return any(self.at <= record.ordered_at.get(slot, 0) <= max(now, self.at) for slot in rivals[self.kind])
