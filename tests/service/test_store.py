import re
import resource

import psutil
import pytest
from redis import RedisError

from enqueue.errors import Problem
from tests.support.tools import need
from tests.support.world import is_alive
from worker.service.aof import repair_end


def command(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


def transaction(key):
    return command(b"MULTI") + command(b"SET", key, b"a value") + command(b"EXEC")


WHOLE = transaction(b"first") + command(b"SET", b"alone", b"1") + transaction(b"second")


@pytest.fixture
def aof(tmp_path):
    folder = tmp_path / "appendonlydir"
    folder.mkdir()
    (folder / "appendonly.aof.manifest").write_text("file base seq 1 type b\nfile incr seq 1 type i startoffset 0\n")
    return folder / "incr"


@pytest.fixture(params=["redis-server", "valkey-server"])
def stopped(request, world):
    """The append-only file of a service that has run one fix."""
    server = need(request.param)
    for link in world.bin.glob("*-server"):
        link.unlink()
    (world.bin / request.param).symlink_to(server)
    world.reviewed()
    world.up()
    world.tick()
    world.down()
    return next(world.home.glob("store/*/*.incr.aof"))


def start_agent(world):
    world.reviewed()
    world.script(fix=[["pause", "go"], ["step", "fix"]])
    world.enqueue()
    return world.paused("go")["pid"]


def test_a_store_that_dies_of_a_full_disk_is_restarted_and_the_agent_lives(world):
    server = next(world.bin.glob("*-server"))
    # With this signal ignored, a write past the size limit fails as it does on a full disk.
    world.program(server.name, f'trap "" XFSZ; exec {server.readlink()} "$@"')
    world.up()
    agent = start_agent(world)
    world.part("store").rlimit(resource.RLIMIT_FSIZE, (1, 1))
    with pytest.raises(RedisError):
        world.ledger.redis.set("any", "write")
    world.until(lambda: "The store part ended with status 1" in world.log.read_text())
    world.until(lambda: world.ledger.redis.ping())
    assert is_alive(agent)
    world.release("go")
    assert world.outcome().outcome == "done"


def test_a_supervisor_that_cannot_write_keeps_trying(service):
    supervisor, store = psutil.Process(service.service.pid), service.part("store")
    store.suspend()
    with next(service.home.glob("store/*/*.incr.aof")).open("ab") as file:
        file.write(bytes(100_000))
    limits = supervisor.rlimit(resource.RLIMIT_FSIZE)
    supervisor.rlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))  # Room for the log, but not for the file's copy.
    store.kill()
    service.until(lambda: "The store part cannot start yet" in service.log.read_text())
    supervisor.rlimit(resource.RLIMIT_FSIZE, limits)
    service.until(lambda: service.ledger.redis.ping())
    assert len(list(service.home.glob("store/*.damaged-*"))) == 1


def test_a_store_that_never_started_ends_up(world):
    world.program("redis-server", "exit 1")
    done = world.run("pr-monitor", "up", check=False)
    assert done.returncode == 1 and "store.log says why" in done.stderr


@pytest.mark.parametrize("replaced", [False, True])
def test_a_lost_socket_is_made_again(service, replaced):
    start_agent(service)
    socket = service.home / "redis.sock"
    socket.unlink()
    if replaced:
        socket.touch()
    service.until(socket.is_socket, timeout=10)
    service.release("go")
    assert service.outcome().outcome == "done" and len(service.agent_events()) == 1
    assert "was removed or replaced" in service.log.read_text()


def test_a_damaged_end_is_repaired_at_start(world, stopped):
    whole = stopped.read_bytes()
    damaged = whole + transaction(b"torn")[:-20] + bytes(4096)
    stopped.write_bytes(damaged)
    world.up()
    [copy] = world.home.glob("store/*.damaged-*")
    assert copy.read_bytes() == damaged
    assert re.search(rf"cut at byte {len(whole)} .*{copy.name}", world.log.read_text())
    assert world.outcome().outcome == "done"


def test_damage_in_the_middle_stops_up(world, stopped):
    whole = stopped.read_bytes()
    damaged = whole[:20] + bytes(100) + whole[120:]
    stopped.write_bytes(damaged)
    done = world.run("pr-monitor", "up", check=False)
    assert done.returncode == 1 and str(stopped) in done.stderr and "-check-aof --fix" in done.stderr
    assert stopped.read_bytes() == damaged


@pytest.mark.parametrize("filler", [b"", bytes(512), b"\xff*3\r\ngarbage\r\n"])
def test_a_write_torn_at_any_byte_is_cut_off_whole(aof, tmp_path, filler):
    torn = transaction(b"third")
    for length in range(len(torn)):
        aof.write_bytes(WHOLE + torn[:length] + filler)
        repair_end(tmp_path, "redis-check-aof")
        assert aof.read_bytes() == WHOLE


def test_a_whole_file_is_not_copied(aof, tmp_path):
    aof.write_bytes(WHOLE)
    repair_end(tmp_path, "redis-check-aof")
    assert list(tmp_path.glob("*.damaged-*")) == []


def test_a_garbled_length_is_not_taken_for_a_cut(aof, tmp_path):
    aof.write_bytes(WHOLE.replace(b"$7", b"$7000", 1))
    with pytest.raises(Problem, match="would drop the claims"):
        repair_end(tmp_path, "redis-check-aof")
