"""Faults that come at random while the stories go on."""

import random
import signal
import time
from collections import Counter

import psutil

from tests.support.outages import Outages
from tests.support.world import signal_all

KILLS = ["supervisor", "ticks", "runs", "store", "everything"]
OUTAGES = ["forge_outage", "git_outage", "lost_answers"]
FAULTS = [*KILLS, *OUTAGES, "stalled_store"]
GAP, OUTAGE = (10, 25), (3, 8)  # The least and the most seconds.


class Faults:
    """The seed gives their order, their gaps and their lengths. Each comes once before any comes again."""

    def __init__(self, stage, seed):
        self.stage, self.world, self.random = stage, stage.world, random.Random(seed)
        self.brought, self._coming = Counter(), []
        self._due = time.monotonic() + self.random.uniform(*GAP)

    def bring_one_if_due(self):
        if time.monotonic() < self._due:
            return
        self._coming = self._coming or self.random.sample(FAULTS, len(FAULTS))
        self.brought[fault := self._coming.pop()] += 1
        if fault in KILLS:
            self._kill(fault)
        elif fault in OUTAGES:
            self.stage.network.fail(fault, self.random.uniform(*OUTAGE))
        else:
            Outages(self.world).stalled_store(None)
        self._due = time.monotonic() + self.random.uniform(*GAP)

    def _kill(self, victim):
        world = self.world
        parts = {name: world.until(lambda name=name: world.part(name)) for name in ("ticks", "runs", "store")}
        parts["supervisor"] = psutil.Process(world.service.pid)
        doomed = list(parts.values()) if victim == "everything" else [parts[victim]]
        for number in (signal.SIGSTOP, signal.SIGKILL):  # So that none of them outlives another.
            signal_all(doomed, number)
        if parts["supervisor"] in doomed:  # As a service manager would.
            world.service.wait()
            world.up(wait=False)
