"""One part of the service, as the supervisor starts it: `python -m worker.service ticks|runs|web`."""

import gc
import os
import sys
from importlib import import_module

from enqueue.errors import exit_status
from worker.service.log import start_logging
from worker.service.supervisor import CANNOT_START

_MODULES = {"ticks": "worker.service.ticks", "runs": "worker.service.runs", "web": "worker.web.app"}

if __name__ == "__main__":
    start_logging()
    sys.argv[0] = "pr-monitor"
    gc.disable()  # Imports make no garbage, and looking for it would slow the start by a fifth.
    part = import_module(_MODULES[sys.argv[1]])
    gc.freeze()
    gc.set_threshold(10_000)  # Reading a PR makes thousands of objects. Looking among them was a tenth of a tick.
    gc.enable()
    os._exit(CANNOT_START if exit_status(part.main) else 0)  # Worker threads are not waited for.
