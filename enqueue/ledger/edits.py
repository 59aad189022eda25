"""Small changes to a record that several transitions make."""

from enqueue.ledger.records import HISTORY, Entry, Judging, PullSummary, Queued, Record
from enqueue.ledger.reports import Report


def add_to_timeline(record: Record, what: str, report: Report, now: float, notify: bool = False) -> None:
    record.timeline = [*record.timeline, Entry(at=now, what=what, report=report, notify=notify)][-HISTORY:]


def note_pull(record: Record, pull: PullSummary | None, now: float) -> None:
    if pull and (not record.pull or (pull.digest, pull.checks) != (record.pull.digest, record.pull.checks)):
        record.changed_at = now
    record.pull = pull or record.pull


def change_launch(record: Record, **changes: object) -> None:
    if record.launch:
        record.launch = record.launch.model_copy(update=changes)


def requeue_launch(record: Record, due: float, **changes: object) -> None:
    change_launch(record, id="", due=due, **changes)


def change_last_run(record: Record, **changes: object) -> None:
    if record.runs:
        record.runs = [*record.runs[:-1], record.runs[-1].model_copy(update=changes)]


def call_off_launch(record: Record, now: float) -> None:
    """Drop it if it is still queued. Otherwise its worker must end it, and say what came of it."""
    change_last_run(record, to_resume=False)
    if not record.launch or isinstance(record.launch.phase, Queued):
        record.launch = None
    elif isinstance(record.launch.phase, Judging):
        requeue_launch(record, now, cancelled=True)
    else:
        change_launch(record, cancelled=True)
