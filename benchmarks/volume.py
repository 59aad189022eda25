"""What many PRs cost: processor time and memory."""

import hashlib
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.rig import CHATTER, Figure, drain, enqueue_all, machine, timed, waiting
from tests.support.builders import Note
from tests.support.forge import TOKEN
from tests.support.server import Reply
from tests.support.world import SCRIPTS
from worker.forges.github_answers import QUERY


def ticks_a_second():
    yield _plain_ticks()
    yield from _autopilot_ticks()


def _plain_ticks():
    with machine() as world:
        targets = waiting(world, 1000, repos=10)
        _warm_up(world, targets)
        rate, costs = _tick_all(world, targets)
        shell, stock = _five_gh_calls(world), _stock_worker(world, targets[:60])
    baseline = f"five gh api calls {shell:.1f}, a stock rq worker {stock:.1f}"
    met = rate >= max(100, 10 * shell)
    return Figure("ticks a second", f"{rate:.0f} ({costs})", "≥ 100, and ≥ 10 times gh", met, baseline)


def _autopilot_ticks():
    with machine(auto_fix=["ci", "feedback", "conflicts"]) as world:
        targets = waiting(world, 1000, repos=10)
        for pull in world.forge.pulls.values():
            _add_threads_and_checks(pull)
        _warm_up(world, targets)
        unchanged = _tick_all(world, targets)
        world.configure()  # The service makes new clients, which have no ETags.
        changed = _tick_all(world, targets)
        assert all(record.pull.checks and record.pull.blockers == ["open-threads"] for record in world.records())
    for checks, (rate, costs) in {"unchanged": unchanged, "new": changed}.items():
        yield Figure(
            f"ticks a second, 20 threads and 20 {checks} checks", f"{rate:.0f} ({costs})", "≥ 100", rate >= 100
        )


def _add_threads_and_checks(pull):
    """Half of the threads are resolved, with a reply. The checks are five jobs in each of four workflows."""
    pull.pinned = hashlib.sha1(f"{pull.repo}#{pull.number}".encode()).hexdigest()
    del pull.notes[-3:]  # Their blocks name the head that all the PRs shared.
    pull.step("ship").step("review").step("fix", 1)
    for number in range(20):
        thread = pull.thread(CHATTER, line=number + 1, resolved=number % 2 == 0)
        thread.notes += [Note(CHATTER)] if thread.resolved else []
        pull.check(f"workflow-{number // 5} / job {number}", "passed")


def _warm_up(world, targets):
    """The stand-in shares our cores. So it works each answer out in this round, and sends the same bytes later."""
    forge, replies = world.forge, {}

    def replay(request):
        key = request.path, str(request.query), request.body
        if key not in replies:
            replies[key] = Reply.of(forge.serve(request)).encoded()
        tag = replies[key].headers.get("ETag")
        return Reply(b"", 304, {"ETag": tag}) if tag and tag == request.headers.get("if-none-match") else replies[key]

    forge.intercept = replay
    enqueue_all(world, targets)
    drain(world)


def _tick_all(world, targets):
    """Ticks a second when all fall due at once, and each process's processor time for one."""
    due = int(time.time()) + 12
    enqueue_all(world, targets, due - 0.5)
    assert time.time() < due
    time.sleep(due - time.time())
    processes = {"the service": world.part("ticks"), "Redis": world.part("store"), "the stand-in": psutil.Process()}
    before = {name: _processor_seconds(process) for name, process in processes.items()}
    rate = len(targets) / timed(lambda: drain(world, until=due + 600))
    used = {name: _processor_seconds(process) - before[name] for name, process in processes.items()}
    assert {record.reason for record in world.records()} == {"awaiting-check"}
    world.forge.requests.clear()
    return rate, ", ".join(f"{name} {seconds / len(targets) * 1000:.1f} ms" for name, seconds in used.items())


def _processor_seconds(process):
    times = process.cpu_times()
    return times.user + times.system


def _stock_worker(world, targets):
    """Ticks a second, with our store and the same job under RQ's own worker."""
    world.part("ticks").suspend()
    world.ledger.redis.client_kill_filter(skipme=True)
    enqueue_all(world, targets)
    store = f"unix://{world.home}/redis.sock"
    took = timed(lambda: world.run(SCRIPTS / "rq", "worker", "--burst", "-u", store, "-S", "json", "ticks-default"))
    assert not world.ledger.due("ticks", time.time())
    world.part("ticks").resume()
    return len(targets) / took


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
            return sum(map(_processor_seconds, processes))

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
