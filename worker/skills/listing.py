"""What `findings` prints."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace

from enqueue.errors import Problem
from enqueue.targets import Target
from enqueue.text import plain
from worker.context import context
from worker.forges.errors import ForgeError
from worker.policy.commit_findings import id_of_check
from worker.policy.finding import Finding
from worker.policy.logs import around_the_failure
from worker.policy.posts import read_post
from worker.policy.reading import Reading
from worker.policy.review_findings import answers_to_last_review, findings_of
from worker.skills.open_findings import open_findings

MOST_LOGS = 10


def as_json(target: Target) -> str:
    reading, findings = _with_logs(target)
    review = reading.last("pr-review")
    post = review and read_post(review.comment, reading.pull.comments)
    listing = {
        "head": reading.pull.head,
        "base": f"{target.checkout.remote}/{reading.pull.base}",
        "summary": post.summary if post and post.items else None,  # Without a list, it is the finding.
        "findings": list(map(asdict, findings)),
        "answers": list(map(asdict, answers_to_last_review(reading))),
    }
    return json.dumps(listing, indent=1)


def as_lines(target: Target) -> Iterator[str]:
    """The newest review that counts, with its answers, and then all else that is open."""
    reading, findings = _with_logs(target)
    review = reading.last("pr-review")
    others = [finding for finding in findings if finding.source != "review"]
    if not review and not others:
        raise Problem(f"no review of {target} counts; to see why: pr-monitor explain {target.quoted}")
    sections = []
    if review:
        block, post = review.block, read_post(review.comment, reading.pull.comments)
        sections.append(
            (f"{block.phase} of {block.head_sha} by {review.comment.author}: {block.verdict}", post.summary)
        )
        sections += [(_heading(each), each.text) for each in findings_of(review, reading) if post.items]
    answers = answers_to_last_review(reading)
    sections += [(f"The answer to {each.id}: {each.outcome or 'see below'}", each.text) for each in answers]
    sections += [(_heading(each), each.text) for each in others]
    for heading, text in sections:
        yield from (plain(line, len(line) + 1) for line in (heading, "", *text.splitlines(), ""))


def _with_logs(target: Target) -> tuple[Reading, list[Finding]]:
    reading, findings = open_findings(target)
    checks = {id_of_check(check, reading.pull, reading.answers): check for check in reading.ci.checks}
    logs = {}
    for finding in [finding for finding in findings if finding.source == "ci"][:MOST_LOGS]:
        try:
            logs[finding.id] = around_the_failure(context().forge(target.checkout).check_log(checks[finding.id]))
        except ForgeError as error:
            logs[finding.id] = plain(f"Its log could not be read: {error}")
    return reading, [
        replace(each, text=f"{each.text}\n\n{logs[each.id]}") if logs.get(each.id) else each for each in findings
    ]


def _heading(finding: Finding) -> str:
    place = ":".join(str(part) for part in (finding.path, finding.line) if part)
    return (
        f"{finding.id} by {finding.author}{f', at {place}' if place else ''}{'' if finding.blocking else ' (optional)'}"
    )
