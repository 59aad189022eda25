"""When `auto_fix` puts a repair, a wait or a hold in the place of the table's decision."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime

from enqueue.ledger.events import Decision
from enqueue.ledger.reports import report
from enqueue.ledger.states import Idle, Reason, TaskKind
from enqueue.settings import Settings
from enqueue.text import plain
from worker.policy.finding import Candidate, Source
from worker.policy.reading import Reading

WAIT_FOR_CHECKS = 600
KIND_OF: dict[Source, str] = {"conflict": "conflicts", "ci": "ci", "thread": "feedback", "request": "feedback"}
_NAMES = {"conflict": "conflict", "ci": "failed check", "thread": "thread", "request": "request"}
_MOST_QUOTED = 3


def repair_decision(reading: Reading, table: Decision, settings: Settings) -> Decision | None:
    if not settings.repairs or not _may_repair(reading, table, settings):
        return None
    candidates = [each for each in of_kinds(reading, settings.repairs) if not each.skipped]
    is_with_a_person = table.reason in (Reason.ROUND_LIMIT, Reason.NEEDS_HUMAN)
    causes = [each for each in candidates if each.is_by_a_person or not is_with_a_person]
    if any(each.is_open for each in causes):
        open_ones = [each for each in candidates if each.is_open]
        return _wait_for_more(reading, open_ones, settings) or _repair(open_ones)
    if unresolved := [each for each in causes if _needs_a_person(each, reading)]:
        return _hold(unresolved, settings)
    if reruns := [each.answer.at for each in causes if each.answer and each.answer.outcome == "rerun"]:
        return _wait(Reason.CI_PENDING, "A check is being run again.", max(reruns) + WAIT_FOR_CHECKS, reading)
    return _wait_before_a_review(reading, settings) if table.reason == Reason.AUTO else None


def of_kinds(reading: Reading, kinds: Collection[str]) -> list[Candidate]:
    return [each for each in reading.candidates if KIND_OF[each.finding.source] in kinds]


def reason_for(finding_ids: Iterable[str]) -> Reason:
    sources = {finding_id.partition("-")[0] for finding_id in finding_ids}
    return Reason.CONFLICTING if "conflict" in sources else Reason.CI_FAILED if "ci" in sources else Reason.FEEDBACK


def is_repairable(reading: Reading) -> bool:
    pull = reading.pull
    return pull.state == "open" and not (pull.fork or pull.draft or "in-progress" in pull.statuses)


def _may_repair(reading: Reading, table: Decision, settings: Settings) -> bool:
    """A push would make the work of a reviewer who is awaited stale."""
    is_awaiting = not {"needs-review-again", "needs-check-fix"}.isdisjoint(reading.pull.statuses)
    is_left_to_a_reviewer = is_awaiting and not settings.auto_review and table.action != Idle.STOP
    return is_repairable(reading) and table.reason != Reason.GATE_PASSED and not is_left_to_a_reviewer


def _repair(candidates: list[Candidate]) -> Decision:
    ids = tuple(each.finding.id for each in candidates)
    counts = [
        f"{n} {_NAMES[source]}{'s' * (n > 1)}"
        for source, n in Counter(each.finding.source for each in candidates).items()
    ]
    return Decision(TaskKind.REPAIR, reason_for(ids), report(f"It has {', '.join(counts)} to deal with."), findings=ids)


def _wait_for_more(reading: Reading, candidates: list[Candidate], settings: Settings) -> Decision | None:
    """So that one run gets all that is on its way."""
    failures = [each.at for each in candidates if each.finding.source == "ci"]
    comments = [each.at for each in candidates if KIND_OF[each.finding.source] == "feedback"]
    waits = []
    if failures and reading.ci.is_pending:
        said = "A check has failed. The repair waits for the others."
        waits.append(_wait(Reason.CI_PENDING, said, min(failures) + WAIT_FOR_CHECKS, reading))
    if comments:
        said = "Feedback has come in. The repair waits, in case there is more."
        waits.append(_wait(Reason.QUIET_PERIOD, said, max(comments) + settings.quiet_period, reading))
    return next(filter(None, waits), None)


def _wait_before_a_review(reading: Reading, settings: Settings) -> Decision | None:
    """If CI rejects the head, or the bots reject what a repair has pushed, its review would be wasted."""
    pull = reading.pull
    repaired = [answer.at for answer in reading.answers.values() if answer.repair and answer.head == pull.head]
    updated = [datetime.fromisoformat(pull.updated_at).timestamp()] if pull.updated_at else []
    if "ci" in settings.repairs and reading.ci.is_pending:
        until = max(repaired or updated, default=0) + WAIT_FOR_CHECKS
        return _wait(Reason.CI_PENDING, "The review waits for the checks.", until, reading)
    said = "The review waits, in case the repair draws more feedback."
    return _wait(Reason.QUIET_PERIOD, said, max(repaired) + settings.quiet_period, reading) if repaired else None


def _wait(reason: Reason, said: str, until: float, reading: Reading) -> Decision | None:
    return Decision(Idle.WAIT, reason, report(said), retry_at=until) if reading.at < until else None


def _needs_a_person(candidate: Candidate, reading: Reading) -> bool:
    if not (answer := candidate.answer):
        return False
    if answer.outcome == "rerun":
        return reading.at >= answer.at + WAIT_FOR_CHECKS  # The forge never started it.
    if KIND_OF[candidate.finding.source] != "feedback":
        return True  # Whatever the answer says, the check still fails on this head, or it still conflicts.
    has_a_person_pushed = list(reading.answers.values())[-1].head != reading.pull.head
    return answer.outcome == "needs-human" and not has_a_person_pushed


def _hold(candidates: list[Candidate], settings: Settings) -> Decision:
    quoted = [(each.finding.origin, each.answer.text) for each in candidates[:_MOST_QUOTED] if each.answer]
    details = [f'On the {origin}: "{plain(words, 500)}"' for origin, words in quoted]
    way = ", or comment /fix with what it should do" if "feedback" in settings.repairs else ""
    said = f"The agent could not settle {len(candidates)} finding(s). Push a fix{way}."
    return Decision(Idle.HOLD, Reason.UNRESOLVED, report(said, details=details))
