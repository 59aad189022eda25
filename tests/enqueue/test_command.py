import json
import os
import sys
import time
from datetime import datetime

import pytest
from rq.job import Job
from rq.serializers import JSONSerializer

from tests.support.builders import Pull


def scheduled(world):
    return world.ledger.queues.named("ticks").scheduled_job_registry.get_job_ids()


def test_the_default_due_time_is_900_seconds(jobs):
    before = time.time()
    said = jobs.run("enqueue-monitor", "123", "--mode=auto").stdout
    [job_id] = scheduled(jobs)
    due = jobs.ledger.queues.named("ticks").scheduled_job_registry.get_scheduled_time(job_id).timestamp()
    assert before + 900 <= due <= time.time() + 901
    assert said.startswith("acme/widgets#123: fix tick due in 15m, at ") and jobs.forge.requests == []
    assert datetime.fromisoformat(jobs.status()[123]["next_tick_at"]).timestamp() == due
    job = Job.fetch(job_id, jobs.ledger.redis, serializer=JSONSerializer)
    assert job.description.startswith("acme/widgets#123 role fix, due 20")


def test_twenty_enqueues_at_once_leave_one_tick(service):
    callers = [service.spawn("enqueue-monitor", 123) for _ in range(20)]
    assert [caller.wait() for caller in callers] == [0] * 20
    service.until(lambda: not list(service.home.glob("outbox/*")))
    assert scheduled(service) == [service.record().ticks["fix"].id]
    assert len(service.ledger.redis.keys("rq:job:*")) == 1


def test_the_latest_call_sets_the_time_for_its_role(jobs):
    jobs.enqueue(delay="1h")
    jobs.enqueue(123, "--role=review", delay="3d")
    answer = json.loads(jobs.enqueue("#123", "--json", delay="2h").stdout)
    ticks = jobs.record().ticks
    assert (
        ticks["fix"].due
        == datetime.fromisoformat(answer["due_at"]).timestamp()
        == pytest.approx(time.time() + 7200, abs=20)
    )
    assert sorted(scheduled(jobs)) == sorted(tick.id for tick in ticks.values()) and len(ticks) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["abc"], "'abc' is not a pull request; give its number"),
        (["0"], "'0' is not a pull request"),
        (["9" * 5000], "is not a pull request"),
        ([], "required: PR"),
        (["123", "--nope"], "unrecognized arguments: --nope"),
        (["123", "--mode=manual"], "invalid choice"),
        (["123", "--delay", "soon"], "--delay: 'soon' is not a duration; write one like"),
        (["123", "-C", "/"], "no git checkout here; run this inside one"),
        (["123", "--remote", "other"], "no remote 'other'; choose from origin"),
        (["https://github.com/acme/gadgets/pull/1"], "is not this checkout's repository"),
        (["\x1b[2J\n"], "is not a pull request"),
    ],
)
def test_bad_input_gives_one_line(world, arguments, cause):
    line = world.error("enqueue-monitor", *arguments, in_process=True)
    assert cause in line and "\x1b" not in line and not list(world.home.glob("outbox/*"))


def test_an_unknown_host_a_bad_token_and_a_missing_pr_give_one_line(world):
    assert "has no such pull request" in world.error("pr-monitor", "explain", 123)
    assert "refused the token from GH_TOKEN" in world.error("pr-monitor", "explain", 123, env={"GH_TOKEN": "bad"})
    world.git("remote", "set-url", "origin", "git@git.example.com:acme/widgets.git")
    assert "git.example.com is not a known forge" in world.error("enqueue-monitor", 123)


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system allows no such name")
def test_a_folder_whose_name_is_not_utf_8_gives_one_line(world):
    link = world.root / "link"
    link.symlink_to(world.checkout.rename(world.root / os.fsdecode(b"caf\xe9")))
    assert "is not UTF-8; rename the folder" in world.error("enqueue-monitor", 123, cwd=link)


def test_output_survives_a_terminal_that_has_only_ascii(world):
    world.open_pr(title="Café")
    assert "Caf?" in world.run("pr-monitor", "explain", 123, env={"PYTHONIOENCODING": "ascii"}).stdout


def test_an_enqueue_with_the_service_down_fires_once_it_is_up(world):
    world.reviewed()
    assert "waits in the outbox" in world.enqueue().stdout
    assert world.status()[123]["next_tick_at"] and world.home.stat().st_mode & 0o777 == 0o700
    (world.home / "outbox/from-a-later-release.json").write_text('{"format": 3}')
    world.up()
    assert world.outcome().outcome == "done"
    assert [path.name for path in world.home.glob("outbox/*")] == ["from-a-later-release.json"]


def test_an_order_that_is_delivered_twice_does_not_undo_a_cancel(world):
    world.forge.add(Pull())
    world.enqueue(delay="1h")
    [path] = world.home.glob("outbox/*")
    order = path.read_bytes()
    world.up()
    world.until(lambda: not path.exists())
    world.run("pr-monitor", "cancel", 123)
    (world.root / "again").write_bytes(order)
    (world.root / "again").rename(path)
    world.until(lambda: not path.exists())
    assert world.record().ticks == {}


def test_inside_our_own_run_it_does_nothing(world):
    assert "Nothing to do" in world.run("enqueue-monitor", 123, env={"PR_MONITOR_RUN": "x"}).stdout
    assert not world.home.exists()


def test_wait_follows_the_tick_and_its_run(service):
    service.reviewed(1), service.reviewed(2), service.open_pr(3, labels=["pr-status/needs-fix"]), service.open_pr(4)
    service.script(fix_2=[])
    runs = [service.run("enqueue-monitor", n, "--delay=0", "--wait", check=False) for n in (1, 2, 3, 4, 4, 5)]
    assert [(run.returncode, run.stdout.splitlines()[-1].partition(":")[0]) for run in runs] == [
        (0, "fix done"),
        (1, "fix no-progress"),
        (1, "hold no-block"),
        (0, "wait no-fix-label"),
        (0, "wait no-fix-label"),
        (1, "stop not-found"),
    ]


@pytest.mark.parametrize("command", ["enqueue-monitor", "pr-monitor"])
def test_help_and_version(world, command):
    assert "examples:" in world.run(command, "--help").stdout
    assert world.run(command, "--version").stdout == "pr-monitor 0.2.0\n"
