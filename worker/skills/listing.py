"""What `findings` prints."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from enqueue.errors import Problem
from enqueue.targets import Target
from enqueue.text import plain
from worker.policy.findings import Finding, answers_to_last_review, findings_of
from worker.policy.posts import read_post
from worker.skills.situation import Situation


def as_json(target: Target) -> str:
    situation = Situation.of(target)
    reading, review = situation.reading, situation.reading.last("pr-review")
    post = review and read_post(review.comment, reading.pull.comments)
    listing = {
        "head": reading.pull.head,
        "base": f"{target.checkout.remote}/{reading.pull.base}",
        "summary": post.summary if post and post.items else None,  # Without a list, it is the finding.
        "findings": list(map(asdict, situation.findings)),
        "answers": list(map(asdict, answers_to_last_review(reading))),
    }
    return json.dumps(listing, indent=1)


def as_lines(target: Target) -> Iterator[str]:
    """The newest review that counts, with its answers, and then what people have asked for."""
    situation = Situation.of(target)
    reading, review = situation.reading, situation.reading.last("pr-review")
    from_people = [finding for finding in situation.findings if finding.source != "review"]
    if not review and not from_people:
        raise Problem(f"no review of {target} counts; to see why: pr-monitor explain {target.pr}")
    sections = []
    if review:
        block, post = review.block, read_post(review.comment, reading.pull.comments)
        sections.append(
            (f"{block.phase} of {block.head_sha} by {review.comment.author}: {block.verdict}", post.summary)
        )
        sections += [(_heading(each), each.text) for each in findings_of(review, reading) if post.items]
    answers = answers_to_last_review(reading)
    sections += [(f"The answer to {each.id}: {each.outcome or 'see below'}", each.text) for each in answers]
    sections += [(_heading(each), each.text) for each in from_people]
    for heading, text in sections:
        yield from (plain(line, len(line) + 1) for line in (heading, "", *text.splitlines(), ""))


def _heading(finding: Finding) -> str:
    place = ":".join(str(part) for part in (finding.path, finding.line) if part)
    return (
        f"{finding.id} by {finding.author}{f', at {place}' if place else ''}{'' if finding.blocking else ' (optional)'}"
    )
