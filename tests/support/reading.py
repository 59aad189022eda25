"""From the stand-ins' pull requests to the product's, directly or through a forge adapter."""

from datetime import datetime

from enqueue.checkout import find_checkout
from enqueue.config import Config
from worker.forges.registry import open_forge
from worker.policy.decision import decide
from worker.policy.pull import Comment, PullRequest
from worker.policy.reading import read_blocks


def _comment_of(note):
    edited_at = note.edited_at and datetime.fromisoformat(note.edited_at)
    return Comment(datetime.fromisoformat(note.created_at), note.login, note.trusted, note.body, edited_at)


def reading_of(pull, other_names=()):
    same = ("repo", "number", "title", "state", "draft", "fork", "mergeable", "branch", "base", "labels", "head")
    fields = {name: getattr(pull, name) for name in same} | {"url": "", "updated_at": ""}
    comments = list(map(_comment_of, pull.notes))
    return read_blocks(PullRequest(**fields, comments=comments, other_names=frozenset(other_names)))


def forge_of(world, repo="acme/widgets"):
    config = Config()
    return open_forge(find_checkout(str(world.checkout_of(repo)), None, config), config)


def verdict(reading, role="fix", auto_review=False):
    decision = decide(reading, role, auto_review)
    return {"action": decision.action, "reason": decision.reason, "round": reading.round}


def state_through(forge, number=123):
    found = verdict(read_blocks(forge.read(number)))
    return f"{found['action']} {found['reason']}"
