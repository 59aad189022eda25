"""A Redis that is too old is named, and a missing locale does not stop a new one."""

import shlex
import socket
import threading

import pytest

from tests.support.world import PROGRAMS
from worker.service.private_store import require_server

SERVER = shlex.quote(PROGRAMS.get("redis-server") or PROGRAMS["valkey-server"])


def only_server(world, script):
    for server in world.bin.glob("*-server"):
        server.unlink()
    world.program("redis-server", script)


def test_an_old_program_is_refused_unless_there_is_a_newer_one(world):
    only_server(world, "echo Redis server v=6.0.16 sha=00000000:0 malloc=jemalloc-5.2.1 bits=64")
    assert "6.0.16, and pr-monitor needs Redis 6.2" in world.error("pr-monitor", "up")
    assert "is version 6.0.16" in " ".join(world.call("pr-monitor", "doctor", check=False).stdout.split())
    world.program("valkey-server", "echo Valkey server v=8.0.1")
    assert require_server() == str(world.bin / "valkey-server")
    world.program("redis-server", "echo Redis server v=6.2.0")
    assert require_server() == str(world.bin / "redis-server")


def answer_as_old_redis(listener, version):
    def talk(connection):
        with connection, connection.makefile("rb") as lines:
            while header := lines.readline():
                command, *_ = [lines.read(int(lines.readline()[1:]) + 2).strip() for _ in range(int(header[1:]))]
                info = f"# Server\r\nredis_version:{version}\r\n"
                hello = "%1\r\n+proto\r\n:3" if version >= "6" else "-ERR unknown command `HELLO`, with args: `3`"
                answers = {b"HELLO": hello, b"INFO": f"${len(info)}\r\n{info}"}
                connection.sendall(answers.get(command, "-ERR Unknown subcommand").encode() + b"\r\n")

    while True:
        try:
            threading.Thread(target=talk, args=[listener.accept()[0]], daemon=True).start()
        except OSError:
            return


@pytest.mark.parametrize("version", ["5.0.7", "6.0.16"])
def test_an_old_server_at_redis_url_is_refused(world, version):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_as_old_redis, args=[listener, version], daemon=True).start()
        world.configure(redis_url=f"redis://127.0.0.1:{listener.getsockname()[1]}")
        done = world.run("pr-monitor", "up", check=False)
        assert done.returncode == 1 and f"is Redis {version}" in done.stderr
        assert f"is Redis {version}" in " ".join(world.call("pr-monitor", "doctor", check=False).stdout.split())


def test_the_store_starts_when_the_locale_is_not_installed(world):
    """Redis 8 sets its collation from the environment, and exits if that fails."""
    only_server(world, f'[ "${{LC_ALL:-$LANG}}" = xx_YY.UTF-8 ] && exit 1\nexec {SERVER} "$@"')
    world.env["LANG"] = "xx_YY.UTF-8"
    world.up()
    assert "LC_ALL" not in world.part("runs").environ()
