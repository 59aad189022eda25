"""What people ask of the service, and what each order does to a PR's record."""

import time
from typing import Literal

from pydantic import Field

from enqueue.records import Record, Role, Stored, Target, Tick
from enqueue.times import soon


class Order(Stored):
    format: Literal[1] = 1
    kind: Literal["enqueue", "retry", "cancel", "takeover"]
    target: Target
    role: Role = "fix"
    delay: float = 0
    once: bool = False
    at: float = Field(default_factory=time.time)

    @property
    def _slot(self) -> str:
        return f"{self.kind} {self.role}"

    def is_outdated(self, record: Record) -> bool:
        """For an order that waited in the outbox: it was applied already, or a later one undid it."""
        rivals = {
            "enqueue": [self._slot, f"retry {self.role}", "cancel fix"],
            "retry": [self._slot, "cancel fix"],
            "cancel": [slot for slot in record.ordered_at if not slot.startswith("takeover")],
            "takeover": [self._slot],
        }
        return any(record.ordered_at.get(slot, 0) >= self.at for slot in rivals[self.kind])

    def apply(self, record: Record) -> Record:
        record.ordered_at[self._slot] = self.at
        match self.kind:
            case "enqueue":
                record.note("enqueued", f"A {self.role} tick is due {soon(self.delay)}.")
                self._tick(record)
            case "retry":
                record.note("retry", "The claims and the run counts are cleared.")
                record.claims, record.taken_over_at, record.situation, record.told = [], None, "", ""
                for run in record.runs:
                    run.counts = False
                self._tick(record)
            case "cancel":
                record.ticks = {}
                record.end_launch()
                record.action, record.reason = "stop", "cancelled"
                record.message = f"Cancelled. To follow it again: enqueue-monitor {self.target.pr}"
                record.note("stop cancelled", record.message)
            case "takeover":
                record.note("taken over", "A person typed /fix.")
                record.taken_over_at = self.at
        return record

    def _tick(self, record: Record) -> None:
        record.target, record.active_at = self.target, time.time()
        tick = Tick(target=self.target, role=self.role, once=self.once)
        record.ticks[self.role] = tick.at(self.at + self.delay)
        if record.action == "stop":
            record.action = record.reason = record.message = None
