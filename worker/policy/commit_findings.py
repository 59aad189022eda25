"""The findings that are about one commit: its failed checks, and its conflict with the base."""

import re
from collections.abc import Iterator, Mapping

from enqueue.text import plain
from worker.policy.answers import PostedAnswer
from worker.policy.finding import Candidate, Finding
from worker.policy.posts import short_hash
from worker.policy.pull import Ci, CiCheck, PullRequest

AFTER_A_RERUN = "-again"  # Ends the id of a check that has failed a second time.
_MOST_FILES_NAMED = 50
_SKIPPED = {"pending": "it has not finished", "cancelled": "it was cancelled", "optional": "it is allowed to fail"}


def check_candidates(pull: PullRequest, ci: Ci, answers: Mapping[str, PostedAnswer]) -> Iterator[Candidate]:
    for check in ci.checks:
        if check.state == "passed":
            continue
        finding_id, name = id_of_check(check, pull, answers), plain(check.name, 200)
        on_base = f"it fails on {pull.base} too" if check.name in ci.failing_on_base else ""
        if skipped := _SKIPPED.get(check.state, on_base):
            yield Candidate(Finding(finding_id, "ci", name, ""), skipped=skipped)
        else:
            text = plain(f"The check {name} failed. {check.summary} {check.url}").strip()
            at = check.finished_at.timestamp() if check.finished_at else 0
            yield Candidate(Finding(finding_id, "ci", name, text), at, answer=answers.get(finding_id))


def id_of_check(check: CiCheck, pull: PullRequest, answers: Mapping[str, PostedAnswer]) -> str:
    """The same for each attempt on one head, unless we have asked for that attempt."""
    readable = re.sub(r"[^a-z0-9]+", "-", check.name.lower())[:30].strip("-")
    first = f"ci-{pull.head[:7]}-{readable}-{short_hash(pull.head, check.name, length=6)}"
    answer = answers.get(first)
    was_rerun = answer is not None and answer.outcome == "rerun" and answer.attempt != check.attempt
    return first + AFTER_A_RERUN if was_rerun else first


def conflict_candidate(pull: PullRequest, files: list[str], answers: Mapping[str, PostedAnswer]) -> Candidate:
    finding_id = f"conflict-{pull.head[:7]}-{short_hash(pull.head, pull.base, length=6)}"
    more = f", and {len(files) - _MOST_FILES_NAMED} more" if len(files) > _MOST_FILES_NAMED else ""
    where = f" in {', '.join(files[:_MOST_FILES_NAMED])}{more}" if files else ""
    finding = Finding(finding_id, "conflict", "git", f"It conflicts with {pull.base}{where}.")
    return Candidate(finding, answer=answers.get(finding_id))


def is_about_a_commit(finding_id: str) -> bool:
    """Such a finding ends with any push, and its answer may come after that."""
    return bool(re.fullmatch(rf"(ci|conflict)-[0-9a-f]{{7}}-([a-z0-9-]*-)?[0-9a-f]{{6}}({AFTER_A_RERUN})?", finding_id))


def checks_digest(checks: list[CiCheck]) -> str:
    """Changes when a check fails, and when the last one finishes."""
    is_pending = any(check.state == "pending" for check in checks)
    news = [check for check in checks if check.state == "failed" or not is_pending]
    return short_hash(is_pending, sorted((check.name, check.attempt, check.state) for check in news))
