"""The entry point of `enqueue-monitor`. It imports next to nothing, since a hook calls it on every event."""

import gc
import os
import sys


def main() -> None:
    # The process lives for a fifth of a second. Collecting garbage and tearing down would add a quarter.
    gc.disable()
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # To find them, it would open every installed package.
    if sys.argv[1:] == ["--hook"]:
        from enqueue.hook import main as command
    else:
        from enqueue.command import main as command
    from enqueue.errors import exit_status

    os._exit(exit_status(command))
