from datetime import UTC, datetime

from worker.policy.adoption import adopting_since, to_adopt
from worker.policy.pull import OwnPull


def opened(*times):
    return [OwnPull(number, "", datetime.fromtimestamp(at, UTC)) for number, at in enumerate(times, 1)]


def test_only_new_prs_with_no_record_that_were_never_cancelled_are_adopted():
    assert to_adopt(opened(900, 1001, 1002, 1003), since=1000, recorded=[2], cancelled=[3]) == [4]


def test_a_whole_second_stamp_gets_the_benefit_of_the_doubt_and_a_finer_one_does_not():
    assert to_adopt(opened(999, 1000, 1000.25, 1000.75), since=1000.5, recorded=[], cancelled=[]) == [2, 4]


def test_the_time_is_kept_while_the_setting_is_on_and_forgotten_when_it_is_off():
    assert [adopting_since(True, None, 9), adopting_since(True, 5, 9), adopting_since(False, 5, 9)] == [9, 5, None]
