"""Between ticks the service writes nothing, and is still seen to be alive."""

import requests
from rq import Worker
from rq.serializers import JSONSerializer

from enqueue.ledger.pulses import PULSE_LASTS
from enqueue.ledger.store import Ledger
from tests.support.in_process import as_a_new_process
from worker.service.looks import Looks
from worker.service.rq_adapter import Handlers, Scheduler, ThreadWorker


def on_disk(world):
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in (world.log, *world.home.rglob("*"))}


def workers(ledger):
    return sorted(worker.name for worker in Worker.all(ledger.redis, serializer=JSONSerializer))


def test_watching_adopting_and_being_looked_at_write_nothing(world):
    world.configure(watch_every="0.3s", adopt=True, dashboard="127.0.0.1:0")
    world.up()
    pull = world.open_pr(created_at="2020-01-01T00:00:00Z").step("ship")
    world.tick()
    finished = world.ledger.queues.named("ticks").finished_job_registry
    world.until(lambda: finished.get_job_count(cleanup=False) and list(world.home.glob("checkouts/*.json")))
    listed = requests.get(f"{world.dashboard}/rq/0/data/workers.json").json()["workers"]
    assert {worker["queues"][0] for worker in listed} == {"ticks-default", "runs-default", "notices-default"}

    def be_looked_at(requests_seen):
        world.forge.requests.clear()
        while len(world.forge.requests) < requests_seen:
            seen = len(world.forge.requests)
            assert all(requests.get(f"{world.dashboard}/{page}").ok for page in ("", "healthz"))
            assert world.status()
            world.until(lambda seen=seen: len(world.forge.requests) > seen)

    be_looked_at(3)  # The last of the tick's bookkeeping.
    before = on_disk(world)
    be_looked_at(8)
    assert on_disk(world) == before and any("appendonly" in path.name for path in before)
    redis = world.ledger.redis
    assert [key for key in redis.scan_iter() if 0 <= redis.ttl(key) < 3600] == []  # An expiry is a write too.

    pull.step("review")
    assert world.outcome().outcome == "done"


def test_a_worker_that_waits_and_the_scheduler_write_nothing(jobs):
    """RQ's own would renew keys and clean registries, less often than the test above could see."""
    redis, queue = jobs.ledger.redis, jobs.ledger.queues.named("ticks")
    worker = ThreadWorker(queue, "idle", redis, Handlers(ThreadWorker.perform, print))
    worker.register_birth()
    worker.set_state("idle")
    worker.set_state = lambda _: None  # Once for each job.
    before = on_disk_in_store(jobs)
    Scheduler([queue], "default").enqueue_due_jobs()
    jobs.ledger.forget_expired()
    assert worker.dequeue_job_and_maintain_ttl(1, max_idle_time=1) is None
    assert on_disk_in_store(jobs) == before and workers(jobs.ledger) == ["idle"] and redis.ttl(worker.key) == -1


def on_disk_in_store(world):
    return {path: path.stat().st_size for path in world.home.glob("store/**/*")}


def test_a_pulse_belongs_to_one_part_box_and_database_and_grows_old(jobs):
    ledger, redis = jobs.ledger, jobs.ledger.redis
    for _ in range(3):
        ledger.beat("ticks", "a machine:/a home*")
    assert ledger.pulse("ticks") == "a machine:/a home*" and len(redis.pubsub_channels()) == 1
    elsewhere = type(redis)(unix_socket_path=redis.get_connection_kwargs()["path"], db=1)
    assert not (ledger.pulse("runs") or Ledger(redis, "other").pulse("ticks"))
    assert not Ledger(elsewhere, "default").pulse("ticks")
    ledger.beat("ticks", None)
    jobs.until(lambda: not redis.pubsub_channels())

    with redis.pubsub() as hung:
        hung.subscribe(f"prm:pulse:1:0:default:ticks:{redis.time()[0] - PULSE_LASTS} a machine")
        jobs.until(redis.pubsub_channels)
        assert not ledger.pulse("ticks")


def test_workers_leave_the_dashboard_with_their_part_and_a_user_without_channels_is_told(make_world):
    store, world = make_world().up_in_process(), make_world()
    socket = store.ledger.redis.get_connection_kwargs()["path"]
    store.ledger.redis.execute_command("ACL SETUSER app on >secret ~* +@all -@admin -@dangerous resetchannels")
    world.configure(redis_url=f"unix://app:secret@{socket}")
    done = world.run("pr-monitor", "up", check=False)
    assert done.returncode == 1 and "&prm:*" in done.stderr

    store.ledger.redis.execute_command("ACL SETUSER app &prm:*")
    world.up()
    world.until(lambda: len(workers(store.ledger)) == 6)
    world.down()
    assert workers(store.ledger) == [] and not store.ledger.pulse("ticks")


def test_a_look_that_fails_is_logged_and_the_next_one_is_made(world, caplog):
    def look():
        raise ValueError

    with as_a_new_process(world.env):
        looks = Looks("watch")
        for _ in range(2):
            looks.start("acme/widgets", look)
            world.until(lambda: not looks.is_under_way("acme/widgets"))
    assert caplog.text.count("watch acme/widgets failed") == 2
