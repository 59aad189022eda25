"""How many requests an hour the forge gets."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha1
from typing import NamedTuple

from benchmarks.rig import AUTOPILOT, Figure, drain, enqueue_all, is_a_listing, machine, waiting
from tests.support.dialects import DIALECTS
from tests.support.server import Reply, Request

WINDOW = 90  # Seconds. At ten times the speed that is one whole round of following.
SPEED = 10
FASTER = {"watch_every": "1s", "follow_every": "90s"}
JOBS = ["ci / lint", "ci / types", "ci / unit", "ci / build", "ci / end-to-end"]
JOB_ENDS_EVERY = 150 / SPEED  # So with the push, a round of CI takes 15 minutes.


class Exchange(NamedTuple):
    request: Request
    was_modified: bool


def _exchanges(world, meanwhile=time.sleep):
    """Those of one window, which starts once the first ticks are over."""
    exchanges = []

    def note(request):
        reply = world.forge.serve(request)
        exchanges.append(Exchange(request, not isinstance(reply, Reply) or reply.status != 304))
        return reply if isinstance(reply, Reply) else Reply(reply)

    drain(world)
    time.sleep(12)  # For the watch's first look.
    world.forge.intercept = note
    meanwhile(WINDOW)
    return exchanges.copy()


def _an_hour(count, speed=SPEED):
    return count * 3600 // WINDOW // speed


def _while_waiting(dialect, count, settings):
    with machine(dialect, **settings) as world:
        enqueue_all(world, waiting(world, count))
        return _exchanges(world)


def by_default():
    with ThreadPoolExecutor(10) as pool:
        poll = pool.submit(_while_waiting, "github", 100, {"watch_every": 0, "follow_every": "30s"})
        quick = pool.submit(_while_waiting, "github", 100, {"follow_every": FASTER["follow_every"]})
        runs = {name: [pool.submit(_while_waiting, name, count, FASTER) for count in (100, 200)] for name in DIALECTS}
    for name, futures in runs.items():
        hundred, two_hundred = (_an_hour(len(future.result())) for future in futures)
        further = (two_hundred - hundred) / 100
        result = f"{hundred}, and {further:.1f} for each more"
        figure = Figure(f"{name} requests an hour, 100 PRs", result, "none", True)
        if name == "github":
            baseline = f"a look at each PR every 30 s {_an_hour(len(poll.result()), speed=1)}"
            met = hundred <= 800 and round(further) <= 4
            figure = figure._replace(target="≤ 800, and 4", met=met, baseline=baseline)
        yield figure
    total, paid = _with_a_quick_watch(quick.result()), _with_a_quick_watch(_paid(quick.result()))
    result = f"{total}, of which {paid} cost quota"
    yield Figure("github, while the watch is quick", result, "≤ 800 that cost quota", paid <= 800)


def _paid(exchanges):
    return [each for each in exchanges if each.was_modified]


def _with_a_quick_watch(exchanges):
    """The watch ran at its real speed, and the ticks faster."""
    looks = sum(is_a_listing(each.request) for each in exchanges)
    return _an_hour(looks, speed=1) + _an_hour(len(exchanges) - looks)


def _push(pull, jobs, state):
    pull.change(pinned=sha1(f"{pull.number} {pull.head}".encode()).hexdigest(), checks=[])
    for job in jobs:
        pull.check(job, state)


def _endless_ci(pull):
    """Each step is one change: a push, and then the end of each job."""
    while True:
        yield _push(pull, JOBS, "pending")
        for job in JOBS:
            yield pull.check(job, "passed")


def _on_autopilot(dialect):
    """95 PRs are approved, and wait for a person. The 5 with CI are drafts, so that their pushes start no review."""
    with machine(dialect, **AUTOPILOT, **FASTER) as world:
        targets = waiting(world, 100)
        pulls = [world.forge.pulls["acme/widgets", target.pr] for target in targets]
        for pull in pulls[5:]:
            _push(pull, JOBS, "passed")
            pull.step("ready", 1)
        pipelines = [_endless_ci(pull.change(draft=True)) for pull in pulls[:5]]
        for head_start, pipeline in enumerate(pipelines, start=1):
            for _ in range(head_start):
                next(pipeline)

        def run_ci(seconds):
            start, gap = time.time(), JOB_ENDS_EVERY / len(pipelines)
            for step, pipeline in zip(range(round(seconds / gap)), itertools.cycle(pipelines)):
                next(pipeline)
                time.sleep(max(start + (step + 1) * gap - time.time(), 0))

        enqueue_all(world, targets)
        exchanges = _exchanges(world, run_ci)
        assert {record.reason for record in world.records()} == {"ready", "draft"} and not world.agent_events()
        return exchanges


def on_autopilot():
    with ThreadPoolExecutor(len(DIALECTS)) as pool:
        runs = dict(zip(DIALECTS, pool.map(_on_autopilot, DIALECTS), strict=True))
    for name, exchanges in runs.items():
        measure, total = f"{name} requests an hour on autopilot, 100 PRs, 5 with CI", _an_hour(len(exchanges))
        if name == "github":
            paid = _an_hour(len(_paid(exchanges)))
            graphql = _an_hour(sum(each.request.path.endswith("/graphql") for each in exchanges))
            result = f"{paid} that cost quota ({graphql} of them GraphQL), of {total}"
            yield Figure(measure, result, "≤ 1,000", paid <= 1000)
        else:
            yield Figure(measure, str(total), "none", True)
