import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.builders import CASES

URL = "https://github.com/acme/widgets/pull/123"


@pytest.fixture
def fire(world):
    def fire(name, env=None, session="one", **fields):
        recorded = (CASES / f"claude/hook_{name}.json").read_text().replace("acme/app", "acme/widgets")
        payload = json.loads(recorded) | {"cwd": str(world.checkout), "session_id": session} | fields
        return world.run("enqueue-monitor", "--hook", stdin=json.dumps(payload), cwd=world.root, env=env).stdout

    return fire


def orders(world):
    stored = (json.loads(path.read_text()) for path in sorted(world.home.glob("outbox/*")))
    return [(order["kind"], order["target"]["pr"]) for order in stored]


def test_a_ship_that_opened_a_pr_is_enqueued_once(world, fire):
    fire("PostToolUse_Skill")
    fire("Stop")  # It asked a question before opening the PR.
    fire("PostToolUse_Bash_gh_pr_create")
    fire("Stop", session="another")
    assert orders(world) == []
    assert "looks at acme/widgets#123 in 15m" in json.loads(fire("Stop"))["systemMessage"]
    for name in ("UserPromptSubmit", "PostToolUse_Bash_gh_pr_create", "Stop", "SessionEnd"):
        assert fire(name) == ""
    assert orders(world) == [("enqueue", 123)]


@pytest.mark.parametrize(
    ("command", "printed", "expected"),
    [
        ("bash forge.sh pr-create", f"Created {URL}\n", [("enqueue", 123)]),
        ("az repos pr create", '{"pullRequestId": 123}', [("enqueue", 123)]),
        ("gh pr list --json url", URL, []),
        ("gh pr list --json url,createdAt", URL, []),
    ],
)
def test_other_clients_leave_only_their_output(world, fire, command, printed, expected):
    fire("UserPromptExpansion", command_name="team:ship", command_args="")
    fire("PostToolUse_Bash", tool_input={"command": command}, tool_response={"stdout": printed})
    fire("Stop")
    assert orders(world) == expected


def test_inside_our_own_runs_it_does_nothing(world, fire):
    for name in ("UserPromptExpansion", "Stop"):
        fire(name, env={"PR_MONITOR_RUN": "x"})
    assert orders(world) == []


def test_an_event_that_does_not_concern_it_loads_no_library(world, fire):
    for name in (
        "SessionStart",
        "UserPromptSubmit",
        "PostToolUse_Bash_gh_pr_create",
        "PostToolUseFailure_Bash",
        "Stop",
    ):
        payload = (CASES / f"claude/hook_{name}.json").read_text()
        done = world.run("enqueue-monitor", "--hook", stdin=payload, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert done.stdout == "" and "enqueue.hook" in done.stderr
        assert "pydantic" not in done.stderr and "redis" not in done.stderr


@pytest.mark.parametrize("payload", ["", "[]", "{}", "\ufeffnot json"])
def test_it_never_blocks_claude_code(world, payload):
    assert "expects a Claude Code hook's JSON" in world.error("enqueue-monitor", "--hook", stdin=payload)


def test_a_persons_fix_takes_the_review_over_until_its_block_comes(jobs, fire):
    pull = jobs.reviewed()
    fire("UserPromptExpansion")
    assert jobs.tick().reason == "taken-over"
    jobs.push_from_elsewhere(pull.branch)
    assert jobs.tick().reason == "taken-over"
    pull.step("fix", 1)
    assert (jobs.tick().reason, jobs.agent_events()) == ("awaiting-check", [])
    pull.step("check", 1)
    assert jobs.tick().runs[0].outcome == "done"


def test_chatting_on_does_not_undo_a_cancel(jobs, fire):
    fire("UserPromptExpansion")
    fire("Stop")
    assert jobs.record().ticks
    jobs.run("pr-monitor", "cancel", 123)
    fire("Stop")
    assert not jobs.record().ticks


def test_a_person_is_told_when_our_agent_is_already_on_it(service, fire):
    service.reviewed()
    service.script(fix=[["pause", "go"]])
    service.enqueue()
    service.paused("go")
    assert "already running on acme/widgets#123" in json.loads(fire("UserPromptExpansion"))["systemMessage"]


def ship(fire, *commands, session="one"):
    """A /ship that runs commands, each given with what it printed."""
    fire("UserPromptExpansion", session=session, command_name="ship", command_args="")
    for command, printed in commands:
        fire("PostToolUse_Bash", session=session, tool_input={"command": command}, tool_response={"stdout": printed})


@pytest.fixture
def notes(world):
    folder = world.user / ".cache/pr-monitor/conversations"
    folder.mkdir(parents=True)
    return folder


@pytest.mark.parametrize(
    "commands",
    [
        [("pr-monitor block ship 123 --head abc | forge.sh comment", "")],
        [("pr-monitor post ship '#123' --comment 'See 7'", "")],
        [("gh pr comment --body-file -", f"{URL}#issuecomment-9\n")],
        [("git push", ""), ("pr-monitor block ship 123", ""), ("gh pr edit --add-label x", URL)],
    ],
)
def test_a_ship_to_an_open_pr_is_enqueued_once(world, fire, commands):
    ship(fire, *commands)
    fire("Stop")
    assert orders(world) == [("enqueue", 123)]


def test_a_number_that_is_for_another_checkout_is_not_taken(world, fire):
    ship(fire, ("pr-monitor block ship 123 -C ../other", ""))
    assert (fire("Stop"), orders(world)) == ("", [])


def test_a_push_with_no_known_pr_waits_for_the_next_turn(world, fire):
    ship(fire, ("git push -u origin HEAD", ""))
    assert fire("Stop") == ""
    fire("PostToolUse_Bash_gh_pr_create")
    fire("Stop")
    assert orders(world) == [("enqueue", 123)]


def test_a_bad_pr_does_not_drop_a_good_one(world, fire):
    ship(fire, ("gh pr create", URL.replace("widgets", "gadgets")), ("gh pr create", URL))
    said = json.loads(fire("Stop"))["systemMessage"]
    assert "looks at acme/widgets#123" in said and "gadgets is not this checkout's repository" in said
    assert (fire("Stop"), orders(world)) == ("", [("enqueue", 123)])


@pytest.mark.parametrize("damage", [b'{"shipping": "/ho', b"\0\0\xff\xfe", b'[]\n7\n{"pr": "5"}\n{"pr": 5}\n'])
def test_a_damaged_note_loses_nothing_else(world, fire, notes, damage):
    (notes / "one.jsonl").write_bytes(damage)
    assert fire("Stop") == ""
    ship(fire, ("gh pr create", URL))
    fire("Stop")
    assert orders(world) == [("enqueue", 123)]


def test_many_hooks_sweep_old_notes_at_once(world, fire, notes):
    for number in range(2000):
        (notes / f"old-{number}.jsonl").touch()
        os.utime(notes / f"old-{number}.jsonl", (1, 1))
    assert world.checkout.exists()  # It is made on first use, which the threads must not race for.
    sessions = [f"new-{number}" for number in range(12)]
    with ThreadPoolExecutor(len(sessions)) as pool:
        list(pool.map(lambda session: ship(fire, session=session), sessions))
    assert {note.stem for note in notes.iterdir()} == set(sessions)


def test_a_ship_that_only_pushed_is_enqueued_as_the_pr_that_the_store_knows_for_its_branch(jobs, fire):
    pull = jobs.open_pr().step("approved")
    assert jobs.tick().acting_ticks == []
    there = {"cwd": str(pull.worktree)}
    fire("UserPromptExpansion", command_name="ship", command_args="", **there)
    fire("PostToolUse_Bash", tool_input={"command": "git push"}, tool_response={"stdout": ""}, **there)
    assert "looks at acme/widgets#123" in fire("Stop", **there) and jobs.record().acting_ticks
