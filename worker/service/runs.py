"""The runs part: the workers that start agents, and the tidying of what runs leave on disk."""

import threading
import time
from contextlib import suppress

from redis import RedisError

from enqueue.programs import ProgramFailed
from enqueue.records import Record
from enqueue.times import DAY
from worker.agent.processes import GRACE, end_processes
from worker.agent.transcript import transcripts
from worker.git.clone import PrivateClone
from worker.jobs.context import context
from worker.jobs.launching import occupy
from worker.policy.obstacles import Obstacle
from worker.service.serve import serve
from worker.service.workers import Crew

KEEP_TRANSCRIPTS = 30 * DAY


class Tidier:
    def __init__(self) -> None:
        self.ctx, self.next_hour = context(), 0.0
        self.kept: set[PrivateClone] = set()  # They held work when we last looked.

    def run(self) -> None:
        """In a thread of its own, since removing a large clone takes a while."""
        while True:
            with suppress(RedisError, OSError):
                self.tidy()
            time.sleep(2)

    def tidy(self) -> None:
        home, ledger = self.ctx.service.home, self.ctx.ledger
        if time.time() > self.next_hour:
            ledger.forget_expired()
            self.next_hour, self.kept = time.time() + 3600, set()
            for transcript in transcripts(home).glob("*.jsonl"):
                if transcript.stat().st_mtime < time.time() - KEEP_TRANSCRIPTS:
                    transcript.unlink()
        for clone in PrivateClone.all(home):
            if not all(map(_is_over, ledger.records([clone.key]))):
                self.kept.discard(clone)
            elif clone not in self.kept:
                self.kept.add(clone)
                with suppress(Obstacle, ProgramFailed, OSError), occupy(clone.key):
                    clone.remove_unless_it_holds_work()


def _is_over(record: Record) -> bool:
    """After a run that went wrong the clone stays, since its message says to resume the agent there."""
    return not record.pending and (record.action == "stop" or all(run.outcome == "done" for run in record.runs[-1:]))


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
