"""The cases about blockers and repairs, on the pure function."""

from dataclasses import replace

import pytest

from tests.support.builders import Pull, decision_cases
from tests.support.dialects import DIALECTS
from tests.support.reading import reading_of, tick_reading_of, verdict
from tests.support.repair_cases import FORMER_NAME, History, repair_cases
from worker.policy.pull import Ci, Feedback

CASES = repair_cases()


def history_of(case):
    return History(case, lambda pull: tick_reading_of(pull, [FORMER_NAME], **case.settings))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    reading = history_of(case).reading()
    assert case.observed(reading) == case.expected
    assert not [each for each in reading.candidates if "outsider" in each.finding.text]


def test_most_cases_run_on_every_forge():
    assert sum(not case.not_on for case in CASES) >= 80
    assert {forge for case in CASES for forge in case.not_on} <= set(DIALECTS)


@pytest.mark.parametrize("role", ["fix", "review"])
def test_under_default_settings_checks_and_feedback_change_no_decision(role):
    pulls = {case.name: history_of(case).pull for case in CASES}
    for case in decision_cases():
        pull = pulls[case["name"]] = Pull.from_case(case).check("test").request_changes("Add a test.")
        pull.thread("Off by one.")
    for name, pull in pulls.items():
        reading = reading_of(pull, conflicts=["a.py"] if pull.mergeable == "conflicting" else None)
        found = verdict(reading, role)
        assert found == verdict(replace(reading, ci=Ci(), feedback=Feedback(), conflicts=None), role), name
        assert found["action"] != "repair", name
