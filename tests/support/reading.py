"""From the stand-ins' pull requests to the product's, directly or through a forge adapter."""

import time
from dataclasses import replace
from datetime import datetime
from functools import partial

from enqueue.checkout import find_checkout
from enqueue.config import Config
from enqueue.settings import Settings
from tests.support.dialects.common import PUSHERS, opinions
from worker.forges.registry import open_forge
from worker.policy.decision import decide
from worker.policy.pull import Ci, CiCheck, Comment, Feedback, PullRequest, Thread
from worker.policy.reading import read_blocks


def _comment_of(note, trusted_authors):
    at, edited_at = datetime.fromisoformat(note.created_at), note.edited_at and datetime.fromisoformat(note.edited_at)
    is_mine, is_listed = note.login == "me", note.login in trusted_authors
    return Comment(at, note.login, note.trusted or is_listed, note.body, edited_at, str(note.id), is_mine, is_listed)


def _feedback_of(pull, comment_of):
    threads = [Thread(str(t.id), t.path, t.line, t.resolved, list(map(comment_of, t.notes))) for t in pull.threads]
    requests = [comment_of(note) for note in opinions(pull).values() if note.state == "changes_requested"]
    return Feedback(threads, requests, frozenset(PUSHERS))


def _ci_of(pull):
    latest = {check.name: check for check in pull.checks if check.head == pull.head}
    checks = [
        CiCheck(each.name, each.state, str(each.id), finished_at=datetime.fromisoformat(each.at), can_rerun=True)
        for each in latest.values()
    ]
    on_base = {check.name: check.state for check in pull.base_checks}
    return Ci(checks, frozenset(name for name, state in on_base.items() if state == "failed"), was_read=True)


def reading_of(pull, other_names=(), conflicts=None, at=None, trusted_authors=()):
    same = ("repo", "number", "title", "state", "draft", "fork", "mergeable", "branch", "base", "labels", "head")
    fields = {name: getattr(pull, name) for name in (*same, "author")} | {"url": "", "updated_at": ""}
    comment_of = partial(_comment_of, trusted_authors=trusted_authors)
    submitted_reviews = [note for note in pull.reviews if note.state != "pending"]
    comments = list(map(comment_of, [*pull.notes, *submitted_reviews]))
    reading = read_blocks(
        PullRequest(**fields, comments=comments, other_names=frozenset(other_names)),
        key=f"github.com/acme/widgets#{fields['number']}",
    )
    feedback = _feedback_of(pull, comment_of)
    return replace(reading, feedback=feedback, ci=_ci_of(pull), conflicts=conflicts, at=at or time.time())


def tick_reading_of(pull, other_names=(), **settings):
    """A tick reads checks and feedback only on an open PR, and only with `auto_fix` or the label `ready`."""
    reading = reading_of(pull, other_names, trusted_authors=settings.get("trusted_authors", ()))
    is_needed = settings.get("auto_fix") or "ready" in reading.pull.statuses
    return reading if is_needed and pull.state == "open" else replace(reading, feedback=Feedback(), ci=Ci())


def settings_of(**values):
    return Settings.model_construct(home=None, **values)


def forge_of(world, repo="acme/widgets"):
    config = Config()
    return open_forge(find_checkout(str(world.checkout_of(repo)), None, config), config)


def verdict(reading, role="fix", **settings):
    decision = decide(reading, role, settings_of(**settings))
    return {"action": decision.action, "reason": decision.reason, "round": reading.round}


def state_through(forge, number=123):
    found = verdict(read_blocks(forge.read(number)))
    return f"{found['action']} {found['reason']}"
