"""The quick form of the fault test. `make faults` is the long one."""

from itertools import cycle

from tests.support.faults import MOMENTS, VICTIMS, Trial


def test_nothing_is_lost_launched_twice_or_left_running(world):
    steps = list(zip(cycle(VICTIMS), MOMENTS * 2))
    trial = Trial(world, seed=3)
    assert {name: count for name, count in trial.run(steps).items() if count} == {}
    assert len(trial.acknowledged) == 16 and len(world.agent_events()) >= 10


def test_without_the_claim_the_fault_test_fails(world):
    (world.root / "sitecustomize.py").write_text(
        "import sys\nif 'worker.service' in sys.orig_argv:\n"
        "    import os, worker.policy.obstacles as o; o.claim_of = lambda *_: os.urandom(8).hex()"
    )
    world.env["PYTHONPATH"] = str(world.root)
    assert Trial(world, seed=3, idlers=1).run([("runs", "working")])["reviews launched twice"] == 1
