"""What a PR's page is made of: the diff, the agent's progress, and the findings."""

import json
import threading
from datetime import datetime

from tests.support.builders import CASES
from tests.support.pages import PR, pages_of
from tests.support.server import Reply
from tests.support.world import wait_for
from worker.agent.transcript import patch_of
from worker.web import findings
from worker.web.diff import note_on_the_cut, parse_patch
from worker.web.formats import when
from worker.web.progress import MOST_STEPS, Progress


def test_a_diff_is_taken_apart_whatever_its_files_and_messages_say(world):
    folder = world.checkout
    world.commit(folder, "a b.sql", "-- gone\nkept\n")
    (folder / "a b.sql").write_text("kept\n++ new\ncommit 123\ndiff --git a/x b/x\n\tif \u202eadmin\r\n")
    (folder / "logo.png").write_bytes(b"\0\1")
    world.git("mv", "README.md", "READ.md")
    world.git("add", "--all")
    world.git("commit", "-qm", "Subject\n\ncommit 456\ndiff --git a/y b/y")
    newer, older = parse_patch(world.git("log", "-p", "-2"))

    renamed, changed, binary = newer.files
    assert "commit 456" in newer.header and [file.name for file in older.files] == ["a b.sql"]
    assert (renamed.name, binary.name) == ("a/README.md b/READ.md", "logo.png") and "Binary" in binary.lines[-1][1]
    assert note_on_the_cut("+[a list]\n") == "" and note_on_the_cut("+half a li\n[Cut here]\n") == "Cut here"
    assert changed.stretches[1:] == [
        ("removed", "--- gone"),
        ("same", " kept"),
        ("added", "+++ new\n+commit 123\n+diff --git a/x b/x\n+\tif \ufffdadmin"),
    ]


def test_progress_has_words_and_tools_but_no_output_command_or_edit(tmp_path):
    def event(kind, **part):
        return json.dumps({"type": kind, "message": {"content": [part]}}) + "\n"

    progress = Progress(path := tmp_path / "run.jsonl")
    assert progress.latest() == []
    lines = [
        event("assistant", type="text", text="First\nsecond\x1b"),
        event("assistant", type="tool_use", name="Bash", input={"command": "echo secret", "description": "Run tests"}),
        event("user", type="tool_result", content="secret"),
        event("user", type="text", text="secret"),
        "secret, on standard error\n",
        event("assistant", type="tool_use", name="Write", input={"file_path": "/work/.env", "content": "secret"}),
        event("assistant", type="tool_use", name="Odd", input="secret"),
    ]
    path.write_text("".join(lines))
    steps = [("", "First\nsecond\ufffd"), ("Bash", "Run tests"), ("Write", ".env"), ("Odd", "")]
    assert [(step.tool, step.text) for step in progress.latest()] == steps

    with path.open("a") as file:
        file.write(event("user", type="tool_result", content="secret " * 10**6))
        file.write(event("assistant", type="text", text="Last"))
    assert [(step.tool, step.text) for step in progress.latest()] == [*steps, ("", "Last")]
    with path.open("a") as file:
        file.write(event("assistant", type="text", text="More") * 100)
    assert len(progress.latest()) == MOST_STEPS
    assert "Bash" in [step.tool for step in Progress(CASES / "claude/success_edit_commit_push.jsonl").latest()]


def test_a_time_has_its_date_and_any_other_year():
    assert when(datetime(2024, 3, 9, 7, 5).timestamp()).striptags() == "9 Mar 2024 07:05"
    assert when(datetime.now().replace(month=3, day=9, hour=7, minute=5).timestamp()).striptags() == "9 Mar 07:05"


def test_findings_are_read_when_the_pr_changes_and_never_hold_the_page_up(jobs, monkeypatch):
    pull = jobs.open_pr(draft=True).step("ship").step("review")
    pull.notes[-1].body = pull.notes[-1].body.replace("## review", "upload() never retries.")
    jobs.tick()
    with pages_of(jobs) as client:

        def shows(text):
            return text in client.get(PR, headers=client.key).text

        answer = threading.Event()
        jobs.forge.intercept = lambda _: answer.wait(40) and None
        assert shows("Reading the forge") and shows("Timeline")
        answer.set()
        wait_for(lambda: shows("upload() never retries."))
        threads, asked = threading.active_count(), len(jobs.forge.requests)
        assert all(shows("upload() never retries.") for _ in range(5))
        assert threading.active_count() <= threads and len(jobs.forge.requests) == asked

        pull.step("fix", 1)
        jobs.tick()
        jobs.forge.intercept = lambda _: Reply({"message": "Bad credentials"}, 401)
        wait_for(lambda: shows("The findings could not be read"))
        jobs.forge.intercept = lambda _: None
        monkeypatch.setattr(findings, "RETRY_AFTER", 0)
        wait_for(lambda: shows("None."))


def test_blockers_are_named_and_explained_with_the_key(jobs):
    jobs.open_pr(mergeable="conflicting").step("ship").step("approved")
    jobs.tick()
    with pages_of(jobs) as client:
        assert "<li>Has a conflict</li>" in client.get(PR).text
        wait_for(lambda: "<li>It conflicts with main.</li>" in client.get(PR, headers=client.key).text)


def test_a_card_explains_what_a_run_with_no_cost_holds(jobs):
    jobs.reviewed()
    record = jobs.tick()
    jobs.overwrite(record.model_copy(update={"runs": [record.runs[0].model_copy(update={"cost_usd": None})]}))
    with pages_of(jobs) as client:
        assert "$25.00 held for a run that reported no cost" in client.get("/").text
        assert "it counts as its budget of $25.00" in client.get(PR).text


def test_what_is_missing_is_said_in_a_sentence(jobs):
    jobs.reviewed()
    patch_of(jobs.tick().runs[0].id, jobs.home).unlink()
    with pages_of(jobs) as client:
        for path, sentence in {
            f"{PR}/runs/1/diff": "This diff is not here",
            f"{PR}/runs/2/diff": "no such run",
            "/pr/github.com/acme/<b>/123": "not followed",
        }.items():
            answer = client.get(path, headers=client.key)
            assert (answer.status_code, answer.mimetype) == (404, "text/plain") and sentence in answer.text


def test_a_slow_undo_leaves_the_other_requests_free(jobs, monkeypatch):
    jobs.enqueue(delay="1h")
    started, finish = threading.Event(), threading.Event()
    monkeypatch.setattr("worker.controls.undo", lambda *_: started.set() or (finish.wait(40) and "Undone."))
    with pages_of(jobs) as client:
        other = client.application.test_client()
        first = threading.Thread(target=other.post, args=[f"{PR}/runs/1/undo"], kwargs={"headers": client.key})
        first.start()
        assert started.wait(40)
        assert "Another undo" in client.post(f"{PR}/runs/1/undo", headers=client.key).text
        assert client.get("/").status_code == 200
        finish.set()
        first.join()
        assert client.post(f"{PR}/runs/1/undo", headers=client.key).text == "Undone."
