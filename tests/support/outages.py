"""The faults that kill nothing. Each is a method that brings one about, and returns when it is over."""

import copy
import os
import shutil
import struct
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from tests.support.server import Reply
from tests.support.tools import ROOT, need
from tests.support.world import PROGRAMS

LAG = 1.5
CAN_MOUNT = sys.platform == "linux" and os.getuid() == 0
OUTAGES = ["stalled_store", "unreadable_record", "forge_404", "forge_lag", "git_outage", "upgrade"]
OUTAGES += ["clock_back", "clock_forward"] * (sys.platform == "linux") + ["full_disk"] * CAN_MOUNT


@contextmanager
def outages(world):
    """Before the service starts: it gets a disk, a clock and a copy of the packages that are its own."""
    for package in ("enqueue", "worker"):
        shutil.copytree(ROOT / package, world.root / "site" / package)
    world.env["PYTHONPATH"] = os.pathsep.join(filter(None, [world.env.get("PYTHONPATH"), str(world.root / "site")]))
    (world.root / "clock").write_bytes(bytes(8))
    if sys.platform == "linux":
        build = [
            need("gcc"),
            "-shared",
            "-fPIC",
            "-o",
            world.root / "clock.so",
            Path(__file__).with_name("clock_shim.c"),
        ]
        subprocess.run(build, check=True, env={"PATH": os.defpath})
        world.env |= {"LD_PRELOAD": str(world.root / "clock.so"), "CLOCK_OFFSET": str(world.root / "clock")}
    world.home.mkdir()
    if CAN_MOUNT:
        subprocess.run([need("mount"), "-t", "tmpfs", "-o", "size=96m,mode=700", "tmpfs", world.home], check=True)
    try:
        yield Outages(world)
    finally:
        if CAN_MOUNT:
            subprocess.run([need("umount"), "--lazy", world.home], check=True)


class Outages:
    def __init__(self, world):
        self.world, self.offset = world, 0

    def full_disk(self, number):
        filler = self.world.home / "filler"
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while file.write(bytes(2**16)):
                pass
        time.sleep(2)
        filler.unlink()

    def stalled_store(self, number):
        """For longer than a command waits for its answer."""
        store = self.world.until(lambda: self.world.part("store"))
        store.suspend()
        time.sleep(6)
        store.resume()

    def unreadable_record(self, number):
        """The PR's own record is of a later format for a while."""
        swap = """for _, key in ipairs(redis.call('keys', ARGV[1])) do
            redis.call('set', key, (string.gsub(redis.call('get', key), ARGV[2], ARGV[3], 1)), 'keepttl') end"""
        self.world.until(lambda: self.world.record(number))
        self.world.ledger.redis.eval(swap, 0, f"prm:pr:*#{number}", '"format":2', '"format":9')
        time.sleep(2)
        self.world.ledger.redis.eval(swap, 0, f"prm:pr:*#{number}", '"format":9', '"format":2')

    def forge_404(self, number):
        """The forge's own, once the PR has been read. Before that, a proxy's."""
        was_read = getattr(self.world.record(number), "pull", None)
        page = Reply(b"404 page not found\n", 404, {"Content-Type": "text/plain"})
        own = Reply({"message": "Not Found"}, 404)
        with self._intercepted(lambda request: own if was_read and f'"n": {number}'.encode() in request.body else page):
            time.sleep(2)

    def forge_lag(self, number):
        """What has been posted shows only after a while."""
        forge, pull = self.world.forge, self.world.forge.pulls["acme/widgets", number]
        before = copy.copy(pull)

        def lagging(request):
            is_new = time.time() - datetime.fromisoformat(pull.updated_at).timestamp() < LAG
            if request.path.endswith("/graphql") and is_new and pull.updated_at != before.updated_at:
                replica = copy.copy(forge.pulls)
                replica["acme/widgets", number] = before
                return Reply(forge.dialect.answer(request, replica))
            return None

        with self._intercepted(lagging):
            time.sleep(2 * LAG)

    def git_outage(self, number):
        """For the service. An agent that fails to push has failed, which is another matter."""
        offline = "echo 'ssh: Could not resolve hostname' >&2; exit 128"
        remote_calls = '*" fetch "*|*" ls-remote origin"*'
        self._replace_git(f'[ "$PR_MONITOR_RUN" ] || case "$*" in {remote_calls}) {offline};; esac')
        time.sleep(2)
        self._replace_git("")

    def upgrade(self, number):
        """A module that is loaded gains a name, which another then needs."""
        name, site = f"ADDED_{time.time_ns()}", self.world.root / "site"
        restarts = self.world.log.read_text().count("Restarting as the upgraded")
        with (site / "enqueue/times.py").open("a") as times, (site / "worker/jobs/run.py").open("a") as run:
            times.write(f"{name} = 1\n")
            run.write(f"from enqueue.times import {name}\n")
        self.world.until(lambda: self.world.log.read_text().count("Restarting as the upgraded") > restarts, timeout=90)

    def clock_back(self, number):
        self._move_clock(-3600)

    def clock_forward(self, number):
        self._move_clock(3600)

    def _move_clock(self, seconds):
        self.offset += seconds
        with (self.world.root / "clock").open("r+b") as clock:
            clock.write(struct.pack("l", self.offset))

    def _replace_git(self, first_line):
        draft = self.world.bin / "git.draft"
        draft.write_text(f'#!/bin/sh\n{first_line}\nexec {PROGRAMS["git"]} "$@"\n')
        draft.chmod(0o755)
        draft.replace(self.world.bin / "git")

    @contextmanager
    def _intercepted(self, intercept):
        self.world.forge.intercept = intercept
        yield
        self.world.forge.intercept = lambda _: None
