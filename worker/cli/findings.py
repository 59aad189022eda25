"""`pr-monitor findings`: lets a skill read the review without reading what outsiders wrote."""

from argparse import Namespace

from enqueue.errors import Problem
from enqueue.text import plain
from worker.assess import read
from worker.cli.lookup import target_of


def main(args: Namespace) -> int:
    target = target_of(args)
    reading = read(target)
    if not (review := reading.last("pr-review")):
        raise Problem(f"no review of {target} counts; to see why: pr-monitor explain {target.pr}")
    block = review.block
    print(plain(f"{block.phase} of {block.head_sha} by {review.comment.author}: {block.verdict}"), end="\n\n")
    for line in review.comment.body.splitlines():
        if "-pr-meta:v1" not in line or not line.lstrip().startswith("<!--"):
            print(plain(line, len(line) + 1))
    return 0
