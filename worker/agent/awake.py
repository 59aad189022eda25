"""Keeping the machine from going to sleep under an agent."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Each keeps the machine awake while the command that follows it runs. Neither keeps the screen on or unlocked.
_INHIBITORS = {
    "darwin": ["caffeinate", "-i"],
    "linux": ["systemd-inhibit", "--what=sleep", "--who=pr-monitor", "--why=An agent is running"],
}
_UNTIL_INPUT_ENDS = ["/bin/sh", "-c", "read _ || :"]

log = logging.getLogger("pr-monitor")


@contextmanager
def staying_awake() -> Iterator[None]:
    """The inhibitor waits on a pipe from this process, so it lets go even if we are killed."""
    if not (inhibitor := _start_inhibitor()):
        yield
        return
    with inhibitor:
        try:
            yield
        finally:
            if status := inhibitor.poll():
                program = _INHIBITORS[sys.platform][0]
                log.info("The machine was not kept awake: %s ended with status %d.", program, status)
            inhibitor.kill()  # It may still be waiting for the system's answer.


def _start_inhibitor() -> subprocess.Popen[bytes] | None:
    try:
        return subprocess.Popen(
            [*_INHIBITORS[sys.platform], *_UNTIL_INPUT_ENDS],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # With a terminal, systemd-inhibit may ask for a password.
        )
    except KeyError, OSError:  # This system has no inhibitor, as in a container.
        return None
