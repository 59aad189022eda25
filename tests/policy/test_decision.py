import pytest

from tests.support.builders import Pull, decision_cases
from tests.support.reading import reading_of, settings_of, verdict
from worker.policy.decision import decide

OLD = "b" * 40


@pytest.mark.parametrize("case", decision_cases(), ids=lambda case: case["name"])
def test_case(case):
    assert verdict(reading_of(Pull.from_case(case)), case["role"]) == case["expect"]


@pytest.mark.parametrize(
    ("pull", "expected"),
    [
        (Pull().step("ship"), "review auto"),
        (Pull().step("review", head=OLD), "review auto"),
        (Pull().step("fix", 1), "check auto"),
        (Pull().step("fix", 3), "check auto"),
        (Pull().step("fix", 3).comment("check", 3), "stop round-limit"),
        (Pull().step("fix", 3).step("ready", 3), "stop ready"),
        (Pull().step("fix", 4), "stop round-limit"),
        (Pull().step("ship").comment("review"), "wait awaiting-review"),
        (Pull().step("fix", 1).comment("check", 1), "wait awaiting-check"),
        (Pull().step("review"), "fix gate-passed"),
        (Pull(fork=True).step("fix", 3), "stop fork"),
        (Pull(draft=True).step("ship"), "wait draft"),
        (Pull(labels=["pr-status/needs-fix"]), "hold no-block"),
    ],
)
def test_auto_review(pull, expected):
    assert str(decide(reading_of(pull), "fix", settings_of(auto_review=True))).startswith(f"{expected}:")


def test_unknown_mergeability_matters_only_below_the_merge_row():
    unsure = {
        step: decide(reading_of(Pull(mergeable="unknown").step(step)), "fix", settings_of()).unsure
        for step in ("ship", "review")
    }
    assert unsure == {"ship": True, "review": False}
    assert not decide(reading_of(Pull(mergeable="unknown", draft=True)), "fix", settings_of()).unsure


@pytest.mark.parametrize("step", ["ship", "fix"])
def test_an_awaiting_line_gives_the_fallback(step):
    [remedy] = decide(reading_of(Pull().step(step)), "fix", settings_of()).report.remedies
    assert remedy.command == "enqueue-monitor 'github.com/acme/widgets#123' --role review --delay 0"


def test_a_block_skipped_for_its_author_names_the_account_and_the_setting():
    pull = Pull().step("ship").step("review", trusted=False, author="review-bot[bot]")
    message = decide(reading_of(pull), "fix", settings_of()).report.text
    assert "review-bot[bot]" in message and "trusted_authors" in message
