"""From the stand-ins' pull requests to the product's, directly or through a forge adapter."""

from datetime import datetime

from enqueue.checkout import find_checkout
from enqueue.config import Config
from worker.forges import open_forge
from worker.policy.decision import decide
from worker.policy.pull import Comment, PullRequest
from worker.policy.reading import read_blocks


def reading_of(pull):
    same = ("repo", "number", "title", "state", "draft", "fork", "mergeable", "branch", "base", "labels", "head")
    comments = [Comment(datetime.fromisoformat(n.created_at), n.login, n.trusted, n.body) for n in pull.notes]
    return read_blocks(PullRequest(**{n: getattr(pull, n) for n in same}, url="", updated_at="", comments=comments))


def forge_of(world, repo="acme/widgets"):
    config = Config()
    return open_forge(find_checkout(str(world.checkout_of(repo)), None, config), config)


def verdict(reading, role="fix", auto_review=False):
    decision = decide(reading, role, auto_review)
    return {"action": decision.action, "reason": decision.reason, "round": reading.round}


def state_through(forge, number=123):
    found = verdict(read_blocks(forge.read(number)))
    return f"{found['action']} {found['reason']}"
