"""The runs part: the workers that start agents."""

import threading
import time
from functools import partial

from worker.agent.processes import LONGEST_ENDING, end_processes
from worker.agent.transcript import transcripts
from worker.context import context
from worker.service.pool import WorkerPool
from worker.service.serve import serve
from worker.service.tidier import Tidier


def main() -> int:
    settings = context().service
    end_all_runs = partial(end_processes, transcripts(settings.home), settings.home / "workspaces")
    end_all_runs()  # Whatever a crash left running.
    pool = WorkerPool("runs", settings.max_agents)
    threading.Thread(target=Tidier().run, daemon=True).start()
    serve([pool], ["worker.jobs.run"])
    deadline = time.monotonic() + LONGEST_ENDING + 1.5
    while pool.taken and time.monotonic() < deadline:  # Each run ends its agent, and says so in the ledger.
        time.sleep(0.05)
    end_all_runs()
    return 0
