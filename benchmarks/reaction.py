"""How soon an agent starts."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.rig import Figure, drain, enqueue_all, machine, p95, waiting
from tests.support.forge import StandIn

LATENCY = 0.15


def _delays(world, since):
    world.until(lambda: len(world.agent_events()) == len(since), timeout=120)
    return [start["at"] - since[start["pr"]] for start in world.agent_events()]


def _reviews_land(settings):
    """Forty reviews, at random moments of two minutes."""
    with machine(latency=LATENCY, **settings) as world:
        pulls = [world.open_pr(number).step("ship") for number in range(1, 41)]
        for pull in pulls:
            world.enqueue(pull.number)
        drain(world)
        chance, start, landed = random.Random(1), time.time(), {}
        for moment, pull in sorted(((chance.uniform(0, 120), pull) for pull in pulls), key=lambda pair: pair[0]):
            time.sleep(max(start + moment - time.time(), 0))
            landed[pull.step("review").number] = time.time()
        return p95(_delays(world, landed))


def to_a_review():
    with ThreadPoolExecutor() as pool:
        ours, poll = pool.map(_reviews_land, [{}, {"watch_every": 0, "follow_every": "30s"}])
    yield Figure("review lands → agent starts, p95", f"{ours:.1f} s", "≤ 12 s", ours <= 12, f"a 30 s poll {poll:.1f} s")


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
