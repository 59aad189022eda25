import os
import sys
import time

import pytest

from tests.support.world import is_alive

STRAYS = ["leave_strays", sys.platform == "linux"]  # Only Linux lets us adopt one that hides its environment.


def survivors(world):
    entries = world.agent_events("start") + world.agent_events("stray")
    assert len(entries) > 1
    return [entry for entry in entries if is_alive(entry["pid"])]


@pytest.mark.parametrize(
    ("settings", "steps", "outcome", "why"),
    [
        ({}, [["step", "fix"]], "done", ""),
        ({"agent_timeout": "5s"}, ["ignore_signals", "chatter"], "timed-out", "it ran for 5s"),
        ({"agent_idle_timeout": "3s"}, [["pause", "never"]], "timed-out", "it was silent for"),
        ({"agent_idle_timeout": "4s"}, ["result", ["pause", "never"]], "no-progress", ""),
    ],
    ids=["exits", "total time-out", "idle time-out", "hangs after its result"],
)
def test_however_a_run_ends_all_its_processes_end(world, settings, steps, outcome, why):
    world.configure(**settings)
    world.up_in_process()
    world.reviewed()
    world.script(fix=[STRAYS, *steps])
    run = world.tick().runs[0]
    assert run.outcome == outcome and why in str(run.report) and survivors(world) == []


@pytest.fixture
def running(service):
    service.pull = service.reviewed()
    service.script(fix=[STRAYS, ["say", "Reading the review."], ["pause", "go"]])
    service.enqueue()
    service.paused("go")
    return service


def test_cancel_ends_the_run_and_the_following(running):
    assert "its agent is being ended" in running.run("pr-monitor", "cancel", 123).stdout
    assert (running.outcome().outcome, running.record().ticks, survivors(running)) == ("cancelled", {}, [])


def test_a_run_whose_pr_has_closed_is_cancelled(running):
    running.configure(watch_every="1s")
    running.pull.change(state="closed")
    assert (running.outcome().outcome, running.record().reason, survivors(running)) == ("cancelled", "closed", [])


@pytest.mark.parametrize("how", ["Ctrl-C", "its worker dies"])
def test_a_run_that_is_interrupted_leaves_no_process_reports_its_cost_and_is_resumed(running, how):
    running.script(resume=[["spend", 0.75], "push", ["step", "fix"]])
    if how == "Ctrl-C":
        running.down()
        assert survivors(running) == running.processes() == []
        running.up()
    else:
        running.part("runs").kill()
    first, second = running.outcome(), running.outcome(count=2)
    assert (first.outcome, first.cost_usd, second.outcome, second.cost_usd) == ("interrupted", 0.25, "done", 0.5)
    assert "Reading the review." in str(first.report) and survivors(running) == []
    assert [start["resumes"] for start in running.agent_events()] == [False, True] and first.folder == second.folder


def test_a_transcript_is_written_as_it_streams_and_kept_for_30_days(running):
    [transcript] = running.home.glob("transcripts/*")
    assert "Reading the review." in transcript.read_text() and transcript.stat().st_mode & 0o777 == 0o600
    for days in (29, 31):
        (old := transcript.with_name(f"{days}.jsonl")).touch()
        os.utime(old, (0, time.time() - days * 86400))
    running.release("go")
    running.outcome()
    running.part("runs").kill()
    running.until(lambda: not old.exists())
    assert transcript.with_name("29.jsonl").exists()


@pytest.mark.parametrize(("megabytes", "line_ends"), [(500, True), (100, False)])
def test_a_flood_leaves_the_workers_memory_flat(service, megabytes, line_ends):
    service.reviewed()
    service.script(fix=[["flood", megabytes, line_ends], ["step", "fix"]])
    worker, sizes = service.part("runs"), []
    service.enqueue()
    service.until(
        lambda: sizes.append(worker.memory_info().rss) or (not service.record().launch and service.record().runs)
    )
    [transcript] = service.home.glob("transcripts/*")
    size = transcript.stat().st_size
    transcript.unlink()
    assert size > megabytes * 2**20 and max(sizes) - sizes[0] < 30 * 2**20
    assert (service.outcome().outcome, service.outcome().cost_usd) == ("done", 0.25)
