"""What a person is told: what happened, and what they can type.

A remedy names its PR by its key, such as `github.com/acme/widgets#123`, so that it is right from any folder.
"""

import shlex
from enum import StrEnum

from enqueue.targets import Stored
from enqueue.text import plain


class RemedyKind(StrEnum):
    RETRY = "retry"
    REVIEW = "review"
    ENQUEUE = "enqueue"
    LOGS = "logs"
    TRANSCRIPT = "transcript"
    TAKE_OVER = "take-over"
    RESUME = "resume"


class Remedy(Stored):
    """Something to copy. It is always ours: what an agent or a forge said is never offered for copying."""

    kind: RemedyKind
    intro: str
    command: str

    def __str__(self) -> str:
        return f"{self.intro}: {self.command}"


class Report(Stored):
    text: str
    details: list[str] = []
    remedies: list[Remedy] = []

    def __str__(self) -> str:
        parts = [self.text, *self.details, *map(str, self.remedies)]
        return (" · " if self.details else " ").join(filter(None, parts))


def report(text: str, *remedies: Remedy, details: list[str] | None = None) -> Report:
    """With the outside text in it made safe to store and to print."""
    return Report(text=plain(text), details=[plain(detail) for detail in details or []], remedies=list(remedies))


def retry(pr: str, intro: str = "To try again") -> Remedy:
    return Remedy(kind=RemedyKind.RETRY, intro=intro, command=f"pr-monitor retry {shlex.quote(pr)}")


def review_now(pr: str, intro: str) -> Remedy:
    command = f"enqueue-monitor {shlex.quote(pr)} --role review --delay 0"
    return Remedy(kind=RemedyKind.REVIEW, intro=intro, command=command)


def follow_again(pr: str, intro: str = "To follow it again") -> Remedy:
    return Remedy(kind=RemedyKind.ENQUEUE, intro=intro, command=f"enqueue-monitor {shlex.quote(pr)}")


def follow_logs(pr: str) -> Remedy:
    return Remedy(kind=RemedyKind.LOGS, intro="To follow it", command=f"pr-monitor logs {shlex.quote(pr)} -f")


def resume() -> Remedy:
    return Remedy(kind=RemedyKind.RESUME, intro="To go on", command="pr-monitor resume")


def transcript(path: str) -> Remedy:
    return Remedy(kind=RemedyKind.TRANSCRIPT, intro="Transcript", command=path)


def take_over(folder: str, session: str) -> Remedy:
    command = f"cd {shlex.quote(folder)} && claude --resume {session}"
    return Remedy(kind=RemedyKind.TAKE_OVER, intro="To take it over", command=command)
