"""How long each command takes, as a whole process."""

import statistics
import sys
from contextlib import ExitStack
from functools import partial

import requests

from benchmarks.rig import CHATTER, Figure, drain, enqueue_all, machine, timed, waiting
from benchmarks.scene import Scene
from tests.support.builders import CASES, Note, Pull
from tests.support.reading import reading_of
from tests.support.world import SCRIPTS

_NOISE = 0.05  # Seconds. A smaller difference between two whole processes says nothing.
# Prints the most memory that a command held, in kB on Linux.
_PEAK_OF = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def medians(*actions, rounds=5):
    return _medians_of(*(partial(timed, action) for action in actions), rounds=rounds)


def _medians_of(*measures, rounds):
    """They take turns, so that a busy moment costs them alike. The first round only warms up."""
    times = [[measure() for measure in measures] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def start_up():
    with machine() as world:
        payload = (CASES / "claude/hook_PostToolUse_Bash.json").read_text()
        store = f"unix://{world.home}/redis.sock"
        stock = [SCRIPTS / "rq", "enqueue", "-u", store, "--schedule-in", "15m", "time.time"]
        ours, hook, rq = medians(
            lambda: world.run("enqueue-monitor", 123),
            lambda: world.run("enqueue-monitor", "--hook", stdin=payload),
            lambda: world.run(*stock),
            rounds=40,
        )
    for name, took, most in (("enqueue-monitor", ours, 1.2), ("--hook, unconcerned", hook, 0.25)):
        result = f"{took * 1000:.0f} ms, {took / rq:.2f} times"
        yield Figure(name, result, f"≤ {most} times", took <= most * rq, f"rq enqueue {rq * 1000:.0f} ms")


def views():
    settings = {"dashboard": "127.0.0.1:0", "watch_every": 0}
    ways = {
        "status": lambda world: world.run("pr-monitor", "status"),
        "status --json": lambda world: world.run("pr-monitor", "status", "--json"),
        "the front page": lambda world: requests.get(world.dashboard).raise_for_status(),
    }
    with machine(**settings) as few, machine(**settings) as many:
        for world, count in ((few, 1000), (many, 10_000)):
            enqueue_all(world, waiting(world, count, repos=10, comments=3))
            drain(world)
        times = {name: medians(partial(way, few), partial(way, many), rounds=15) for name, way in ways.items()}
        pull = few.reviewed(5000)
        pull.notes += [Note(CHATTER) for _ in range(998)]
        [explain] = medians(lambda: few.run("pr-monitor", "explain", 5000))
    for name, (small, large) in times.items():
        result = f"{small:.2f} s; {large:.2f} s with 10,000"
        yield Figure(f"{name}, 1,000 PRs", result, "≤ 1 s, and linear", small <= 1 and large <= 10 * small)
    yield Figure("explain, 1,000 comments", f"{explain:.2f} s", "≤ 1 s", explain <= 1)


def large_pull():
    with machine(auto_fix=["ci", "feedback"]) as world:
        pull = world.open_pr(5000)
        for number in range(300):
            pull.thread(f"Remark {number}.", line=number + 1)
        for number in range(200):
            pull.check(f"job {number}", log=b"FAILED test_upload\n" * (50 if number else 11_000_000))
        for words in (["explain", 5000], ["findings", 5000, "--json"]):
            [took] = medians(partial(world.run, "pr-monitor", *words))
            size = float(world.run(sys.executable, "-c", _PEAK_OF, "pr-monitor", *words).stdout) / 1000
            result, name = f"{took:.2f} s, {size:.0f} MB", f"{words[0]}, 300 threads, 200 checks and a 200 MB log"
            yield Figure(name, result, "≤ 5 s, ≤ 100 MB", took <= 5 and size <= 100)


def at_ten_times():
    ways = {"findings": Scene.findings, "post": Scene.post, "diff": Scene.diff, "spend": Scene.spend}
    ways["the PR page"] = Scene.page
    with ExitStack() as stack:
        worlds = [stack.enter_context(machine(dashboard="127.0.0.1:0", watch_every=0)) for _ in range(3)]
        scenes = list(map(Scene, worlds, (0.1, 1, 10), strict=True))
        for name, way in ways.items():
            small, usual, large = _medians_of(*(partial(way, scene) for scene in scenes), rounds=5)
            is_linear = large - small <= 11 * max(usual - small, _NOISE)  # 9.9 sizes are added, against 0.9.
            result = f"{small:.2f} s, {usual:.2f} s, {large:.2f} s"
            yield Figure(f"{name}: small, usual, ten times", result, "≤ 1 s, and linear", large <= 1 and is_linear)


def near_misses():
    pieces = ["<!-- a-pr-meta:v1 ", "<!--", "-pr-meta:v1", " ", "\n", "<!-- a-pr-meta:v1 e30= -->", "` ", "```a\n"]
    pulls = [Pull(notes=[Note("<!-- pm:fix --><!-- a-pr-meta:" + piece * (60_000 // len(piece)))]) for piece in pieces]
    worst = max(medians(*(lambda pull=pull: reading_of(pull) for pull in pulls)))
    yield Figure(
        "a 60 KB comment of near-miss markers, worst kind", f"{worst * 1000:.0f} ms", "milliseconds", worst < 0.1
    )
