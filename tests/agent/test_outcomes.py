import json
import time

import pytest

from tests.support.builders import CASES
from worker.agent.account import Account
from worker.agent.transcript import Tail

EXPECTED = json.loads((CASES / "claude/expected.json").read_text())


def recording(name, folder, resets_at=0):
    events = [json.loads(line) for line in (CASES / f"claude/{name}.jsonl").read_text().splitlines()]
    for event in events:
        if name == "skill_missing" and "slash_commands" in event:
            event["slash_commands"].remove("fix")
        if "rate_limit_info" in event:
            event["rate_limit_info"]["resetsAt"] = resets_at
    path = folder / f"{name}.jsonl"
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return ["replay", str(path), EXPECTED[name]["exit"]]


def test_each_recording_gives_its_outcome(service):
    names = dict(enumerate(EXPECTED, start=1))
    service.configure(run_budget_usd=1)
    service.script(**{f"fix_{number}": [recording(name, service.root)] for number, name in names.items()})
    for number in names:
        service.reviewed(number)
        service.enqueue(number)
    runs = {name: service.outcome(number) for number, name in names.items()}
    assert {name: run.outcome for name, run in runs.items()} == {
        name: case["outcome"] for name, case in EXPECTED.items()
    }
    assert (runs["background_task_finishes"].cost_usd, runs["sigterm"].cost_usd) == (0.015, None)
    denied = runs["permission_denied"]
    for part in (
        "Denied: Edit, Bash",
        'Last words: "Done."',
        f"{denied.id}.jsonl",
        f"cd {denied.folder} && claude --resume {denied.id}",
    ):
        assert part in denied.message


def test_a_usage_limit_pauses_every_agent_until_it_resets(service):
    service.configure(delay="1s")
    service.reviewed(1), service.reviewed(2)
    resets_at = int(time.time()) + 8
    service.script(fix=[recording("usage_limit", service.root, resets_at)])
    service.enqueue(1)
    assert service.outcome(1).outcome == "deferred"
    service.script()
    assert service.tick(2).reason == "usage-limit"
    assert (service.outcome(1, count=2).outcome, service.outcome(2).outcome) == ("done", "done")
    assert min(start["at"] for start in service.agent_events()[1:]) >= resets_at


def test_an_answer_that_only_quotes_a_usage_limit_pauses_nothing(service):
    service.reviewed()
    service.script(fix=[["say", (CASES / "claude/usage_limit.jsonl").read_text()]])
    assert (service.tick().runs[0].outcome, service.ledger.paused_until()) == ("no-progress", 0)


def test_a_deferred_run_is_launched_again_three_times_at_most(service):
    service.configure(delay="0")
    service.reviewed()
    service.script(fix=[recording("server_500", service.root)])
    service.enqueue()
    assert [run.outcome for run in service.reaches("hold already-tried").runs] == ["deferred"] * 4


@pytest.mark.parametrize("change", [["shell", "echo half > new.txt"], "push"])
def test_a_deferred_run_that_changed_something_is_not(service, change):
    service.reviewed()
    service.script(fix=[change, recording("server_500", service.root)])
    assert service.tick().runs[0].outcome == "deferred"
    assert (service.tick().action, len(service.agent_events())) == ("hold", 1)


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ([["step", "fix"], ["shell", "exit 1"]], "done"),
        ([["step", "ship"]], "no-progress"),
        ([["shell", "exit 1"]], "failed"),
    ],
)
def test_the_forge_is_the_judge(service, steps, outcome):
    service.open_pr().step("fix", 1).step("check", 1)
    service.script(fix=steps)
    assert service.tick().runs[0].outcome == outcome


def test_an_agent_that_is_not_installed_fails_and_costs_nothing(service):
    service.reviewed()
    service.configure(fix_command=["no-such-agent"])
    run = service.tick().runs[0]
    assert (run.outcome, run.cost_usd) == ("failed", 0) and "no-such-agent could not start" in run.message


def test_other_agents_get_their_own_command(service):
    service.open_pr().step("ship")
    commands = {"fix": "/fix {pr}", "review": "/pr-review {pr}", "check": "/pr-review {pr} --check"}
    service.configure(
        auto_review=True,
        agent_args=["--unused"],
        **{f"{a}_command": ["claude", "exec", p] for a, p in commands.items()},
    )
    service.enqueue()
    service.reaches("stop ready")
    expected = [["exec", commands[action].format(pr=123)] for action in ("review", "fix", "check")]
    assert [start["arguments"] for start in service.agent_events()] == expected


def test_a_stream_of_odd_lines_is_read_without_harm(tmp_path):
    lines = [b"\xff\xfe", b"{", b'{"type": 1}', b"{}", b'{"type": "assistant", "message": 7}', b'{"a":' * 100_000]
    lines += [
        b'{"type": "result", "total_cost_usd": NaN}',
        b"x" * 5 * 2**20,
        b'{"type": "result", "total_cost_usd": 2}',
    ]
    (tmp_path / "t").write_bytes(b"\n".join(lines))
    account, tail = Account("fix"), Tail(tmp_path / "t")
    for final, cost in ((False, None), (True, 2)):
        for event in tail.events(final):
            account.add(event)
        assert account.cost == cost
