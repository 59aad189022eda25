"""Which of a PR's blocks count."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from enqueue.records import Branch
from worker.policy.blocks import KINDS, Block, NotCanonical, decode
from worker.policy.pull import Comment, PullRequest

# No part can match `<`, so each attempt ends before the next begins: the search is linear.
# A quotation may stand in a list item.
_BLOCK = r"<!--\s*+(?P<name>[\w-]+)-pr-meta:(?P<version>v\d++)\s++(?P<payload>[^\s<>-]++)\s*+-->"
_BLOCK_OR_LINE = re.compile(rf"{_BLOCK}|(?:\A|[\r\n])[-+*.)\d \t]*+(?P<quote>>?)", re.ASCII)
_MARKER = re.compile(f"<!-- pm:(?:{'|'.join(KINDS)}) -->")


@dataclass(frozen=True)
class Counted:
    block: Block
    comment: Comment

    @property
    def identity(self) -> str:
        return f"{self.block.kind} {self.comment.created_at.timestamp()} {self.block.idempotency_key}"


@dataclass(frozen=True)
class Skipped:
    comment: Comment
    cause: str


@dataclass(frozen=True)
class Reading:
    pull: PullRequest
    counted: list[Counted]  # Oldest first.
    skipped: list[Skipped]

    @property
    def newest(self) -> Block | None:
        return self.counted[-1].block if self.counted else None

    @property
    def fresh(self) -> Block | None:
        """The newest block, if it is for the PR's head."""
        return self.newest if self.newest and self.newest.head_sha == self.pull.head else None

    @property
    def round(self) -> int:
        return max((found.block.cycle.round for found in self.counted), default=0)

    @property
    def branch(self) -> Branch:
        pull, heads = self.pull, dict.fromkeys(found.block.head_sha for found in self.counted)
        return Branch(name=pull.branch, base=pull.base, head=pull.head, earlier_heads=list(heads)[-20:])

    def last(self, *kinds: str) -> Counted | None:
        return next((found for found in reversed(self.counted) if found.block.kind in kinds), None)


def read_blocks(pull: PullRequest) -> Reading:
    counted, skipped = [], []
    for comment in sorted(pull.comments, key=lambda comment: comment.created_at):
        for found in _blocks_in(comment, pull):
            if isinstance(found, Block):
                counted.append(Counted(found, comment))
            else:
                skipped.append(Skipped(comment, found))
    return Reading(pull, counted, skipped)


def _blocks_in(comment: Comment, pull: PullRequest) -> Iterator[Block | str]:
    """Each block of a comment if it counts, or else why not."""
    if "-pr-meta:" not in comment.body:
        return
    marked, quoted = bool(_MARKER.search(comment.body)), False
    for match in _BLOCK_OR_LINE.finditer(comment.body):
        if not match["name"]:
            quoted = bool(match["quote"])
        elif not comment.trusted:
            yield f"its author is not trusted; to trust them, add {comment.author} to trusted_authors"
            return
        elif quoted:
            yield "it is quoted"
        elif not marked:
            yield "its comment has no <!-- pm:KIND --> marker"
        else:
            yield _check(match, pull)


def _check(match: re.Match[str], pull: PullRequest) -> Block | str:
    if match["version"] != "v1":
        return f"its format is {match['version']}, not v1"
    try:
        block = decode(match["name"], match["payload"])
    except NotCanonical as error:
        return f"it is not canonical: {error}"
    if (block.repo.lower(), block.pr) != (pull.repo.lower(), pull.number):
        return f"it belongs to {block.repo}#{block.pr}"
    return block
