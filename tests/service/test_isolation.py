"""No single record, job, repository or host can stop or delay the others."""

import json
import os
import sys
import threading
from contextlib import closing, suppress

import pytest

from tests.support.builders import Pull
from tests.support.forge import TOKEN, StandIn
from tests.support.server import Reply
from worker.service.cores import BACKLOG
from worker.service.lanes import FOR_A_REPO, SHARED, Lanes


@pytest.mark.parametrize(
    "damage", [lambda stored: stored.replace(b'"format":2', b'"format":3'), lambda stored: stored[:99]]
)
def test_a_record_that_cannot_be_read_is_left_alone_and_shown(service, damage):
    service.configure(watch_every="1s")
    service.forge.add(Pull(9))
    key, redis = service.tick(9).key, service.ledger.redis
    service.enqueue(9, delay="1s")
    redis.set(f"prm:pr:{key}", damaged := damage(redis.get(f"prm:pr:{key}")))
    service.until(lambda: "Leaving a PR alone" in service.log.read_text())

    pull = service.open_pr().step("ship")
    service.tick()
    pull.step("review")
    assert service.outcome().outcome == "done"
    status = json.loads(service.run("pr-monitor", "status", "--json").stdout)
    assert (status["unreadable"], status["service"]["up"], len(status["prs"])) == ([key], True, 1)
    assert "upgrade pr-monitor" in service.error("enqueue-monitor", 9) and redis.get(f"prm:pr:{key}") == damaged
    kept_at = service.run("pr-monitor", "cancel", 9).stdout.split()[-1].rstrip(".")
    assert redis.get(kept_at) == damaged and service.tick(9).reason == "no-fix-label"


@pytest.mark.parametrize("in_the_way", ["workspaces", "transcripts"])
def test_a_fault_of_our_own_becomes_a_hold_that_says_why_and_heals(service, in_the_way):
    service.configure(follow_every="1s")
    service.reviewed()
    (service.home / in_the_way).write_text("not a folder")
    service.enqueue(123, "--once")
    record = service.reaches("hold internal-error")
    assert in_the_way in record.message and "Traceback" in service.log.read_text()
    assert (record.claims, record.runs, service.ledger.spent_today()) == ([], [], 0)
    (service.home / in_the_way).unlink()
    assert service.outcome().outcome == "done"


def test_a_404_for_a_pr_that_was_read_before_is_a_wait(service):
    pull = service.open_pr().step("ship")
    service.tick()
    service.forge.intercept = lambda _: Reply({"message": "Not Found"}, 404)
    assert service.tick().status.name == "wait not-found"
    service.forge.intercept = lambda _: None
    pull.step("review")
    service.hurry()
    assert service.outcome().outcome == "done"


def test_a_second_spelling_shares_the_record(service):
    service.reviewed()
    service.script(fix=[])
    service.tick()
    mirror = {"forge": "github", "api_url": service.forge.url, "token": TOKEN}
    service.configure(repos=service.config["repos"] | {"ssh.example.com": mirror})
    service.git("config", "--global", "--add", f"url.{service.bare()}.insteadOf", "git@ssh.example.com:acme/widgets")
    service.git("clone", "-q", "git@ssh.example.com:acme/widgets", service.code / "second")
    service.enqueue(123, "-C", service.code / "second")
    service.until(lambda: [record.reason for record in service.records()] == ["already-tried"])
    service.run("pr-monitor", "cancel", 123)
    assert ([record.reason for record in service.records()], len(service.agent_events())) == (["cancelled"], 1)


def test_hung_hosts_and_busy_agents_delay_no_other_repository(service):
    """Nothing here lets go until the other repository's tick has come. The benchmark times it."""
    service.script(fix=[["pause", "never"]])
    for number in (1, 2):
        service.reviewed(number)
        service.enqueue(number)
    service.paused("never", count=2)
    hung = StandIn()
    hung.intercept = lambda _: hung.closing.wait()
    try:
        for target in service.on_other_hosts(hung, hosts=2, repos=8, prs=4):
            service.order(target)
        service.open_pr(3)
        assert service.tick(3).reason == "no-fix-label"
        assert "forge-unreachable" not in service.log.read_text()
    finally:
        hung.close()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process choose its cores")
def test_the_ticks_keep_to_one_core_only_while_they_have_a_backlog(service):
    def cores_of_each_thread():
        with suppress(ProcessLookupError):
            return {len(os.sched_getaffinity(thread.id)) for thread in service.part("ticks").threads()}

    with closing(StandIn()) as slow:
        may_answer = threading.Event()
        slow.intercept = lambda _: may_answer.wait(60) and None
        for target in service.on_other_hosts(slow, hosts=1, repos=1, prs=BACKLOG):
            service.order(target)
        service.until(lambda: cores_of_each_thread() == {1})
        may_answer.set()
        service.until(lambda: cores_of_each_thread() == {len(os.sched_getaffinity(0))})


def test_a_repositorys_first_job_never_waits_and_its_others_take_turns():
    lanes = Lanes()
    assert [lanes.enter("a", job) for job in range(FOR_A_REPO + 2)] == [True] * FOR_A_REPO + [False] * 2
    assert all(lanes.enter(f"hung {number}", 0) for number in range(SHARED * 3)) and not lanes.enter("hung 1", 1)
    assert not lanes.enter("a", "urgent", urgent=True)
    assert [lanes.leave("a") for _ in range(4)] == ["urgent", FOR_A_REPO, FOR_A_REPO + 1, None]
