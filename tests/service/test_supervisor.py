import signal
import socket

import pytest

from tests.support.builders import Pull
from tests.support.world import signal_all
from worker.service.rq_adapter import KEEP_FINISHED


@pytest.mark.parametrize("name", ["store", "ticks", "runs", "web"])
def test_a_child_that_dies_is_restarted(world, name):
    world.configure(dashboard="127.0.0.1:0")
    world.up()
    world.reviewed()
    world.enqueue(delay="3s")
    (child := world.part(name)).kill()
    assert world.outcome().outcome == "done" and world.part(name) not in (None, child)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_children_end_with_the_supervisor(world, how):
    world.configure(dashboard="127.0.0.1:0")
    world.up().send_signal(how)
    assert world.service.wait(20) == (-9 if how == signal.SIGKILL else 0)
    world.until(lambda: world.processes() == [])
    assert "Traceback" not in world.log.read_text()


def test_shutdown_has_a_deadline(service):
    service.part("ticks").suspend()
    service.down()
    service.until(lambda: service.processes() == [])


def test_a_second_up_is_refused(service):
    assert "already running" in service.error("pr-monitor", "up")
    service.reviewed()
    assert service.tick().runs


def test_with_no_server_it_prints_the_command_that_installs_one(world):
    for server in world.bin.glob("*-server"):
        server.unlink()
    world.program("apt-get", "")
    assert "apt-get install -y redis-server" in world.error("pr-monitor", "up")


def test_a_port_that_is_taken_is_named(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        world.configure(dashboard=f"127.0.0.1:{taken.getsockname()[1]}")
        done = world.run("pr-monitor", "up", check=False)
    assert done.returncode == 1 and "the dashboard cannot listen on" in done.stderr and "Traceback" not in done.stderr


def test_the_private_store_is_durable_and_listens_on_no_port(service):
    assert service.ledger.redis.config_get("append*").items() >= {"appendonly": "yes", "appendfsync": "always"}.items()
    assert service.part("store").net_connections("inet") == []


def test_an_idle_worker_keeps_waiting_past_the_time_out_of_other_commands(service):
    def waits():
        return [int(client["idle"]) for client in service.ledger.redis.client_list() if "b" in client["flags"]]

    assert service.until(lambda: min(waits(), default=0) > 6)


def test_a_home_too_deep_for_a_socket(world):
    world.home = world.root / ("deep " * 30).strip()
    world.env["PR_MONITOR_HOME"] = str(world.home)
    world.up()
    world.reviewed()
    assert world.tick().runs[0].outcome == "done"


@pytest.mark.parametrize("lost", ["rq:job:*", "rq:*"])
def test_a_tick_that_goes_missing_is_made_again(service, lost):
    service.reviewed()
    service.enqueue(delay="2s")
    service.ledger.redis.delete(*service.ledger.redis.keys(lost))
    assert service.outcome().outcome == "done"


def test_sleep_breaks_nothing(service):
    """Everything stands still, and wakes to find each lease and lock expired."""
    service.reviewed(1), service.reviewed(2)
    service.script(fix_1=[["pause", "go"], ["step", "fix"]])
    service.enqueue(1)
    service.paused("go")
    service.enqueue(2, delay="2s")
    redis, sleepers = service.ledger.redis, [p for p in service.processes() if p != service.part("store")]
    signal_all(sleepers, signal.SIGSTOP)
    for key in [key for key in redis.scan_iter() if 0 < redis.ttl(key) < 3600]:
        redis.delete(key)
    redis.client_kill_filter(_type="pubsub")  # The pulses.
    started = service.ledger.queues.named("runs").started_job_registry
    redis.zadd(started.key, dict.fromkeys(redis.zrange(started.key, 0, -1), 1))
    started.cleanup()
    record = service.record(1)
    record.launch.expires = 1
    service.overwrite(record)
    signal_all(sleepers, signal.SIGCONT)
    service.enqueue(1)
    assert service.outcome(2).outcome == "done" and service.reaches("wait busy", 1)
    service.release("go")
    assert (service.outcome(1).outcome, len(service.agent_events())) == ("done", 2)


def test_a_faulty_config_file_leaves_the_running_service_as_it_was(service):
    service.reviewed()
    service.enqueue(delay="3s")
    service.configure(dealy="1s")
    assert service.outcome().outcome == "done" and "nearest is 'delay'" in service.log.read_text()


def test_rqs_registries_are_bounded(service):
    service.forge.add(Pull(1))
    target = service.tick(1).target
    targets = [
        target.model_copy(update={"pr": service.forge.add(Pull(n)).number}) for n in range(2, KEEP_FINISHED + 50)
    ]
    for each in targets:
        service.order(each, once=True)
    redis = service.ledger.redis
    service.until(lambda: len(service.ledger.due("ticks", float("inf"))) == 1)
    service.until(
        lambda: len(redis.keys("rq:job:*")) <= KEEP_FINISHED + 1 and len(redis.keys("rq:results:*")) <= KEEP_FINISHED
    )
    assert (
        redis.ttl(f"prm:pr:{service.record(2).key}") > 89 * 86400 and redis.ttl(f"prm:pr:{service.record(1).key}") == -1
    )
