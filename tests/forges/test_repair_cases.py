"""The cases about blockers and repairs, through every HTTP adapter, read as a tick reads them."""

import pytest

from enqueue.checkout import find_target
from enqueue.config import Config
from tests.support.dialects import DIALECTS
from tests.support.in_process import as_a_new_process
from tests.support.repair_cases import FORMER_NAME, History, repair_cases
from worker import reader


@pytest.mark.parametrize("forge", DIALECTS)
def test_the_repair_cases(forge, make_world, monkeypatch):
    monkeypatch.setattr("worker.forges.gitea._CONFIRMATIONS", 0)  # Each takes a second, for every conflict.
    world = make_world(forge).up_in_process()
    world.forge.rename(FORMER_NAME, "acme/widgets")
    target, usual_config = find_target("123", str(world.checkout), None, Config()), dict(world.config)

    def read(pull):
        world.forge.add(pull)
        return reader.read(target)

    cases, wrong = [case for case in repair_cases() if forge not in case.not_on], []
    with as_a_new_process(world.env):
        for case in cases:
            if world.config != usual_config | case.settings:
                world.config = dict(usual_config)
                world.configure(**case.settings)
            reading = History(case, read).reading()
            if (observed := case.observed(reading)) != case.expected:
                wrong.append(f"{case.name}: {observed}, not {case.expected}")
            assert not [each for each in reading.candidates if "outsider" in each.finding.text], case.name
    assert not wrong, "\n".join(wrong)
