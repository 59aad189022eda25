import time

import pytest

from enqueue.ledger import registrations, storage
from tests.support.builders import Pull
from tests.support.in_process import as_a_new_process
from tests.support.server import Reply
from worker.jobs.adopt import adopt
from worker.service.adopter import Adopter

REPO, LONG_AGO = "github.com/acme/widgets", "2020-01-01T00:00:00Z"


def look(world, repo=REPO):
    """Gives the numbers of the PRs that have a record afterwards."""
    with as_a_new_process(world.env):
        adopt(repo)
    return sorted(record.target.pr for record in world.records())


def file_of(world, repo=REPO):
    return registrations.path_of(world.home, repo)


def since(world, repo=REPO):
    return registrations.read(file_of(world, repo)).adopt_since


class NotedLooks(list):
    def start(self, repo, look):
        self.append(repo)

    def is_under_way(self, repo):
        return False


def new_adopter():
    return Adopter(NotedLooks())


def started_by(adopter, world):
    """The repositories at which one turn of the service's loop starts a look."""
    adopter.looks.clear()
    adopter.every_second({key.partition("#")[0]: [key] for key in world.ledger.all_keys()})
    return sorted(adopter.looks)


@pytest.mark.parametrize("dialect", ["github", "azure", "gitlab", "gitea"])
def test_only_the_accounts_new_open_prs_are_enqueued_with_the_delay(make_world, dialect):
    world = make_world(dialect).up_in_process()
    world.call("pr-monitor", "init", "--autopilot")
    for pull in (Pull(1, created_at=LONG_AGO), Pull(2, author="teammate"), Pull(3, state="closed"), Pull(4)):
        world.forge.add(pull)
    [path] = world.home.glob("checkouts/*.json")
    before = time.time()
    assert look(world, registrations.read(path).checkout.repo.name) == [4]
    tick = world.record(4).ticks["fix"]
    assert before + 60 <= tick.due <= time.time() + 61 and not tick.once


def test_a_record_is_left_alone_and_a_cancel_outlasts_its_record_and_the_store(jobs):
    jobs.call("pr-monitor", "init", "--autopilot")
    for number in (1, 2):
        jobs.forge.add(Pull(number))
    jobs.enqueue(1, delay="1h")
    enqueued, written = jobs.record(1), file_of(jobs).stat()
    assert look(jobs) == look(jobs) == [1, 2] and jobs.record(1) == enqueued
    assert file_of(jobs).stat().st_mtime_ns == written.st_mtime_ns

    jobs.call("pr-monitor", "cancel", 2)
    look(jobs)
    assert not jobs.record(2).pending
    jobs.ledger.redis.delete(storage.RECORD + jobs.record(2).key)  # As when it expires.
    assert look(jobs) == [1]
    jobs.ledger.redis.flushall()
    assert look(jobs) == [1]

    jobs.enqueue(2, delay="1h")
    look(jobs)
    jobs.ledger.redis.flushall()
    assert look(jobs) == [1, 2]


def test_a_forges_fault_is_logged_once_and_a_damaged_record_holds_up_no_other(jobs, caplog):
    jobs.call("pr-monitor", "init", "--autopilot")
    jobs.forge.intercept = lambda _: Reply({}, 502)
    for number in (1, 2):
        jobs.forge.add(Pull(number))
    assert look(jobs) == look(jobs) == [] and caplog.text.count("answered 502") == 1
    jobs.forge.intercept = lambda _: None
    jobs.ledger.redis.set(f"{storage.RECORD}{REPO}#1", "damaged")
    assert look(jobs) == [2]
    jobs.call("pr-monitor", "cancel", 1)
    assert look(jobs) == [2]


def test_the_service_notes_when_the_setting_is_turned_on_and_forgets_that_when_it_is_off(jobs):
    jobs.call("pr-monitor", "init")
    with as_a_new_process(jobs.env):
        adopter = new_adopter()
        assert started_by(adopter, jobs) == [] and since(jobs) is None
        before = time.time()
        jobs.configure(adopt=True, watch_every="1h")
        assert started_by(adopter, jobs) == [REPO] and (first := since(jobs)) >= before
        assert started_by(adopter, jobs) == []
        assert started_by(new_adopter(), jobs) == [REPO] and since(jobs) == first  # A restart.
        jobs.configure(adopt=False)
        assert started_by(new_adopter(), jobs) == [] and since(jobs) is None
        jobs.configure(adopt=True)
        assert started_by(new_adopter(), jobs) == [REPO] and since(jobs) > first


def test_a_followed_pr_registers_its_checkout_and_a_damaged_file_stops_only_its_own_repository(jobs, caplog):
    other = "github.com/acme/gadgets"
    jobs.call("pr-monitor", "init", cwd=jobs.checkout_of("acme/gadgets"))
    file_of(jobs, other).write_text('{"format": 2}')
    jobs.enqueue(delay="1h")
    with as_a_new_process(jobs.env):
        adopter = new_adopter()
        assert started_by(adopter, jobs) == [] and not file_of(jobs).exists()
        jobs.configure(adopt=True)
        assert started_by(adopter, jobs) == [REPO] and since(jobs)
    assert caplog.text.count("is damaged") == 1 and file_of(jobs, other).read_text() == '{"format": 2}'
    assert "set aside" in jobs.call("pr-monitor", "init", cwd=jobs.checkout_of("acme/gadgets")).stdout
    assert since(jobs, other)


@pytest.mark.long
def test_a_running_service_follows_a_pr_that_is_opened_after_init(world):
    world.configure(watch_every="0.3s")
    world.up()
    world.run("pr-monitor", "init", "--autopilot")
    world.open_pr()
    assert world.until(world.record).timeline[0].what == "enqueued"
