"""A PR as it was read, and which of its blocks count."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from enqueue.targets import Branch
from worker.policy.answers import PostedAnswer, posted_answers
from worker.policy.blocks import KINDS, Block, NotCanonical, decode
from worker.policy.commit_findings import check_candidates, conflict_candidate
from worker.policy.feedback import FeedbackRules
from worker.policy.finding import Candidate
from worker.policy.markdown import CodeRanges
from worker.policy.pull import Ci, Comment, Feedback, PullRequest

# No part can match `<`, so each attempt ends before the next begins: the search is linear.
# A quotation may stand in a list item.
_BLOCK = r"<!--\s*+(?P<name>[\w-]+)-pr-meta:(?P<version>v\d++)\s++(?P<payload>[^\s<>-]++)\s*+-->"
_ANY_BLOCK = re.compile(_BLOCK, re.ASCII)
_BLOCK_OR_LINE = re.compile(rf"{_BLOCK}|(?:\A|[\r\n])[-+*.)\d \t]*+(?P<quote>>?)", re.ASCII)
_MARKER = re.compile(f"<!-- pm:(?:{'|'.join(KINDS)}) -->")


@dataclass(frozen=True)
class Counted:
    block: Block
    comment: Comment
    at: datetime  # The time by which it is ordered: its comment's creation, or the edit that put it there.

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
    # The rest is read only where something depends on it.
    feedback: Feedback = field(default_factory=Feedback)
    ci: Ci = field(default_factory=Ci)
    conflicts: list[str] | None = None  # The files that git cannot merge. Empty if only the forge can tell.
    at: float = 0  # When it was read.
    key: str = ""  # The name by which commands find the PR.

    @cached_property
    def answers(self) -> dict[str, PostedAnswer]:
        return posted_answers(self.pull)

    @cached_property
    def candidates(self) -> list[Candidate]:
        pull, answers = self.pull, self.answers
        conflict = [] if self.conflicts is None else [conflict_candidate(pull, self.conflicts, answers)]
        feedback = FeedbackRules(pull, self.feedback, answers).candidates()
        return [*conflict, *check_candidates(pull, self.ci, answers), *feedback]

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


def read_blocks(pull: PullRequest, at: float = 0, key: str = "") -> Reading:
    counted, skipped = [], []
    for comment in pull.comments_by_time:
        for found in _blocks_in(comment):
            if isinstance(found, str):
                skipped.append(Skipped(comment, found))
            elif found.pr == pull.number and pull.is_in(found.repo):
                counted.append(Counted(found, comment, comment.created_at))
            else:
                skipped.append(Skipped(comment, f"it belongs to {found.repo}#{found.pr}"))
    return Reading(pull, _with_edits_in_order(counted), skipped, at=at, key=key)


def unknown_names(pull: PullRequest) -> list[str]:
    """The repository names that alone keep a block from counting, in lower case, newest first."""
    names = []
    for comment in pull.comments_by_time:
        # Few comments have any, so look at the payloads before the costlier look at the Markdown around them.
        if comment.trusted and _unknown_names_in(map(_decoded, _ANY_BLOCK.finditer(comment.body)), pull):
            names += _unknown_names_in(_blocks_in(comment), pull)
    return list(dict.fromkeys(reversed(names)))


def _unknown_names_in(found: Iterable[Block | str], pull: PullRequest) -> list[str]:
    blocks = (block for block in found if isinstance(block, Block))
    return [block.repo.lower() for block in blocks if block.pr == pull.number and not pull.is_in(block.repo)]


def _blocks_in(comment: Comment) -> Iterator[Block | str]:
    """Each block of a comment if it is valid, or else why not."""
    if "-pr-meta:" not in comment.body:
        return
    code = CodeRanges(comment.body)
    marker_fault = _marker_fault(comment.body, code)
    quoted = False
    for match in _BLOCK_OR_LINE.finditer(comment.body):
        if not match["name"]:
            quoted = bool(match["quote"])
        elif not comment.trusted:
            yield f"its author is not trusted; to trust them, add {comment.author} to trusted_authors"
            return
        elif quoted:
            yield "it is quoted"
        elif match.start() in code:
            yield "it is only shown, in a code fence or code span"
        else:
            yield marker_fault or _decoded(match)


def _marker_fault(body: str, code: CodeRanges) -> str | None:
    markers = [match.start() for match in _MARKER.finditer(body)]
    if not markers:
        return "its comment has no <!-- pm:KIND --> marker"
    if all(marker in code for marker in markers):
        return "its comment's <!-- pm:KIND --> marker is only shown, in a code fence or code span"
    return None


def _decoded(match: re.Match[str]) -> Block | str:
    if match["version"] != "v1":
        return f"its format is {match['version']}, not v1"
    try:
        return decode(match["name"], match["payload"])
    except NotCanonical as error:
        return f"it is not canonical: {error}"


def _with_edits_in_order(counted: list[Counted]) -> list[Counted]:
    """Some reviewers rewrite one comment for each round. Move such a review to the time of its edit."""
    fixes = {found.block.cycle.round: index for index, found in enumerate(counted) if found.block.kind == "fix"}
    places: list[tuple[Counted, float]] = []  # The number orders blocks of the same time.
    for index, found in enumerate(counted):
        fix_index = fixes.get(found.block.cycle.round, -1)
        if found.block.kind == "pr-review" and index < fix_index:
            places.append(_place_after_fix(found, counted, fix_index) or (found, index))
        else:
            places.append((found, index))
    places.sort(key=lambda place: (place[0].at, place[1]))
    return [found for found, _ in places]


def _place_after_fix(review: Counted, counted: list[Counted], fix_index: int) -> tuple[Counted, float] | None:
    """Where a review belongs if it was edited after that fix. No edit takes it past a later round."""
    edited_at, fixed_at = review.comment.edited_at, counted[fix_index].at
    if not edited_at or not _may_follow(edited_at, fixed_at):
        return None
    at = max(edited_at, fixed_at)
    for index in range(fix_index + 1, len(counted)):
        later = counted[index]
        if later.block.cycle.round > review.block.cycle.round:
            return replace(review, at=min(at, later.at)), index - 0.5
    return replace(review, at=at), len(counted)


def _may_follow(moment: datetime, other: datetime) -> bool:
    """A stamp in whole seconds stands for any moment of that second."""
    return moment >= (other if moment.microsecond else other.replace(microsecond=0))
