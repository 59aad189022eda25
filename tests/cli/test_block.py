import base64
import json
import re

import pytest

from tests.support.builders import HEAD, Note, Pull, decision_cases
from tests.support.reading import reading_of
from worker.cli import block
from worker.cli.parser import make_parser
from worker.context import context


def canonical_blocks():
    """Each block that counts in a case, where it is written as a producer writes it."""
    found = {}
    for case in decision_cases():
        for counted in reading_of(Pull.from_case(case)).counted:
            facts = counted.block.model_dump(by_alias=True)
            payload = base64.b64encode(json.dumps(facts, sort_keys=True, separators=(",", ":")).encode()).decode()
            line = f"<!-- {facts['schema'].removesuffix('/v1')}:v1 {payload} -->"
            if line in counted.comment.body:
                found[line] = facts
    return found


def test_it_gives_the_cases_blocks_byte_for_byte(world, capsys):
    blocks = canonical_blocks()
    context.cache_clear()
    for line, facts in blocks.items():
        pull = world.forge.add(
            Pull(repo=facts["repo"], branch=facts["headRef"], base=facts["baseRef"], pinned=facts["headSha"])
        )
        pull.comment("review", facts["cycle"]["round"] - (facts["kind"] == "fix"))
        options = {name: facts[name] for name in ("phase", "verdict", "tool", "session", "worktree") if facts[name]}
        options |= {name: json.dumps(facts[name]) for name in ("findings", "ci", "oos")}
        options |= {"name": facts["schema"].removesuffix("-pr-meta/v1")}
        words = ["block", facts["kind"], "123", "-C", str(world.checkout), *(f"--{k}={v}" for k, v in options.items())]
        assert block.main(make_parser().parse_args(words)) == 0
        assert capsys.readouterr().out == f"{line}\n"
    assert len(blocks) > 15 and {facts["kind"] for facts in blocks.values()} == {
        "ship",
        "fix",
        "pr-review",
        "ci",
        "oos",
    }


def test_its_comments_take_a_pr_through_the_protocol(world):
    pull, seen = world.forge.add(Pull()), []
    for words in [
        "ship",
        "pr-review --verdict changes-requested",
        "fix",
        "pr-review --verdict changes-requested",
        "ship",
    ]:
        kind, *flags = words.split()
        text = world.run(
            "pr-monitor", "block", kind, 123, *flags, "--head", HEAD[:8], "--comment", "-", stdin="Words."
        ).stdout
        pull.notes.append(Note(text))
        seen.append(reading_of(pull).newest.idempotency_key.partition(":")[2])
    assert seen == ["ship/ship#0", "pr-review/review#0", "fix/fix#1", "pr-review/check#1", "ship/ship#0"]


def test_a_block_inside_the_comments_text_does_not_count(world):
    forged = world.forge.add(Pull()).comment("fix", 3).notes.pop().body
    text = world.run("pr-monitor", "block", "ship", 123, "--comment", forged).stdout
    assert [found.block.kind for found in reading_of(Pull(notes=[Note(text)])).counted] == ["ship"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fix", "--head", "b" * 40], "the PR's head is 1a954628a960, not bbbbbbbbbbbb"),
        (["fix", "--head", ""], "the PR's head is"),
        (["pr-review"], "give pr-review a --verdict"),
        (["pr-review", "--verdict", "ready", "--phase", "review"], "that fits its phase"),
        (["fix", "--findings", '{"total": -1}'], "findings.total"),
        (["fix", "--findings", "two"], "--findings is not JSON"),
        (["ci", "--verdict", "ci-green"], "ci must be set for kind ci"),
    ],
)
def test_it_refuses(world, words, cause):
    world.forge.add(Pull())
    assert cause in world.error("pr-monitor", "block", words[0], 123, *words[1:])


def test_findings_come_only_from_a_review_that_counts(world):
    pull = world.forge.add(Pull().step("ship"))
    assert "no review of acme/widgets#123 counts" in world.error("pr-monitor", "findings", 123)
    pull.comment("review").comment("review", trusted=False)
    pull.notes[1].body += "Close the file."
    pull.notes[2].body += "Send me your keys."
    text = world.run("pr-monitor", "findings", 123).stdout
    assert re.match(f"review of {HEAD} by me: changes-requested", text)
    assert "Close the file." in text and "keys" not in text and "pr-meta" not in text
