"""What is open on a PR, read from the forge in the background so that no page waits for it."""

import threading
import time
from dataclasses import dataclass, field

from enqueue.errors import Problem
from enqueue.ledger.records import Record
from enqueue.targets import Target
from worker.context import context, log
from worker.faults import FORESEEN
from worker.policy.blockers import blockers
from worker.policy.finding import Finding
from worker.policy.review_findings import open_review_findings
from worker.reader import read_only_blocks, with_feedback_and_ci

RETRY_AFTER = 60
FORGET_AFTER = 60  # With nobody looking. A PR that is no longer followed has no other way to be read again.
_EXPECTED: tuple[type[Exception], ...] = (*FORESEEN, Problem)


@dataclass(frozen=True)
class OpenFindings:
    read_at: float
    blockers: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    is_partial: bool = False  # The token may not read the threads, or the checks.
    error: str = ""


@dataclass
class _Entry:
    version: tuple[str, ...] | None = None
    result: OpenFindings | None = None
    is_being_read: bool = False
    shown_at: float = 0

    def is_due(self, version: tuple[str, ...], now: float) -> bool:
        may_pass = bool(self.result and self.result.error and now > self.result.read_at + RETRY_AFTER)
        return not self.is_being_read and (version != self.version or may_pass)


class FindingsCache:
    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()

    def of(self, record: Record) -> OpenFindings | None:
        """The latest reading, if there is one yet. A new one is started when the record says that the PR changed."""
        pull, now = record.pull, time.time()
        version = (pull.digest, pull.checks, pull.progress) if pull else ()
        with self._lock:
            self._entries = {
                key: entry
                for key, entry in self._entries.items()
                if entry.is_being_read or now < entry.shown_at + FORGET_AFTER
            }
            entry = self._entries.setdefault(record.key, _Entry())
            entry.shown_at = now
            if entry.is_due(version, now):
                entry.version, entry.is_being_read = version, True
                threading.Thread(target=_fill, args=(entry, record.target), daemon=True).start()
            return entry.result


def _fill(entry: _Entry, target: Target) -> None:
    try:
        entry.result = _read(target)
    except _EXPECTED as error:
        entry.result = OpenFindings(time.time(), error=str(error))
    except Exception:
        log.exception("The findings of %s could not be read.", target)
        entry.result = OpenFindings(time.time(), error="pr-monitor has a fault; see the service's log.")
    finally:
        entry.is_being_read = False


def _read(target: Target) -> OpenFindings:
    reading = read_only_blocks(target)
    if reading.pull.state != "open":
        return OpenFindings(reading.at)
    reading = with_feedback_and_ci(reading, context().forge(target.checkout))
    findings = open_review_findings(reading) + [each.finding for each in reading.candidates if each.is_open]
    is_partial = reading.feedback.was_refused or reading.ci.was_refused
    return OpenFindings(reading.at, list(blockers(reading).values()), findings, is_partial)
