"""The fault test: kill the real service, or bring an outage on it, again and again while PRs go through. Then count.

Launches are counted from the scripted agent's own record. `python -m tests.support.faults` is the long form.
"""

import argparse
import itertools
import os
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from redis import RedisError

from tests.support.builders import Pull
from tests.support.outages import LAG, OUTAGES, outages
from tests.support.world import World, is_alive, signal_all

VICTIMS = ["supervisor", "ticks", "runs", "store", "everything"]
MOMENTS = ["enqueuing", "scheduled", "reading", "queued", "claimed", "working", "judging", "random"]


def is_for_a_repair(number):
    return number % 3 == 0


class Trial:
    def __init__(self, world, seed, idlers=0.3):
        self.world, self.random, self.numbers = world, random.Random(seed), itertools.count(1)
        self.acknowledged, self.faults, self.recoveries, self.sweeps = [], Counter(), [], []
        self.pulls, self.caught, self.idlers, self.idle = {}, 0, idlers, set()
        world.configure(forge_lag=2 * LAG, overdue_after="30d", follow_for="30d")
        world.configure(delay="1s", follow_every="40s", watch_every="1s", run_budget_usd=0, daily_budget_usd=0)
        self.scripts = {"fix": ["note_rivals", ["leave_strays", False], ["work", 0.3], "finish_fix"]}
        self.scripts["repair"] = [*self.scripts["fix"][:3], "finish_repair"]
        world.configure(auto_fix=["ci"], sandbox=False)
        world.forge.accepts_writes = True
        world.script(**self.scripts)

    def run(self, plan):
        with outages(self.world) as self.outages:
            self.world.up()
            for fault, moment in plan:
                self.one_fault(fault, moment)
            return self.count()

    def one_fault(self, fault, moment):
        world, number = self.world, next(self.numbers)
        self.pulls[number] = world.open_pr(number).check("tests") if is_for_a_repair(number) else world.reviewed(number)
        if self.random.random() < self.idlers:  # An agent that achieves nothing leaves the gate open behind it.
            self.scripts[f"fix_{number}"] = self.scripts[f"repair_{number}"] = self.scripts["fix"][:3]
            self.idle.add(number)
            world.script(**self.scripts)
        caller = world.spawn("enqueue-monitor", number, "--delay", "1s" if moment == "scheduled" else "0")
        self.caught += self.await_moment(moment, number)
        self.faults[fault] += 1
        if fault in VICTIMS:
            self.kill(fault)
        else:
            getattr(self.outages, fault)(number)
            self.await_a_tick(timeout=60)
        if caller.wait() == 0:
            self.acknowledged.append(number)

    def await_moment(self, moment, number):
        """Whether the step was caught in the act. Some last a few milliseconds, and may slip by."""
        world, reads = self.world, len(self.world.forge.requests)
        if moment in ("enqueuing", "random"):
            time.sleep(self.random.uniform(0.15, 0.35) if moment == "enqueuing" else self.random.uniform(0, 2))
            return True
        signs = {
            "scheduled": lambda r: True,
            "reading": lambda r: any(f'"n": {number},'.encode() in q.body for q in world.forge.requests[reads:]),
            "queued": lambda r: r.launch,
            "claimed": lambda r: r.running,
            "working": lambda r: any(stray["pr"] == number for stray in world.agent_events("stray")),
            "judging": lambda r: r.launch and r.launch.phase.name == "judging",
        }
        deadline, record = time.monotonic() + 60, None
        while time.monotonic() < deadline:
            with suppress(RedisError):
                record = world.ledger.find(f"github.com/acme/widgets#{number}")
            if record:
                if record.runs and not record.launch:
                    return False
                if signs[moment](record):
                    return True
            time.sleep(0.004)
        return False

    def kill(self, victim):
        world = self.world
        parts = {name: world.until(lambda name=name: world.part(name)) for name in ("ticks", "runs", "store")}
        parts["supervisor"] = psutil.Process(world.service.pid)
        doomed = list(parts.values()) if victim == "everything" else [parts[victim]]
        strays = (
            [entry["pid"] for entry in world.agent_events("stray")[-4:]] if victim not in ("ticks", "store") else []
        )
        for signal_number in (signal.SIGSTOP, signal.SIGKILL):  # So that none of them outlives another.
            signal_all(doomed, signal_number)
        if parts["supervisor"] in doomed:
            world.service.wait()
            world.up(wait=False)
            doomed = parts.values()  # They end with it, and the probe below must be left to their successors.
        restarted = time.time()
        world.until(lambda: not any(map(is_alive, (process.pid for process in doomed))))
        self.await_a_tick()
        self.recoveries.append(time.time() - restarted)
        world.until(lambda: not any(map(is_alive, strays)))
        self.sweeps.append(time.time() - restarted)

    def await_a_tick(self, timeout=40):
        """One that is due now shows when ticks are firing again."""
        probe = self.world.forge.add(Pull(1_000_000 + self.faults.total(), state="closed")).number
        self.world.enqueue(probe)
        self.world.until(
            lambda: getattr(self.world.ledger.find(f"github.com/acme/widgets#{probe}"), "ticked_at", 0), timeout
        )

    def count(self):
        world = self.world

        def fresh_starts():
            return Counter(start["pr"] for start in world.agent_events() if not start["resumes"])

        def is_where_it_should_be(record):
            """After a tick that followed its last run, which is the one that could launch it again."""
            done = "awaiting-merge" if is_for_a_repair(record.target.pr) else "awaiting-check"
            return not record.launch and record.reason == ("already-tried" if record.target.pr in self.idle else done)

        def settled():
            ours, starts = [r for r in world.records() if r.target.pr in self.acknowledged], fresh_starts()
            return all(starts[record.target.pr] > 1 or is_where_it_should_be(record) for record in ours)

        with suppress(AssertionError, RedisError):  # What has not settled shows in the counts.
            world.until(settled, timeout=90)
        records = {record.target.pr: record for record in world.records()}
        starts = fresh_starts()
        self.outcomes = {
            number: [run.outcome for run in getattr(records.get(number), "runs", [])] for number in self.pulls
        }
        world.down()
        with suppress(AssertionError):
            world.until(lambda: not world.processes(), timeout=5)
        return {
            "enqueues without a tick": sum(not getattr(records.get(n), "ticked_at", None) for n in self.acknowledged),
            "reviews launched twice": sum(count > 1 for count in starts.values()),
            "repairs answered twice": sum(len(self.pulls[n].notes) > 1 for n in self.pulls if is_for_a_repair(n)),
            "overlapping agents": len(world.agent_events("overlap")),
            "processes left": len(world.processes()),
            "gates never launched": sum(not starts[number] for number in self.acknowledged),
            "PRs that need a typed command": [
                (number, records[number].message)
                for number in self.acknowledged
                if number in records and not is_where_it_should_be(records[number])
            ],
        }


def plan(seed, faults):
    """Every fault at every moment, in a seeded order, as often as it takes."""
    shuffled, pairs = random.Random(seed), list(itertools.product([*VICTIMS, *OUTAGES], MOMENTS))
    rounds = (shuffled.sample(pairs, len(pairs)) for _ in itertools.count())
    return list(itertools.islice(itertools.chain.from_iterable(rounds), faults))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=300)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        os.environ.clear()
        try:
            trial = Trial(world, args.seed)
            counts = trial.run(plan(args.seed, args.faults))
            starts = len(world.agent_events())
            outcomes = Counter(str(outcome) for each in trial.outcomes.values() for outcome in each)
        finally:
            world.close()
    print(f"{trial.faults.total()} faults {dict(trial.faults)}; {trial.caught} at the very step that they aimed for")
    print(f"{len(trial.pulls)} PRs, {len(trial.acknowledged)} acknowledged, {starts} agents; runs: {dict(outcomes)}")
    print(*(f"{name}: {count or 0}" for name, count in counts.items()), sep="\n")
    print(f"From a restart to a due tick: at most {max(trial.recoveries):.1f} s")
    print(f"From a restart to the end of a crashed run's processes: at most {max(trial.sweeps):.1f} s")
    return int(any(counts.values()) or max(trial.recoveries) > 10 or max(trial.sweeps) > 15)


if __name__ == "__main__":
    raise SystemExit(main())
