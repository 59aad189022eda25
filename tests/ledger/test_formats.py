"""What was stored in a released format must open whole. The samples never change; a new format gets new ones."""

import json
import subprocess
import sys

import pytest

from enqueue.ledger.orders import Order
from enqueue.ledger.storage import parse
from tests.support.builders import CASES, Pull
from tests.support.tools import ROOT
from tests.support.world import PROGRAMS, signal_all

FORMAT_1 = "7d8a2ff"


def sample(name):
    return (CASES / "format-1" / f"{name}.json").read_bytes()


def test_an_order_of_format_1_opens_whole():
    assert Order.model_validate_json(sample("order")).model_dump(exclude_unset=True) == json.loads(sample("order"))


def test_a_record_of_format_1_opens_whole():
    old = json.loads(sample("record")) | {"from_a_fork_of_ours": 1}
    new = parse("", json.dumps(old).encode())
    assert (new.key, new.format, new.model_extra) == ("github.com/acme/widgets#123", 2, {"from_a_fork_of_ours": 1})
    for name in ("action", "reason", "message", "claims", "ordered_at", "ticked_at", "active_at", "taken_over_at"):
        assert getattr(new, name) == old[name], name
    assert (new.pull.title, new.pull.round, new.pull.model_dump()["steps"]) == (old["title"], 1, old["steps"])
    assert {role: (tick.due, tick.once, tick.trigger) for role, tick in new.ticks.items()} == {
        "review": (1799065361, True, "order"),
        "fix": (1799062662, False, "routine"),
    }
    assert [(run.id, run.kind, run.cost_usd, run.outcome) for run in new.runs] == [
        (run["id"], run["action"], run["cost_usd"], run["outcome"]) for run in old["runs"]
    ]
    assert (new.launch.phase.name, new.running.baseline.model_dump(exclude_unset=True)) == (
        "running",
        old["launch"]["baseline"],
    )
    assert [str(entry.report) for entry in new.timeline] == [e["message"].replace(" · ", " ") for e in old["events"]]
    assert [remedy.kind for remedy in new.runs[0].report.remedies] == ["transcript", "take-over"]


def test_unknown_fields_survive_a_write(jobs):
    jobs.forge.add(Pull())
    key, redis = f"prm:pr:{jobs.tick().key}", jobs.ledger.redis
    stored = json.loads(redis.get(key)) | {"feedback_seen": ["c1"]}
    stored["timeline"][0]["by"] = "a later release"
    redis.set(key, json.dumps(stored))
    jobs.tick()
    stored = json.loads(redis.get(key))
    assert (stored["feedback_seen"], stored["timeline"][0]["by"]) == (["c1"], "a later release")


@pytest.fixture
def released(world):
    """The world's two commands are those of the release that wrote format 1, until `upgrade` is called."""
    archive = subprocess.run(
        [PROGRAMS["git"], "archive", "--format=zip", FORMAT_1, "enqueue", "worker"],
        cwd=ROOT,
        capture_output=True,
        check=True,
    )
    (world.root / "old.zip").write_bytes(archive.stdout)
    subprocess.run([sys.executable, "-m", "zipfile", "-e", world.root / "old.zip", world.root / "old"], check=True)
    world.witness.is_on = False  # That release worked in the person's worktree.
    world.env["PYTHONPATH"] = str(world.root / "old")
    del world.config["forge_lag"]
    world.configure(trusted_authors=["someone"], run_budget_usd=7)
    return world


@pytest.mark.long
def test_what_the_last_release_left_opens_whole_even_if_the_migration_is_killed(released):
    world, many = released, range(10, 40)
    for number in (1, 2, 3, 4):
        world.reviewed(number)
    world.script(fix_2=[], fix_3=[["shell", "echo half > work.txt"], ["pause", "never"]])
    world.up()
    world.enqueue(1, delay="1h")
    world.run("enqueue-monitor", 2, "--delay=0", "--wait", check=False)
    world.enqueue(3)
    world.paused("never")
    enqueue_many = f"""import sys, enqueue.command
for number in {many}: sys.argv[1:] = [str(number), "--delay=2h"]; enqueue.command.main()"""
    world.run(sys.executable, "-P", "-c", enqueue_many)
    before = world.status()
    assert all(b'"format":1' in world.ledger.redis.get(key) for key in world.ledger.redis.keys("prm:pr:*"))
    signal_all(world.processes())
    world.service.wait()
    assert "outbox" in world.enqueue(4).stdout

    # The new release, whose first start dies after it has migrated ten records.
    (world.root / "sitecustomize.py").write_text(
        "import os, sys\nif 'worker.service' in sys.orig_argv:\n"
        "    import enqueue.ledger.storage as s; migrate, done = s.migrate, []\n"
        "    die = lambda: os.kill(os.getppid(), 9) or os._exit(1)\n"
        "    s.migrate = lambda *given: die() if len(done) == 10 else done.append(migrate(*given))"
    )
    world.env["PYTHONPATH"] = str(world.root)
    assert world.up(wait=False).wait(40) == -9
    world.until(lambda: not world.processes())
    del world.env["PYTHONPATH"]
    world.up()

    assert (world.outcome(4).outcome, world.outcome(3).outcome) == ("done", "interrupted")
    after = world.status()
    for number in (1, *many):
        assert after[number].items() >= before[number].items()
    assert [run["outcome"] for run in after[2]["runs"]] == ["no-progress"]
    assert all(b'"format":2' in world.ledger.redis.get(key) for key in world.ledger.redis.keys("prm:pr:*"))
    assert [world.tick(number).reason for number in (2, 3)] == ["already-tried", "dirty-worktree"]
    world.git("restore", "work.txt", cwd=world.code / "acme/widgets 3")
    assert world.tick(3).reason == "already-tried"
    assert [(start["pr"], start["arguments"][-1]) for start in world.agent_events()] == [(2, "7"), (3, "7"), (4, "7")]
    scheduled = world.ledger.queues.named("ticks").fetch_job(world.record(1).ticks["fix"].id)
    assert list(scheduled.args) == [world.record(1).key, scheduled.id] and "failed" not in world.log.read_text()
