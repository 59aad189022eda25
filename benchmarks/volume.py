"""What many PRs cost: requests, processor time and memory."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.rig import Figure, drain, enqueue_all, machine, timed, waiting
from tests.support.dialects import DIALECTS
from tests.support.forge import TOKEN
from tests.support.world import SCRIPTS
from worker.forges.github_answers import QUERY


def _requests(dialect, count, settings, speed):
    """Over 90 s. At ten times the speed that is one whole round of following."""
    with machine(dialect, **settings) as world:
        enqueue_all(world, waiting(world, count))
        drain(world)
        time.sleep(5)
        world.forge.requests.clear()
        time.sleep(90)
        return len(world.forge.requests) * 40 // speed


def requests_an_hour():
    faster = {"watch_every": "1s", "follow_every": "90s"}
    with ThreadPoolExecutor(9) as pool:
        poll = pool.submit(_requests, "github", 100, {"watch_every": 0, "follow_every": "30s"}, 1)
        counts = {name: [pool.submit(_requests, name, count, faster, 10) for count in (100, 200)] for name in DIALECTS}
    for name, futures in counts.items():
        hundred, further = futures[0].result(), (futures[1].result() - futures[0].result()) / 100
        figure = Figure(
            f"{name} requests an hour, 100 PRs", f"{hundred}, and {further:.1f} for each more", "none", True
        )
        if name == "github":
            baseline = f"a look at each PR every 30 s {poll.result()}"
            figure = figure._replace(
                target="≤ 800, and 4", met=hundred <= 800 and round(further) <= 4, baseline=baseline
            )
        yield figure


def ticks_a_second():
    with machine() as world:
        targets, due = waiting(world, 2000, repos=10), int(time.time()) + 12
        enqueue_all(world, targets, due - 0.5)
        assert time.time() < due
        time.sleep(due - time.time())
        ours = len(targets) / timed(lambda: drain(world, until=due + 600))
        assert {record.reason for record in world.records()} == {"awaiting-check"}
        shell = _five_gh_calls(world)
        world.part("ticks").suspend()  # Our store, and the same job, under RQ's own worker.
        world.ledger.redis.client_kill_filter(skipme=True)
        enqueue_all(world, targets[:60])
        store = f"unix://{world.home}/redis.sock"
        stock = 60 / timed(
            lambda: world.run(SCRIPTS / "rq", "worker", "--burst", "-u", store, "-S", "json", "ticks-default")
        )
        assert not world.ledger.due("ticks", time.time())
        world.part("ticks").resume()
    baseline = f"five gh api calls {shell:.1f}, a stock rq worker {stock:.1f}"
    yield Figure("ticks a second", f"{ours:.0f}", "≥ 100, and ≥ 10 times gh", ours >= max(100, 10 * shell), baseline)


def _five_gh_calls(world):
    """Looks a second, with as many at once as there are cores."""
    if not (gh := shutil.which("gh")):
        raise SystemExit("The baseline for ticks a second needs gh on PATH.")
    command = [gh, "api", f"{world.forge.url}/graphql", "-H", f"Authorization: Bearer {TOKEN}", "-f", f"query={QUERY}"]
    command += ["-f", "variables[owner]=acme", "-f", "variables[name]=widgets", "-F", "variables[n]=1"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 40 / timed(lambda: list(pool.map(lambda _: world.run(*command), range(40 * 5))))


def idle():
    with machine(dashboard="127.0.0.1:0") as world:
        targets = waiting(world, 1000, repos=10)
        supervisor = psutil.Process(world.service.pid)
        processes = [supervisor, *supervisor.children(recursive=True)]

        def megabytes():
            world.forge.requests.clear()
            return sum(process.memory_full_info().pss for process in processes) / 1e6

        def seconds():
            return sum(sum(process.cpu_times()[:2]) for process in processes)

        enqueue_all(world, targets[:100])
        drain(world)
        time.sleep(15)
        before = seconds()
        time.sleep(60)
        share, size = (seconds() - before) / 60, megabytes()
        yield Figure(
            "idle, following 100 PRs",
            f"{size:.0f} MB PSS, {share:.2%} of a core",
            "≤ 200 MB, < 1%",
            size <= 200 and share < 0.01,
        )

        sizes = []
        for _ in range(95):  # A record's history is full after 40 enqueues. The 50,000 come after that.
            enqueue_all(world, targets)
            drain(world)
            sizes.append(megabytes())
        first, last = (sorted(sizes[start : start + 5])[2] for start in (40, 90))
    result = f"{first:.1f} MB → {last:.1f} MB"
    yield Figure("memory over 50,000 ticks of 1,000 PRs", result, "no growth (within 2%)", last <= first * 1.02)
