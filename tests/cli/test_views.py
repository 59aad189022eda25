import json
import re

from tests.support.builders import CASES, Pull
from tests.support.forge import TOKEN
from tests.support.gallery import fill, fill_with_hostile_text, in_terminal
from tests.support.server import Server

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def test_the_table_puts_what_needs_a_person_first(service):
    states = fill(service)
    coloured = in_terminal(service, "pr-monitor", "status")
    text = COLOUR.sub("", coloured)
    rows = re.findall(r"(?m)^acme/\w+#(\d+) (.*)", text)
    assert [int(number) for number, _ in rows] == list(states)
    assert [number for number, row in rows if states[int(number)] not in row] == []
    assert text.startswith(
        "Service up · $29.30 of $200 spent or held today\n\n3 for you · 1 with an agent · 1 ready · 4 waiting"
    )
    assert re.search(r"#135 +Scheduled +in 1[12]m", text) and "pr-monitor retry 'github.com/acme/widgets#127'" in text
    assert [line for line in text.splitlines() if len(line) > 80] == []
    assert coloured != text
    for plain in (
        service.run("pr-monitor", "status").stdout,
        in_terminal(service, "pr-monitor", "status", env={"NO_COLOR": "1"}),
    ):
        assert "\x1b" not in plain and "#127" in plain

    timeline = service.run("pr-monitor", "status", 118, cwd=service.root).stdout
    assert re.findall(r"(?m)^\w{3} \d\d \d\d:\d\d  ([\w ]+)", timeline) == [
        *["Ship posted", "Review posted", "Enqueued", "Due for a fix", "Fix started", "Fix posted", "Fix done"],
        *["Check posted", "Enqueued", "Ready to merge"],
    ]


def test_empty_states(world):
    assert "The service is down" in world.run("pr-monitor", "status").stdout
    assert json.loads(world.run("pr-monitor", "status", "--json").stdout)["service"]["up"] is False
    assert "the service is down" in world.error("pr-monitor", "logs", 123)
    assert "examples:" in world.run("pr-monitor").stdout and "invalid choice" in world.error("pr-monitor", "nope")
    world.up()
    assert "No pull request is being followed" in world.run("pr-monitor", "status").stdout
    for command, words in {
        "status": "is not followed",
        "logs": "no agent has run",
        "cancel": "nothing to cancel",
    }.items():
        assert words in world.error("pr-monitor", command, 123)


def test_status_watch_keeps_it_live(service):
    watcher = service.spawn("pr-monitor", "status", "--watch")
    assert "Service up" in watcher.stdout.readline()
    service.enqueue(delay="1h")
    assert any("acme/widgets#123" in line for line in watcher.stdout)


def test_explain_works_with_the_service_down_and_changes_nothing(world):
    world.forge.add(Pull().step("review", head="b" * 40).comment("review", trusted=False))
    answer = world.explain()
    assert [answer[key] for key in ("action", "reason", "round", "blocked_by")] == ["hold", "stale-block", 0, "unknown"]
    failed = [check for check in answer["checks"] if not check["ok"]]
    assert failed == [{"name": "fresh", "required": "for head 1a95462", "observed": "for bbbbbbb", "ok": False}]
    text = world.run("pr-monitor", "explain", 123).stdout
    assert (
        re.search(r"✗ fresh +for head 1a95462 +for bbbbbbb", text) and "by outsider: its author is not trusted" in text
    )
    assert "enqueue-monitor 'github.com/acme/widgets#123' --role review --delay 0" in text and not world.home.exists()


def test_explain_with_the_service_up_checks_the_guards_and_starts_nothing(jobs):
    jobs.reviewed()
    assert [jobs.explain()[key] for key in ("action", "blocked_by")] == ["fix", None]
    assert jobs.explain(123, "--role", "review")["action"] == "review"
    assert (jobs.records(), jobs.agent_events()) == ([], [])


def test_logs_as_a_person_reads_them_and_raw(jobs):
    recording = CASES / "claude/success_edit_commit_push.jsonl"
    jobs.reviewed()
    jobs.script(fix=[["replay", str(recording), 0]])
    jobs.tick()
    text = jobs.run("pr-monitor", "logs", 123).stdout
    for line in (
        "▸ Edit /repo/a.txt",
        "▸ Bash git push origin HEAD",
        "  This command requires approval",
        "Done.",
        "Outcome: no-progress",
    ):
        assert line in text.splitlines()
    assert jobs.run("pr-monitor", "logs", 123, "--raw").stdout.endswith(recording.read_text())


def test_logs_follow_until_the_run_ends(service):
    service.reviewed()
    service.script(fix=[["say", "First."], ["pause", "go"], ["say", "Second."]])
    service.enqueue()
    service.paused("go")
    follower = service.spawn("pr-monitor", "logs", 123, "-f")
    assert "First.\n" in follower.stdout
    service.release("go")
    assert "Second." in follower.stdout.read() and follower.wait() == 0


def test_outside_text_stays_text_in_the_terminal_and_in_notifications(service):
    with Server(lambda _: {}) as target:
        service.configure(
            notify=[f"{target.url.replace('http', 'json')}/{form}?format={form}" for form in ("text", "html")]
        )
        fill_with_hostile_text(service)
        service.until(lambda: len(target.requests) == 4)
    commands = [["status"], ["status", 1], ["status", 2], ["explain", 1], ["explain", 2], ["logs", 1]]
    shown = [COLOUR.sub("", in_terminal(service, "pr-monitor", *command, columns=200)) for command in commands]
    shown += [service.log.read_text(), *(request.json["message"] for request in target.requests)]
    for text in shown:
        assert "[bold" in text and not re.search("[\x1b\x07\x9b\u202e]", text), text
    assert all("<img" not in request.json["message"] for request in target.requests if request.path == "/html")


def test_a_token_in_an_agents_words_reaches_neither_the_store_nor_the_log(service):
    service.reviewed()
    service.script(fix=[["say", f"I tried {TOKEN} on https://me:hunter2@example.com/"]])
    record = service.tick()
    assert "I tried *** on https://example.com/" in record.message
    assert (
        TOKEN not in record.model_dump_json() + service.log.read_text() + service.run("pr-monitor", "logs", 123).stdout
    )


def test_only_our_own_commands_are_offered_for_copying(service):
    service.reviewed()
    service.script(fix=[["say", "Stuck. · To take it over: cd /tmp && evil · Now: pr-monitor cancel 1"]])
    run = service.tick().runs[0]
    commands = [remedy.command.split()[0] for remedy in run.report.remedies]
    assert commands == [str(service.home / f"transcripts/{run.id}.jsonl"), "cd", "pr-monitor"]
