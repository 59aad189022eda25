import json
import time
from pathlib import Path

import pytest

from enqueue.ledger.records import Run
from enqueue.settings import Settings
from tests.support.builders import CASES
from worker.agent.report import AgentReport
from worker.agent.supervise import recover
from worker.agent.transcript import Tail, transcript_of, transcripts

DENIED = 'Denied: Edit(/repo/a.txt), Bash(git commit -am fix), Bash(git push origin HEAD), Bash(python3 -c "print(42)")'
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


def report_of(events, skill="fix"):
    report = AgentReport(skill)
    for event in events:
        report.add(event)
    return report


def replayed(name, folder):
    return report_of(Tail(Path(recording(name, folder)[1])).events(final=True))


@pytest.mark.parametrize("name", EXPECTED)
def test_each_recording_gives_its_outcome(name, tmp_path):
    assert replayed(name, tmp_path).outcome(EXPECTED[name]["exit"]) == EXPECTED[name]["outcome"]


def test_the_cost_is_the_last_total_or_unknown(tmp_path):
    assert [replayed(name, tmp_path).cost for name in ("background_task_finishes", "sigterm")] == [0.015, None]


@pytest.mark.parametrize(
    ("error", "status", "text", "outcome"),
    [
        ("oauth_org_not_allowed", 403, "Claude Code can't use your Claude subscription", "deferred"),
        ("unknown", 402, "API Error: 402 Payment required", "deferred"),
        ("unknown", 400, "API Error: 400 You have reached your specified API usage limits.", "deferred"),
        ("server_error", None, "API Error: Connection refused", "deferred"),
        ("a_kind_that_is_new", None, "", "deferred"),
        ("unknown", 400, "API Error: 400 Bad request", "failed"),
        ("invalid_request", 400, "Prompt is too long", "failed"),
        (None, None, "You've hit your usage limit, says the log.", "failed"),
    ],
)
def test_which_errors_are_the_providers(error, status, text, outcome):
    message = {"content": [{"type": "text", "text": text}]}
    events = [{"type": "assistant", "error": error, "api_error_status": status, "message": message}]
    assert report_of([*events, {"type": "result", "is_error": True}]).outcome(1) == outcome


def test_a_report_says_what_was_denied_and_how_to_take_the_run_over(jobs):
    jobs.reviewed()
    jobs.script(fix=[recording("permission_denied", jobs.root)])
    [run] = jobs.tick().runs
    assert (run.outcome, run.report.details) == ("denied", [DENIED, 'Last words: "Done."'])
    assert [remedy.command for remedy in run.report.remedies] == [
        f"{jobs.home}/transcripts/{run.id}.jsonl",
        f"cd {run.folder} && claude --resume {run.id}",
        "pr-monitor retry 'github.com/acme/widgets#123'",
    ]


def test_a_usage_limit_pauses_every_agent_until_it_resets(service):
    service.configure(delay="1s")
    service.reviewed(1), service.reviewed(2)
    resets_at = int(time.time()) + 6
    service.script(fix=[recording("usage_limit", service.root, resets_at)])
    service.enqueue(1)
    assert service.outcome(1).outcome == "deferred"
    service.script()
    assert service.tick(2).reason == "usage-limit"
    assert (service.outcome(1, count=2).outcome, service.outcome(2).outcome) == ("done", "done")
    assert min(start["at"] for start in service.agent_events()[1:]) >= resets_at


@pytest.mark.parametrize(("change", "attempts"), [([], 4), ([["shell", "echo half > new.txt"]], 1)])
def test_another_agent_that_is_refused_is_launched_again_only_if_it_changed_nothing(jobs, change, attempts):
    jobs.configure(delay="0", follow_every="1s", fix_command=["claude", "/fix {pr}"])
    jobs.reviewed()
    jobs.script(fix=[*change, recording("server_500", jobs.root)])
    jobs.enqueue()
    assert [run.outcome for run in jobs.reaches("hold already-tried").runs] == ["deferred"] * attempts


def test_an_agent_that_is_not_installed_fails_and_costs_nothing(jobs):
    jobs.reviewed()
    jobs.configure(fix_command=["no-such-agent"])
    run = jobs.tick().runs[0]
    assert (run.outcome, run.cost_usd) == ("failed", 0) and "no-such-agent could not start" in str(run.report)


def test_other_agents_get_their_own_command(jobs):
    jobs.open_pr().step("ship")
    commands = {"fix": "/fix {pr}", "review": "/pr-review {pr}", "check": "/pr-review {pr} --check"}
    jobs.configure(
        auto_review=True,
        agent_args=["--unused"],
        **{f"{a}_command": ["claude", "exec", p] for a, p in commands.items()},
    )
    jobs.enqueue()
    jobs.reaches("stop ready")
    expected = [["exec", commands[action].format(pr=123)] for action in ("review", "fix", "check")]
    assert [start["arguments"] for start in jobs.agent_events()] == expected


def test_a_stream_of_odd_lines_is_read_without_harm(tmp_path):
    lines = [b"\xff\xfe", b"{", b'{"type": 1}', b"{}", b'{"type": "assistant", "message": 7}', b'{"a":' * 100_000]
    lines += [
        b'{"type": "result", "total_cost_usd": NaN}',
        b"x" * 5 * 2**20,
        b'{"type": "result", "total_cost_usd": 2}',
    ]
    (tmp_path / "t").write_bytes(b"\n".join(lines))
    account, tail = AgentReport("fix"), Tail(tmp_path / "t")
    for final, cost in ((False, None), (True, 2)):
        for event in tail.events(final):
            account.add(event)
        assert account.cost == cost


def test_what_a_dying_command_prints_is_not_taken_for_the_last_words_of_a_run_whose_worker_died(tmp_path):
    run, settings = Run.model_construct(folder=str(tmp_path), id="run", kind="fix"), Settings(home=tmp_path)
    started = {"type": "system", "subtype": "init", "slash_commands": ["fix"]}
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Reading the review."}]}}
    transcripts(tmp_path).mkdir()
    transcript_of(run.id, tmp_path).write_text(f"{json.dumps(started)}\n{json.dumps(said)}\nKeyboardInterrupt\n")
    outcome, report = recover(run, settings)
    assert (outcome, report.last_words) == ("interrupted", "Reading the review.")
