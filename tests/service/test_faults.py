"""The quick form of the fault test. `make faults` is the long one."""

from itertools import cycle

import pytest

from tests.support.faults import MOMENTS, VICTIMS, Trial
from tests.support.outages import OUTAGES


@pytest.mark.parametrize(
    "faults", [VICTIMS + VICTIMS[::2], pytest.param(OUTAGES, marks=pytest.mark.long)], ids=["kills", "outages"]
)
def test_nothing_is_lost_launched_twice_or_left_running(world, faults):
    trial = Trial(world, seed=3)
    assert {
        name: count for name, count in trial.run(zip(faults, cycle(MOMENTS[1:] + MOMENTS[:1]))).items() if count
    } == {}
    assert len(world.agent_events()) >= len(trial.acknowledged) >= len(faults) - 1


def test_without_the_claim_the_fault_test_fails(world):
    (world.root / "sitecustomize.py").write_text(
        "import sys\nif 'worker.service' in sys.orig_argv:\n"
        "    import os, worker.policy.tasks as t; t.claim_of = lambda *_: os.urandom(8).hex()"
    )
    world.env["PYTHONPATH"] = str(world.root)
    assert Trial(world, seed=3, idlers=1).run([("ticks", "working")])["reviews launched twice"] == 1
