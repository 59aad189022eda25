"""Setting a record's status, and deciding whether a person should hear of it."""

from enqueue.ledger.edits import add_to_timeline
from enqueue.ledger.events import Decision
from enqueue.ledger.records import Record
from enqueue.ledger.states import Blocker, Idle, Reason

_BRIEF_WAITS = {Reason.CI_PENDING, Reason.QUIET_PERIOD}


def set_status(record: Record, decision: Decision, now: float, is_final: bool = True) -> None:
    """A hold or stop is notified once, whatever temporary waits come between."""
    status = decision.status
    is_expected = status.reason == Reason.CLOSED and record.action == Idle.STOP
    is_news = is_final and status.action in (Idle.HOLD, Idle.STOP) and status.name != record.last_notified
    has_changed = not record.status or record.status.name != status.name
    is_about_the_launch = status.reason == Reason.BUSY and record.launch  # The timeline has that already.
    if is_news or (has_changed and not is_about_the_launch):
        add_to_timeline(record, status.name, status.report, now, notify=is_news and not is_expected)
    if is_news or (status.action == Idle.WAIT and not decision.is_temporary and status.reason not in _BRIEF_WAITS):
        record.last_notified = status.name
    record.status = status


def set_merge_status(
    record: Record, decision: Decision, blockers: list[Blocker], now: float, is_final: bool, is_overdue: bool
) -> None:
    """For a PR that only its blockers keep from being merged. Each that needs a person is notified once."""
    for_a_person = [blocker for blocker in blockers if blocker != Blocker.CI_PENDING or is_overdue]
    is_news = is_final and not set(for_a_person) <= set(record.notified_blockers)
    if is_final:
        record.notified_blockers = for_a_person
    if not blockers:
        set_status(record, decision, now, is_final)
        return
    if is_news or not record.status or record.status.name != decision.status.name:
        add_to_timeline(record, f"blocked by {', '.join(blockers)}", decision.report, now, notify=is_news)
    record.status = decision.status
    if for_a_person:  # So that they hear when it is ready again.
        record.last_notified = ""
