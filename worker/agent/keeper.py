"""The parent of one agent: run with the arguments `FD COMMAND...`, it writes the agent's exit status to FD.

On Linux it adopts every orphan of the run, so none can slip away by calling setsid and clearing its
environment. It ends when the last of them has.

macOS has no such adoption, and hides the environment of Apple's own programs. There it marks the run's processes
with an unusual nice value, which they inherit and anyone can read.
"""

import ctypes
import os
import signal
import sys
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
# zsh adds 5 for a background job, and `nice` adds 10. So the marked values are 1, 6, 11 and 16.
_NICE_STEP = 5
_NICE_MARK = 1
COULD_NOT_START = 127


def is_marked(nice: int) -> bool:
    return nice % _NICE_STEP == _NICE_MARK


def main() -> None:
    status_pipe = int(sys.argv[1])
    command = sys.argv[2:]
    os.set_inheritable(status_pipe, False)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    else:
        with suppress(OSError):
            os.nice((_NICE_MARK - os.getpriority(os.PRIO_PROCESS, 0)) % _NICE_STEP)
    for number in (signal.SIGTERM, signal.SIGINT):  # Not SIG_IGN, which the agent would inherit.
        signal.signal(number, lambda *_: None)
    try:
        agent = os.posix_spawnp(command[0], command, os.environ, setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])
    except OSError as error:
        print(
            f"{command[0]} could not start: {error.strerror}. Check the service's PATH with: pr-monitor doctor",
            flush=True,
        )
        os.write(status_pipe, b"%d" % COULD_NOT_START)
        return
    with suppress(ChildProcessError):
        while True:
            child, status = os.wait()
            if child == agent:
                with suppress(BrokenPipeError):
                    os.write(status_pipe, b"%d" % os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main()
