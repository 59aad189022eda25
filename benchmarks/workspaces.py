"""What a workspace costs, on a large repository."""

import os
import shutil
import statistics
import time

from benchmarks.rig import Figure, machine, timed
from tests.support.builders import Pull
from worker.workspace.pool import all_workspaces

FILES, PRS, COLD_ROUNDS = 50_000, 30, 5


def _large_repository(world):
    """Packed, as after a clone. Each PR changes 20 files."""

    def files(numbers, version):
        for n in numbers:
            text = f"# Module {n}, version {version}\n" + f"VALUE_{n} = {n}\n" * 60
            yield f"M 644 inline src/{n // 1000}/{n // 50 % 20}/module_{n}.py\ndata {len(text)}\n{text}\n"

    def commit(branch, parent, changes):
        head = f"commit refs/heads/{branch}\ncommitter Developer <developer@example.com> 1 +0000\ndata 1\n.\n"
        return f"{head}from {parent}\n{''.join(changes)}"

    stream = commit("large", world.git("rev-parse", "main"), files(range(FILES), 0))
    for number in range(1, PRS + 1):
        stream += commit(f"topic-{number}", "refs/heads/large", files(range(number, FILES, FILES // 20), number))
    world.run("git", "fast-import", "--quiet", stdin=stream)
    world.git("merge", "-q", "--ff-only", "large")
    world.git("push", "-q", "--all", "origin")
    return [world.forge.add(Pull(n, branch=f"topic-{n}", bare=world.bare())).step("review") for n in range(1, PRS + 1)]


def _until_the_agent_starts(world, pull):
    """From the tick that queues the run, so the second look at the forge and the guards are counted too."""
    os.sync()
    record = world.tick(pull.number, "--once", timeout=300)
    assert record.runs[0].outcome == "done", record.message
    return record.runs[0].started_at - record.ticked_at["fix"]


def workspaces():
    with machine(watch_every=0, daily_budget_usd=0) as world:
        pulls, cold, plain = _large_repository(world), [], []
        for pull in pulls[:COLD_ROUNDS]:
            os.sync()
            plain.append(
                timed(lambda p=pull: world.git("worktree", "add", "-q", "-d", world.root / p.branch, p.branch))
            )
            for workspace in all_workspaces(world.home):  # Moved, since a large deletion slows the next writes.
                with workspace.locked(briefly=True):
                    shutil.move(workspace.path, world.root / f"used-{time.time_ns()}")
            cold.append(_until_the_agent_starts(world, pull))
            if pull.number == 3:
                after_three = len(all_workspaces(world.home))
        warm = [_until_the_agent_starts(world, pull) for pull in pulls[COLD_ROUNDS:]]
        after_all = len(all_workspaces(world.home))
    ours, theirs, again = map(statistics.median, (cold, plain, warm))
    yield Figure("a warm workspace, 50,000 files", f"{again:.2f} s, at worst {max(warm):.2f} s", "≤ 2 s", again <= 2)
    result, baseline = f"{ours:.2f} s, {ours / theirs:.2f} times", f"git worktree add {theirs:.2f} s"
    yield Figure("a cold one", result, "≤ 1.5 times", ours <= 1.5 * theirs, baseline)
    yield Figure("workspaces after 30 PRs", str(after_all), f"≤ {after_three}, as after 3", after_all <= after_three)
