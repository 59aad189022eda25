"""How soon an agent starts."""

import json
import random
import shlex
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.rig import AUTOPILOT, Figure, drain, enqueue_all, is_a_listing, machine, p95, waiting
from tests.support.forge import StandIn
from worker.policy.watch_interval import QUICK_FOR

LATENCY = 0.15
FIVE_RUNS = ["review", "fix", "check", "fix", "check"]


def _delays(world, since, action="fix"):
    def starts():
        return [start for start in world.agent_events() if start["action"] == action]

    world.until(lambda: len(starts()) == len(since), timeout=120)
    return [start["at"] - since[start["pr"]] for start in starts()]


def _at_random_moments(pulls, seconds, change):
    """Changes each PR once, and gives the times by number."""
    chance, start, changed = random.Random(1), time.time(), {}
    for moment, pull in sorted(((chance.uniform(0, seconds), pull) for pull in pulls), key=lambda pair: pair[0]):
        time.sleep(max(start + moment - time.time(), 0))
        change(pull)
        changed[pull.number] = time.time()
    return changed


def _reviews_land(settings):
    """Forty reviews, at random moments of two minutes."""
    with machine(latency=LATENCY, **settings) as world:
        pulls = [world.open_pr(number).step("ship") for number in range(1, 41)]
        for pull in pulls:
            world.enqueue(pull.number)
        drain(world)
        if settings.get("watch_every") != 0:
            world.until(lambda: any(map(is_a_listing, world.forge.requests)))
        return p95(_delays(world, _at_random_moments(pulls, 120, lambda pull: pull.step("review"))))


def _restart_as_if_later(world, seconds):
    for record in world.records():
        world.overwrite(record.model_copy(update={"waiting_since": record.waiting_since - seconds}))
    world.down()
    world.up()


def to_a_review():
    with ThreadPoolExecutor() as pool:
        ours, poll = pool.map(_reviews_land, [{}, {"watch_every": 0, "follow_every": "30s"}])
    yield Figure("review lands → agent starts, p95", f"{ours:.1f} s", "≤ 4 s", ours <= 4, f"a 30 s poll {poll:.1f} s")


def to_a_late_review():
    """The first review would make the watch quick for all the others, so each PR has a repository of its own."""
    with machine(latency=LATENCY) as world:
        pulls = [world.open_pr(number, repo=f"acme/repo-{number}").step("ship") for number in range(1, 21)]
        for pull in pulls:
            world.enqueue(pull.number, repo=pull.repo)
        drain(world)
        _restart_as_if_later(world, QUICK_FOR)
        late = p95(_delays(world, _at_random_moments(pulls, 60, lambda pull: pull.step("review"))))
    yield Figure("the same, once the watch has slowed down", f"{late:.1f} s", "≤ 12 s", late <= 12)


def to_a_failed_check():
    """Twenty PRs have CI running at first, so a look at the checks is as long as it gets."""
    with machine(latency=LATENCY, **AUTOPILOT) as world:
        world.script(repair=[])  # It ends at once, so that no repair waits for a free agent.
        pulls = [world.open_pr(number).step("approved") for number in range(1, 21)]
        for pull in pulls:
            world.enqueue(pull.check("ci / lint", "passed").check("ci / test", "pending").number)
        drain(world)
        failed = _at_random_moments(pulls, 100, lambda pull: pull.check("ci / test", log=b"FAILED test_upload\n"))
        delay = p95(_delays(world, failed, action="repair"))
    yield Figure("last check fails → agent starts, p95", f"{delay:.1f} s", "≤ 15 s", delay <= 15)


def _post(kind, **report):
    return f"echo {shlex.quote(json.dumps({'summary': 'Done.', **report}))} | pr-monitor post {kind} 123 --report -"


def _loop(latency):
    """From the enqueue until the PR is known to be ready."""
    with machine(latency=latency, skills="built-in", **AUTOPILOT) as world:
        world.forge.accepts_writes = True
        reject = _post("pr-review", verdict="changes-requested", findings=[{"text": "It leaks."}])
        approve = _post("pr-review", verdict="approved")
        check = f'if [ "$(grep -c . fixed.txt)" = 2 ]; then {approve}; else {reject}; fi'
        world.script(review=[["shell", reject]], fix=["commit", "answer"], check=[["shell", check]])
        world.open_pr().step("ship")
        started = time.time()
        world.enqueue()
        record = world.until(lambda: (r := world.record()).reason == "ready" and not r.launch and r, timeout=120)
        seconds, runs = time.time() - started, [(run.kind, run.outcome) for run in record.runs]
        assert runs == [(kind, "done") for kind in FIVE_RUNS], runs
        return seconds


def loop_of_five_runs():
    ours, with_the_forge = (statistics.median(_loop(latency) for _ in range(3)) for latency in (0, LATENCY))
    beside = f"with a forge that takes {LATENCY * 1000:.0f} ms to answer {with_the_forge:.1f} s"
    yield Figure("our own time in a loop of five runs", f"{ours:.1f} s", "≤ 15 s", ours <= 15, beside)


def to_a_due_tick():
    with machine(latency=LATENCY) as world:
        numbers, due = [world.reviewed(number).number for number in range(1, 21)], {}
        for number in numbers:
            world.enqueue(number, delay=f"{8 + 2 * number}s")
            due[number] = world.record(number).ticks["fix"].due
        delays = _delays(world, due)
    result = f"{p95(delays):.2f} s, soonest {min(delays):.2f} s"
    yield Figure("tick due → agent starts, p95", result, "≤ 1.5 s", p95(delays) <= 1.5 and min(delays) >= 0)


def beside_a_hung_forge():
    with machine() as world:
        world.script(fix=[["pause", "never"]])
        for number in (101, 102):
            world.enqueue(world.reviewed(number, repo="acme/busy").number, repo="acme/busy")
        world.paused("never", count=2)
        healthy, hung, due = waiting(world, 20), StandIn(), int(time.time()) + 4
        hung.intercept = lambda _: hung.closing.wait()
        enqueue_all(world, world.on_other_hosts(hung, hosts=2, repos=5, prs=30), due - 0.5)
        for offset, target in enumerate(healthy):  # Through the first time-outs, too.
            enqueue_all(world, [target], due + offset - 0.5)
        ticked = [world.until(lambda t=target: world.ledger.record(t).ticked_at.get("fix")) for target in healthy]
        hung.close()
    late = max(at - due - offset for offset, at in enumerate(ticked))
    yield Figure("a tick beside two hosts that hang on 300 PRs, worst", f"{late:.2f} s late", "≤ 5 s", late <= 5)
