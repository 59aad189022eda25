"""How a run is judged, resumed, counted and charged."""

import pytest

from enqueue.ledger.events import Duplicate, JobFailed, NeverStarted, Usage
from enqueue.ledger.states import TaskKind
from enqueue.settings import Settings
from tests.support.builders import Pull
from tests.support.followed import Followed
from worker.policy.obstacles import Spend, no_money, run_budget


def started(pull, **options):
    followed = Followed(**options)
    followed.tick(pull)
    followed.launch(pull)
    return followed


def head(number):
    return f"{number:040}"


@pytest.mark.parametrize(
    ("posts", "ending", "outcome"),
    [("fix", "failed", "done"), ("ship", "no-progress", "no-progress"), (None, "failed", "failed")],
)
def test_the_forge_is_the_judge(posts, ending, outcome):
    pull = Pull().step("fix", 1).step("check", 1)
    assert Followed().run(pull, ending, does=lambda: posts and pull.step(posts, 2)) == outcome


def test_a_run_that_seems_to_have_posted_nothing_is_judged_again_for_a_minute():
    followed, times = started(pull := Pull().step("review")), []
    followed.end()
    while not followed.judge(pull):
        times.append(followed.record.launch.due - followed.start)
        assert followed.notified == []
    assert (times, followed.notified) == ([1, 3, 7, 15, 31, 60], ["fix no-progress"])


def test_a_block_that_lags_makes_it_done_with_nothing_said():
    followed = started(pull := Pull().step("review"))
    followed.end()
    assert [followed.judge(pull), followed.judge(None), followed.judge(pull.step("fix", 1))] == [None, None, "done"]
    assert followed.notified == []


def test_its_block_makes_it_done_whenever_it_appears():
    followed, pull = Followed(), Pull().step("review")
    assert followed.run(pull) == "no-progress"
    assert followed.tick(pull.step("fix", 1)).reason == "awaiting-check"
    assert followed.record.last_run.outcome == "done" and "retry" not in str(followed.record.last_run.report)


def test_the_end_of_a_run_leaves_a_newer_enqueue_its_time():
    followed = started(pull := Pull().step("review"))
    followed.order("enqueue", delay=3 * 3600)
    followed.end()
    assert (followed.judge(pull.step("fix", 1)), followed.gap) == ("done", 3 * 3600)


@pytest.mark.parametrize("options", [{"role": "review"}, {"once": True}])
def test_with_auto_review_only_a_followed_pr_goes_on(options):
    followed, pull = Followed(auto_review=True, **options), Pull().step("ship")
    assert (followed.run(pull, does=lambda: pull.step("review")), followed.record.ticks) == ("done", {})


@pytest.mark.parametrize("options", [{}, {"once": True}, {"role": "review"}])
@pytest.mark.parametrize("ending", ["deferred", "interrupted"])
def test_a_run_that_is_cut_short_is_resumed_three_times_under_one_claim(ending, options):
    followed, pull = Followed(**options), Pull().step("review")
    assert [followed.run(pull, ending) for _ in range(4)] == [ending] * 4
    record = followed.record
    assert [(run.attempt, run.session) for run in record.runs] == [(n, "run-1") for n in (1, 2, 3, 4)]
    assert len(record.claims) == 1 and "pr-monitor retry 'github.com/acme/widgets#123'" in record.message
    assert not followed.next or followed.tick(pull).reason == "already-tried"


def test_the_attempts_outlast_a_providers_outage_of_an_hour():
    followed, pull, waits = Followed(), Pull().step("review"), []
    followed.settings.delay = 60
    for _ in range(3):
        followed.run(pull, "deferred")
        waits.append(followed.gap)
    assert waits == [60, 15 * 60, 60 * 60]


def test_it_is_resumed_when_the_limit_resets():
    followed = Followed()
    followed.run(Pull().step("review"), "deferred", resets_at=followed.now + 100)
    assert followed.gap == 100


@pytest.mark.parametrize(
    ("meanwhile", "resumes"),
    [
        (lambda pull: pull.change(pinned=head(1)), True),
        (lambda pull: pull.change(labels=["pr-status/in-progress"]), True),
        (lambda pull: pull.comment("fix", 1), True),
        (lambda pull: pull.step("fix", 1), False),
        (lambda pull: pull.step("approved"), False),
        (lambda pull: pull.change(labels=[]), False),
        (lambda pull: pull.change(state="closed"), False),
    ],
    ids=["it pushed", "it set in-progress", "no label yet", "it finished", "approved", "label removed", "closed"],
)
def test_it_is_resumed_only_while_the_pr_still_needs_it(meanwhile, resumes):
    followed, pull = Followed(), Pull().step("review")
    followed.run(pull, "interrupted")
    followed.tick(meanwhile(pull))
    assert (bool(followed.record.launch), followed.record.last_run.to_resume) == (resumes, resumes)


@pytest.mark.parametrize("order", ["cancel", "takeover"])
def test_a_person_who_steps_in_ends_the_resuming(order):
    followed = Followed()
    followed.run(Pull().step("review"), "deferred")
    assert not followed.order(order).last_run.to_resume


def test_a_review_whose_block_comes_late_is_not_paid_for_twice():
    followed, pull = Followed(role="review"), Pull().step("ship")
    followed.run(pull, "interrupted")
    followed.tick(pull.step("review"))
    assert (followed.record.last_run.outcome, followed.record.pending) == ("done", [])


def test_three_fixes_whatever_the_blocks_say_and_resuming_is_not_counted():
    followed, pull = Followed(), Pull().step("review")
    for number in range(3):
        followed.run(pull, "interrupted")
        followed.run(pull, does=lambda n=number: pull.change(pinned=head(n)).step("fix", 1).step("check", 1))
    assert followed.tick(pull).reason == "run-limit"
    followed.order("retry")
    assert followed.tick(pull).reason == "gate-passed"


def test_six_reviews():
    followed, pull = Followed(auto_review=True), Pull().step("ship")
    for number in range(6):
        followed.run(pull, does=lambda n=number: pull.comment("review").change(pinned=head(n)))
    assert followed.tick(pull).reason == "run-limit"


def test_a_claim_whose_agent_never_started_is_simply_launched():
    followed = started(pull := Pull().step("review"))
    record = followed.apply(NeverStarted(followed.record.launch.id))
    assert (record.runs, record.claims) == ([], []) and followed.launch(pull).attempt == 1


def test_a_run_whose_job_keeps_failing_ends_in_a_hold_that_says_why():
    followed, gaps = started(Pull().step("review")), []
    while launch := followed.record.launch:
        gaps.append(launch.due - followed.now)
        followed.apply(JobFailed(launch.id, "IsADirectoryError: its transcript"))
    assert (gaps, followed.record.status.name) == ([0, 5, 10], "hold internal-error")
    assert "IsADirectoryError" in followed.record.message and len(followed.record.claims) == 1


@pytest.mark.parametrize(
    ("usages", "costs"),
    [
        ([Usage(3, 300, 300), Usage(5, 500, 200), Usage(6, 600, 100)], [3, 2, 1]),
        ([Usage(None, 0, 300), Usage(5, 500, 200)], [3, 2]),
        ([Usage(None, 0, 300), Usage(2, 200, 200), Usage(3, 300, 100)], [3, 2, 1]),
        ([Usage(3), Usage(2)], [3, 2]),
        ([Usage(None), Usage(2)], [25, 2]),
    ],
    ids=["totals", "saved but not printed", "killed", "not cumulative", "nothing to estimate from"],
)
def test_each_attempt_is_charged_once(usages, costs):
    followed, pull = Followed(), Pull().step("review")
    for usage in usages:
        followed.run(pull, "interrupted", usage=usage)
    assert [run.charge for run in followed.record.runs] == costs


@pytest.mark.parametrize(
    ("run", "daily", "spent", "budget"),
    [
        (25, 200, 175, 25),
        (25, 200, 176, None),
        (25, 10, 0, 10),
        (0, 200, 199, 1),
        (0, 200, 200, None),
        (25, 0, 999, 25),
        (0, 0, 999, 0),
    ],
)
def test_a_run_starts_only_with_a_budget_that_fits_the_day(run, daily, spent, budget):
    settings, spend = Settings(run_budget_usd=run, daily_budget_usd=daily), Spend(spent, limited_until=0)
    given = run_budget(settings, TaskKind.FIX, spend, earlier_attempts=[])
    assert (None if no_money(settings, spend, given, now=1_000_000) else given) == budget


def test_a_resumed_attempt_gets_what_is_left_of_the_budget():
    followed = Followed()
    followed.run(Pull().step("review"), "deferred", usage=Usage(20))
    assert run_budget(Settings(), TaskKind.FIX, Spend(20, 0), followed.record.runs) == 5


def test_two_records_of_one_pr_become_one_with_the_agent_the_claims_and_the_newest_order():
    old, new = started(Pull().step("review")), Followed()
    new.now += 5
    new.order("enqueue", delay=60)
    united = new.apply(Duplicate(old.record))
    assert (united.running, united.claims, new.gap) == (old.record.running, old.record.claims, 60)
