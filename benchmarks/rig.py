"""What the measures share."""

import statistics
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from enqueue.targets import Target
from tests.support.builders import Note, Pull
from tests.support.world import World

CHATTER = "Thanks, that reads well. One small thing: could the retry count come from the settings? " * 4
# As `init --autopilot` sets it. The scripted agent has no sandbox.
AUTOPILOT = {"auto_review": True, "auto_fix": ["ci", "feedback", "conflicts"], "adopt": True, "delay": "1m"}
AUTOPILOT |= {"sandbox": False}


class Figure(NamedTuple):
    measure: str
    result: str
    target: str
    met: bool
    baseline: str = ""

    def __str__(self):
        baseline = f"; {self.baseline}" if self.baseline else ""
        return f"{'ok  ' if self.met else 'MISS'} {self.measure}: {self.result} (target {self.target}){baseline}"


@contextmanager
def machine(dialect="github", latency=0, up=True, **settings):
    with tempfile.TemporaryDirectory() as folder, closing(World(Path(folder).resolve(), dialect)) as world:
        world.forge.intercept = lambda _: time.sleep(latency) if latency else None
        world.configure(**settings)
        world.witness.is_on = False  # It would be timed too.
        if up:
            world.up()
        yield world


def waiting(world, count, repos=1, comments=30):
    """PRs that await a review, not yet enqueued."""
    targets = []
    for repo in ["acme/widgets", *(f"acme/repo-{n}" for n in range(1, repos))]:
        world.enqueue(1, delay="3d", repo=repo)
        [first] = world.until(lambda r=repo: [x for x in world.records() if str(x.target) == f"{r}#1"])
        for number in range(1, count // repos + 1):
            pull = Pull(number, repo, branch=f"topic-{number}", notes=[Note(CHATTER) for _ in range(comments - 3)])
            world.forge.add(pull.step("ship").step("review").step("fix", 1))
            targets.append(Target(checkout=first.target.checkout, pr=number))
    return targets


def enqueue_all(world, targets, due=0):
    """What `enqueue-monitor` does, without a process for each."""
    for target in targets:
        world.order(target, max(due - time.time(), 0))


def drain(world, until=None):
    """Wait for the ticks that are due, with a look so cheap that it does not slow them."""
    while world.ledger.redis.zcount("prm:due:ticks-default", 0, until or time.time()):
        time.sleep(0.05)


def is_a_listing(request):
    return request.path.endswith("/pulls")


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
