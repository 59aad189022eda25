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
from worker.policy.pull import CiCheck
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
        "summary": post.summary if post and post.items else None,  # With no items, the summary is itself the finding.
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
        block = review.block
        post = read_post(review.comment, reading.pull.comments)
        title = f"{block.phase} of {block.head_sha} by {review.comment.author}: {block.verdict}"
        sections.append((title, post.summary))
        sections += [(_heading(each), each.text) for each in findings_of(review, reading) if post.items]
    answers = answers_to_last_review(reading)
    sections += [(f"The answer to {each.id}: {each.outcome or 'see below'}", each.text) for each in answers]
    sections += [(_heading(each), each.text) for each in others]
    for heading, text in sections:
        yield from (plain(line, len(line) + 1) for line in (heading, "", *text.splitlines(), ""))


def _with_logs(target: Target) -> tuple[Reading, list[Finding]]:
    """The open findings, with an excerpt of its log added to each of the first few failed checks."""
    reading, findings = open_findings(target)
    checks = {id_of_check(check, reading.pull, reading.answers): check for check in reading.ci.checks}
    ci_indexes = [index for index, finding in enumerate(findings) if finding.source == "ci"]
    for index in ci_indexes[:MOST_LOGS]:
        finding = findings[index]
        if log := _log_excerpt(target, checks[finding.id]):
            findings[index] = replace(finding, text=f"{finding.text}\n\n{log}")
    return reading, findings


def _log_excerpt(target: Target, check: CiCheck) -> str:
    try:
        return around_the_failure(context().forge(target.checkout).check_log(check))
    except ForgeError as error:
        return plain(f"Its log could not be read: {error}")


def _heading(finding: Finding) -> str:
    heading = f"{finding.id} by {finding.author}"
    if place := ":".join(str(part) for part in (finding.path, finding.line) if part):
        heading += f", at {place}"
    return heading if finding.blocking else f"{heading} (optional)"
