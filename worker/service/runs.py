"""The runs part: the workers that start agents."""

import threading
import time

from worker.agent.processes import GRACE, end_processes
from worker.agent.transcript import transcripts
from worker.jobs.context import context
from worker.service.serve import serve
from worker.service.tidier import Tidier
from worker.service.workers import Crew


def main() -> int:
    settings = context().service
    end_processes(transcripts(settings.home))  # Whatever a crash left running.
    crew = Crew("runs", settings.max_agents)
    threading.Thread(target=Tidier().run, daemon=True).start()
    serve([crew])
    deadline = time.monotonic() + GRACE + 2
    while crew.working and time.monotonic() < deadline:  # Each run ends its agent, and says so in the ledger.
        time.sleep(0.05)
    end_processes(transcripts(settings.home))
    return 0
