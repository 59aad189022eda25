"""The comments that `post` writes, and how they are read back.

A post is a summary and a list of items: findings or answers. Each item starts with a hidden tag that holds its facts.
A post that is too long for the forge goes out in parts, with the block in the last.
"""

import base64
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from worker.policy.markdown import CodeRanges
from worker.policy.pull import Comment

_BREAK = "\u200b"  # Invisible, and enough to make markup into text.
_ACTIVE = re.compile(r"(?m)(?<=<)(?=!--)|(?<=-pr-meta)(?=:)|^[^\S\n]*(?=/[A-Za-z])")
_PART = re.compile(r"<!-- pr-monitor:post (?P<key>\w+) (?P<text>\w+) (?P<part>\d+)/(?P<parts>\d+) -->\n?")
_ITEM = re.compile(r"<!-- pr-monitor:item ([A-Za-z0-9+/=]+) -->[^\n]*\n?[^\n]*")
_PROTOCOL = re.compile(r"<!--\s*(?:pm:[\w-]+|[\w-]+-pr-meta:v\d+\s+[^\s<>-]+)\s*-->\n?")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)")
_QUOTATION = re.compile(r"(?m)^[ \t]*+>.*")
_ROOM_FOR_TAGS = 4000


@dataclass(frozen=True)
class Item:
    facts: dict[str, Any]
    text: str
    heading: str = ""


@dataclass(frozen=True)
class Post:
    summary: str
    items: list[Item]


def short_hash(*parts: object, length: int = 12) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:length]


def as_text(text: str) -> str:
    """So that it can carry no block, marker or tag, and no line is a command to the forge or a bot."""
    lines = re.sub(r"\r\n?", "\n", text).replace("\0", "").encode(errors="replace").decode()
    return _ACTIVE.sub(lambda found: found[0] + _BREAK, lines)


def compose(post: Post, key: str, limit: int, marker: str = "", block: str = "") -> list[str]:
    """The comments to write, in order."""
    sections = [_closed(as_text(post.summary).strip())]
    for item in post.items:
        facts = base64.b64encode(json.dumps(item.facts).encode()).decode()
        heading = " ".join(as_text(item.heading).split())
        sections.append(f"<!-- pr-monitor:item {facts} -->\n{heading}\n\n{_closed(as_text(item.text).strip())}")
    text = "\n\n".join(sections)
    parts = list(_split(text, limit - _ROOM_FOR_TAGS))
    comments = [
        f"<!-- pr-monitor:post {key} {short_hash(text)} {n}/{len(parts)} -->\n{p}" for n, p in enumerate(parts, 1)
    ]
    if block:
        comments[-1] = f"{marker}\n{comments[-1]}\n\n{block}"
    return comments


def compose_reply(heading: str, text: str, key: str, limit: int) -> str:
    """The whole answer is in the post, so a reply may be cut short."""
    return compose(Post(f"{heading} {text}", []), key, limit)[0]


def part_of(body: str) -> str | None:
    """What tells this part from every other, if `post` wrote it."""
    found = _PART.search(body)
    return found[0].strip() if found else None


def key_of(comment: Comment) -> str | None:
    """The key of the post that this comment completes."""
    found = _unquoted(_PART, comment.body) if comment.trusted else None
    return found["key"] if found and found["part"] == found["parts"] else None


def is_from_a_skill(comment: Comment) -> bool:
    return bool(_unquoted(_PART, comment.body) or _unquoted(_PROTOCOL, comment.body))


def _unquoted(tag: re.Pattern[str], body: str) -> re.Match[str] | None:
    """A person who quotes a skill's comment, or shows a tag as code, has not written one."""
    if "<!--" not in body:
        return None
    text = _QUOTATION.sub("", body)
    code = CodeRanges(text)
    return next((found for found in tag.finditer(text) if found.start() not in code), None)


def read_post(last: Comment, comments: list[Comment]) -> Post:
    """With its earlier parts. A comment that another skill wrote is all summary."""
    bodies = [last.body]
    if (ours := _PART.search(last.body)) and ours["parts"] != "1":
        tagged = ((_PART.search(each.body), each.body) for each in comments if each.trusted)
        same = {int(tag["part"]): body for tag, body in tagged if tag and tag.group(1, 2) == ours.group(1, 2)}
        bodies = [body for _, body in sorted((same | {int(ours["part"]): last.body}).items())]
    text = "\n".join(_PROTOCOL.sub("", _PART.sub("", body.replace("\r\n", "\n"))).strip("\n") for body in bodies)
    summary, *pieces = _ITEM.split(text)
    items = []
    for facts, words in zip(pieces[::2], pieces[1::2], strict=True):
        with suppress(ValueError, TypeError):  # Somebody has edited the tag.
            items.append(Item(dict(json.loads(base64.b64decode(facts))), _as_written(words)))
    return Post(_as_written(summary), items)


def _as_written(text: str) -> str:
    """A block that was only quoted stays broken, so that no skill can pass it on."""
    return re.sub(rf"{_BREAK}(?=!--|/)", "", text).strip()


def _fence_after(line: str, fence: str) -> str:
    """The code fence that is open after this line, given the one that was open before it."""
    if not (found := _FENCE.fullmatch(line)):
        return fence
    if not fence:
        return found[1][:100]
    return "" if found[1].startswith(fence) and not found[2].strip() else fence


def _closed(text: str) -> str:
    """A fence that was left open would show our tags as code."""
    fence = ""
    for line in text.split("\n"):
        fence = _fence_after(line, fence)
    return f"{text}\n{fence}" if fence else text


def _split(text: str, room: int) -> Iterator[str]:
    """At line ends where it can. A code fence is closed at the end of a part, and opened again in the next."""
    lines, size, fence = list[str](), 0, ""
    for line in _lines_within(text, room):
        length = len(line.encode()) + 1  # Some forges count bytes.
        if lines and size + length > room:
            yield "\n".join([*lines, fence] if fence else lines)
            lines, size = [fence] if fence else [], 0
        lines.append(line)
        size, fence = size + length, _fence_after(line, fence)
    yield "\n".join(lines)


def _lines_within(text: str, room: int) -> Iterator[str]:
    for line in text.split("\n"):
        if len(line.encode()) < room:
            yield line
        else:
            step = room // 4 - 2  # The most bytes that a character takes.
            yield from (as_text(line[start : start + step]) for start in range(0, len(line), step))
