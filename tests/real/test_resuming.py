"""The real Claude Code edits a file, is cut short, and is resumed."""

import json
import time

import psutil
import pytest

from tests.support.server import Reply
from tests.support.skills import answer_all, commit_own_skill, failures, findings, folder_in
from tests.support.world import signal_all

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("only_loopback")]
PRICE = 0.003  # Of each of the scripted model's answers.


def usage_limit(world):
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": int(time.time()) + 3,
    }
    return Reply({"type": "error", "error": {"type": "rate_limit_error", "message": "Limit"}}, 429, headers)


def ctrl_c(world):
    world.down()
    world.up()


def kill_the_service(world):
    signal_all([psutil.Process(world.service.pid), *map(world.part, ("runs", "ticks", "store"))])
    world.service.wait()
    world.up(wait=False)


def kill_claude_too(world):
    signal_all(world.processes())
    world.service.wait()
    world.up(wait=False)


@pytest.mark.parametrize(
    ("cut_short", "skills"),
    [(usage_limit, "own"), (ctrl_c, "own"), (kill_the_service, "built-in"), (kill_claude_too, "built-in")],
)
def test_a_fix_is_resumed_with_its_edit_and_its_tools_and_is_charged_once(world, model, cut_short, skills):
    commit_own_skill(world)
    world.configure(skills=skills)
    world.forge.accepts_writes = True
    pull = world.reviewed()
    del world.env["ANTHROPIC_API_KEY"]  # Only a subscription has usage limits.
    world.env["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up"
    world.program("pytest", "echo > .git/testing; sleep 600")

    def second_attempt(prompt):
        listing = yield from findings(prompt)
        yield "git add fix.py && git commit -m Fix"
        yield from answer_all(prompt, listing)

    def first_attempt(prompt):
        yield "Write", {"file_path": f"{folder_in(prompt)}/fix.py", "content": "FIXED = 1\n"}
        model.script = second_attempt
        yield usage_limit(world) if cut_short is usage_limit else "pytest"

    model.play(first_attempt)
    world.up()
    world.enqueue()
    if cut_short is not usage_limit:
        world.until(lambda: list(world.home.glob("workspaces/*/.git/testing")))
        [session] = world.user.glob(".claude/projects/*/*.jsonl")
        world.until(lambda: '{"command":"pytest"}' in session.read_text())  # It saves its history a moment later.
        cut_short(world)
    world.outcome(count=2)

    first, second = (record := world.record()).runs
    assert (first.outcome, second.outcome) == ("deferred" if cut_short is usage_limit else "interrupted", "done")
    assert (second.folder, len(record.claims), failures(model)) == (first.folder, 1, [])
    assert world.on_remote("show", f"{pull.head}:fix.py") == "FIXED = 1"
    assert "FIXED = 1" in json.dumps(model.requests[-1].json["messages"]), "it has its history"
    answers = len(model.requests) - (cut_short is usage_limit)
    assert [first.cost_usd + second.cost_usd, world.ledger.spent_today()] == pytest.approx([answers * PRICE] * 2)
