"""Valid blocks, comments and pull requests, with one field changed at a time. None of it uses the product."""

import base64
import itertools
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

CASES = Path(__file__).parent.parent / "cases"
HEAD = "1a954628a960aaef81d7b2d4521929579f3541e6"
BASE_HEAD = "ba5e" * 10
STEPS = {
    "ship": ("ship", "ship", "needs-review-again", "codex", "codex review", "needs-review-again"),
    "fix": ("fix", "fix", "needs-check-fix", "claude", "/pr-review --check", "needs-check-fix"),
    "review": ("pr-review", "review", "changes-requested", "claude", "/fix", "needs-fix"),
    "check": ("pr-review", "check", "changes-requested", "claude", "/fix", "needs-fix"),
    "approved": ("pr-review", "review", "approved", None, None, None),
    "ready": ("pr-review", "check", "ready", None, None, None),
}
_ids = itertools.count(1000)


def decision_cases():
    return [json.loads(line) for line in (CASES / "decisions.jsonl").read_text("utf-8").splitlines()]


def now():
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def label_after(step):
    return f"pr-status/{STEPS[step][5] or 'ready'}"


def body(step, head=HEAD, round=0, repo="acme/widgets", pr=123):
    """A comment's text, with the block of one step of the protocol."""
    kind, phase, verdict, agent, command, label = STEPS[step]
    if round >= 3 and command == "/fix":
        agent, command, label = "human", None, None
    block = {
        "schema": "widgets-pr-meta/v1",
        "repo": repo,
        "pr": pr,
        "kind": kind,
        "phase": phase,
        "verdict": verdict,
        "tool": "claude-code",
        "baseRef": "main",
        "headRef": "topic",
        "headSha": head,
        **dict.fromkeys(["session", "worktree", "ci", "oos"]),
        "findings": {
            **dict.fromkeys(["total", "fixed", "unresolved", "blocking"], 0),
            "byP": dict.fromkeys(["p0", "p1", "p2", "p3"], 0),
            "byCx": dict.fromkeys(["cx1", "cx2", "cx3", "cx4"], 0),
        },
        "cycle": {"round": round, "maxRounds": 3, "exhausted": round >= 3},
        "next": {
            "agent": agent,
            "command": command,
            "triggerLabel": label and f"pr-status/{label}",
            **dict.fromkeys(["sandbox", "requiresSameHeadSha"], bool(command)),
        },
        "idempotencyKey": f"{repo}#{pr}@{head}:{kind}/{phase}#{round}",
    }
    payload = base64.b64encode(json.dumps(block).encode()).decode()
    return f"<!-- pm:{kind} -->\n## {step}\n\n<!-- widgets-pr-meta:v1 {payload} -->\n"


@dataclass
class Note:
    body: str
    trusted: bool = True  # Then it is by the token's own account.
    created_at: str = field(default_factory=now)
    author: str | None = None
    extra: dict = field(default_factory=dict)  # Laid over the forge's JSON.
    edited_at: str | None = None
    state: str = "commented"  # Of a formal review: also "approved", "changes_requested", "pending" or "dismissed".
    id: int = field(default_factory=_ids.__next__, compare=False)
    status: str | None = None  # On Azure DevOps, of the thread that this comment starts.

    def __setattr__(self, name, value):
        """As on a forge, a new text is an edit."""
        if name == "body" and "body" in vars(self):
            self.edited_at = now()
        super().__setattr__(name, value)

    @property
    def login(self):
        return self.author or ("me" if self.trusted else "outsider")


@dataclass
class ThreadData:
    """A review thread on a stand-in forge."""

    notes: list
    path: str | None
    line: int | None
    resolved: bool
    id: int = field(default_factory=_ids.__next__)


@dataclass
class CheckData:
    """One attempt of a check, on one commit."""

    name: str
    state: str  # "pending", "passed", "failed", "cancelled", or "optional" for one that failed and was allowed to.
    head: str
    log: bytes = b""
    is_external: bool = False  # A status that another service posted. The forge has no log of it, and cannot rerun it.
    at: str = field(default_factory=now)
    id: int = field(default_factory=_ids.__next__)


@dataclass
class Pull:
    """A pull request on a stand-in forge."""

    number: int = 123
    repo: str = "acme/widgets"
    title: str = "Retry failed uploads"
    state: str = "open"
    draft: bool = False
    fork: bool = False
    mergeable: str = "mergeable"
    branch: str = "topic"
    base: str = "main"
    labels: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    bare: Path | None = None  # The remote, whose branch gives the head,
    pinned: str | None = None  # unless this does.
    updated_at: str = field(default_factory=now)
    extra: dict = field(default_factory=dict)  # Laid over the forge's JSON.
    reviews: list = field(default_factory=list)  # The notes that are formal reviews; on GitLab and Azure, votes.
    threads: list = field(default_factory=list)
    author: str = "me"
    description: str = ""
    created_at: str = field(default_factory=now)
    checks: list = field(default_factory=list)  # Every attempt on every head, oldest first.
    base_checks: list = field(default_factory=list)  # On the tip of its base, which is BASE_HEAD.

    @classmethod
    def from_case(cls, case):
        return cls(
            **{name: case[name] for name in ("repo", "state", "draft", "fork", "mergeable", "labels")},
            number=case["pr"],
            pinned=case["head_sha"],
            notes=[Note(c["body"], c["trusted"], c["created_at"]) for c in case["comments"]],
        )

    @property
    def head(self):
        if self.pinned or not self.bare:
            return self.pinned or HEAD
        return (self.bare / "refs/heads" / self.branch).read_text().strip()

    def change(self, **fields):
        vars(self).update(fields, updated_at=now())
        return self

    def comment(self, step, round=0, head=None, **note):
        text = body(step, head or self.head, round, self.repo, self.number)
        return self.change(notes=[*self.notes, Note(text, **note)])

    def review(self, step, round=0, **note):
        """A formal review, with the block in its body."""
        text = body(step, self.head, round, self.repo, self.number)
        return self.change(reviews=[*self.reviews, Note(text, **note)])

    def thread(self, text, path="a.py", line=3, author="teammate", resolved=False):
        thread = ThreadData([Note(text, author == "me", author=author)], path, line, resolved)
        self.change(threads=[*self.threads, thread])
        return thread

    def request_changes(self, text, author="teammate"):
        review = Note(text, author == "me", author=author, state="changes_requested")
        return self.change(reviews=[*self.reviews, review])

    def check(self, name, state="failed", head=None, **fields):
        """A result for the attempt that is pending, or else a new attempt. The PR's update time stays as it is."""
        check = CheckData(name, state, head or self.head, **fields)
        pending = [each for each in self.checks if (each.name, each.head, each.state) == (name, check.head, "pending")]
        check.id = pending[0].id if pending else check.id
        self.checks = [*(each for each in self.checks if each not in pending), check]
        return self

    def base_check(self, name, state="failed", **fields):
        self.base_checks = [*self.base_checks, CheckData(name, state, BASE_HEAD, **fields)]
        return self

    def step(self, step, round=0, head=None, **note):
        """As the protocol has it: the comment first, then the label."""
        return self.comment(step, round, head, **note).change(labels=[label_after(step)])
