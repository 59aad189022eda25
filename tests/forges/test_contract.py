"""What every adapter must do, over HTTP or through a script."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.builders import Note, Pull, body, decision_cases
from tests.support.dialects import DIALECTS
from tests.support.reading import forge_of, state_through, verdict
from tests.support.server import Reply
from worker.forges.errors import BadAnswer, ForgeError, NotFound, TokenRefused, TooLarge, Unreachable
from worker.policy.reading import read_blocks


@pytest.fixture(params=DIALECTS)
def world(request, make_world):
    return make_world(request.param)


def error_of(forge, number=123):
    with pytest.raises(ForgeError) as caught:
        forge.read(number)
    return caught.value


def test_the_decision_cases(world):
    forge, cases = forge_of(world), decision_cases()
    for case in cases:
        world.forge.add(Pull.from_case(case))
        assert verdict(read_blocks(forge.read(123)), case["role"]) == case["expect"], case["name"]
    assert len(cases) == 94


def test_the_decision_cases_through_a_script(make_world):
    world = make_world()
    (world.root / "forge.sh").write_text(f'cat "{world.root}/$1"')
    world.configure(repos={"github.com": {"forge": "script", "forge_script": str(world.root / "forge.sh")}})
    forge, cases = forge_of(world), [case for case in decision_cases() if not (case["fork"] or case["draft"])]
    for case in cases:
        trusted = [c for c in case["comments"] if c["trusted"]]
        answers = {
            "repo-slug": case["repo"],
            "pr-state": json.dumps({"state": case["state"].replace("open", "opened"), "labels": case["labels"]}),
            "pr-refs": json.dumps({"baseRef": "main", "headRef": "topic", "headSha": case["head_sha"]}),
            "pr-mergeable": case["mergeable"].upper(),
            "pr-comments-json": json.dumps(
                [{"createdAt": c["created_at"], "author": "a", "body": c["body"]} for c in trusted]
            ),
        }
        for verb, answer in answers.items():
            (world.root / verb).write_text(f"{answer}\n")
        assert verdict(read_blocks(forge.read(123)), case["role"]) == case["expect"], case["name"]
    assert len(cases) == 90


@pytest.mark.parametrize(("before", "after"), [(100, 0), (0, 999), (100, 150)])
def test_the_deciding_block_may_be_on_any_page(world, before, after):
    pull = world.forge.add(Pull(notes=[Note("chatter") for _ in range(before)]).step("review"))
    pull.notes += [Note("chatter") for _ in range(after)]
    forge = forge_of(world)
    assert state_through(forge) == "fix gate-passed"
    assert len(forge.read(123).comments) == before + 1 + after


def test_requests_for_each_read(world):
    world.forge.add(Pull(notes=[Note("chatter") for _ in range(99)]).step("review"))
    forge = forge_of(world)
    forge.read(123)
    world.forge.requests.clear()
    forge.read(123)
    assert len(world.forge.requests) == {"github": 1, "gitlab": 2, "gitea": 3, "azure": 4}[forge.repo.forge]


def test_a_glance_agrees_with_a_read_until_something_changes(world):
    pull, forge = world.forge.add(Pull().step("ship")), forge_of(world)
    for change in ({"labels": []}, {"pinned": "b" * 40}, {"draft": True}, {"state": "merged"}):
        read = forge.read(123).digest
        assert forge.glance([123])[123].digest == read
        pull.change(**change)
        assert forge.glance([123])[123].digest != read


def test_trusted_authors(world):
    name = "Reviewer@Example.com" if world.forge.dialect.HOST == "dev.azure.com" else "Reviewer"
    world.forge.add(Pull().step("review", author="reviewer"))
    assert state_through(forge_of(world)) == "hold no-block"
    world.configure(trusted_authors=[name])
    assert state_through(forge_of(world)) == "fix gate-passed"


def test_too_many_comments(world):
    world.forge.add(Pull(notes=[Note("x")] * 5001))
    assert isinstance(error_of(forge_of(world)), TooLarge)


def test_a_missing_pr_and_a_bad_token(world, monkeypatch):
    assert isinstance(error_of(forge_of(world)), NotFound)
    monkeypatch.setenv(world.forge.dialect.VARIABLE, "a-bad-token")
    refusal = error_of(forge_of(world))
    assert isinstance(refusal, TokenRefused) and world.forge.dialect.VARIABLE in str(refusal)


FAULTS = [
    Reply(b"", 502),
    Reply(b"404 page not found\n", 404, {"Content-Type": "text/plain"}),
    Reply(b"", 404),
    Reply(b"<html>Maintenance</html>", headers={"Content-Type": "text/html"}),
    Reply(b'[{"body": "cut', headers={"Content-Length": 500}),
    Reply(b"[", headers={}),
    Reply({"message": "try later"}),
    Reply(b"null"),
    Reply(b"[" * 100_000),
]


def test_a_fault_in_any_request_is_never_taken_for_no_comments(world):
    world.forge.add(Pull(notes=[Note("chatter") for _ in range(150)]).step("review"))
    forge_of(world).read(123)
    for position in range(1, len(world.forge.requests) + 1):
        for fault in FAULTS:
            world.forge.requests.clear()
            world.forge.intercept = lambda _, n=position, fault=fault: len(world.forge.requests) == n and fault
            assert isinstance(error_of(forge_of(world)), Unreachable), (position, fault.body[:20])


def test_a_bad_answer_is_named_but_not_repeated(world):
    world.forge.add(Pull(notes=[Note("text", created_at="private words")]))
    error = error_of(forge_of(world))
    assert isinstance(error, BadAnswer)
    assert "unexpected shape" in str(error) and "private" not in str(error)


def test_a_mistake_of_our_own_is_not_taken_for_an_outage(world):
    world.forge.add(Pull().step("review"))
    forge = forge_of(world)
    forge.settings = None
    with pytest.raises(AttributeError):
        forge.read(123)


def test_half_an_emoji_in_a_comment_does_not_fail_the_read(world):
    world.forge.add(Pull(notes=[Note("\ud83d", trusted=False)]).step("review"))
    assert state_through(forge_of(world)) == "fix gate-passed"


def test_a_review_that_is_rewritten_after_the_fix_is_the_newest(world):
    pull = world.forge.add(Pull().step("review").step("fix", 1))
    forge = forge_of(world)
    assert [comment.edited_at for comment in forge.read(123).comments] == [None, None]
    pull.notes[0].body = body("check", round=1)
    pull.change(labels=["pr-status/needs-fix"])
    assert state_through(forge) == "fix gate-passed"


def test_one_client_serves_many_threads(world):
    pulls = [world.forge.add(replace(Pull(number), branch=f"b{number}").step("review")) for number in range(1, 21)]
    forge = forge_of(world)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda pull: state_through(forge, pull.number), pulls)) == {"fix gate-passed"}
