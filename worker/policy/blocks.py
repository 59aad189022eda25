"""The block format. One function derives a block from its facts; it serves writing and checking alike."""

import base64
import json
import re
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from worker.policy.pull import PullRequest

MAX_ROUNDS = 3
_NO_FINDINGS: dict[str, Any] = {
    **dict.fromkeys(["total", "fixed", "unresolved", "blocking"], 0),
    "byP": dict.fromkeys(["p0", "p1", "p2", "p3"], 0),
    "byCx": dict.fromkeys(["cx1", "cx2", "cx3", "cx4"], 0),
}
Kind = Literal["ship", "fix", "pr-review", "ci", "oos"]
KINDS: tuple[str, ...] = get_args(Kind)
Count = Annotated[int, Field(ge=0)]
Name = Annotated[str, Field(min_length=1)]


class NotCanonical(ValueError):
    pass


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, alias_generator=to_camel)


class ByPriority(_Strict):
    p0: Count
    p1: Count
    p2: Count
    p3: Count


class ByComplexity(_Strict):
    cx1: Count
    cx2: Count
    cx3: Count
    cx4: Count


class Findings(_Strict):
    total: Count
    fixed: Count
    unresolved: Count
    blocking: Count
    by_p: ByPriority
    by_cx: ByComplexity


class FailedCheck(_Strict):
    name: str
    url: str


class Ci(_Strict):
    failed_checks: list[FailedCheck]
    passed_checks: Count
    total_checks: Count


class OutOfScope(_Strict):
    items: Annotated[list[dict[str, Any]], Field(min_length=1)]


class Cycle(_Strict):
    round: Count
    max_rounds: int
    exhausted: bool


class Next(_Strict):
    agent: str | None
    command: str | None
    trigger_label: str | None
    sandbox: bool
    requires_same_head_sha: bool


class Block(_Strict):
    schema_name: str = Field(alias="schema")
    repo: Name
    pr: Annotated[int, Field(ge=1)]
    kind: Kind
    phase: str
    verdict: str
    tool: Literal["claude-code", "codex"]
    base_ref: Name
    head_ref: Name
    head_sha: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
    session: str | None
    worktree: str | None
    findings: Findings
    ci: Ci | None
    oos: OutOfScope | None
    cycle: Cycle
    next: Next
    idempotency_key: str


class _Successor(NamedTuple):
    """Who acts after a step, with which command, and at which label."""

    agent: str | None
    command: str | None = None
    label: str | None = None


_FIX = _Successor("claude", "/fix", "pr-status/needs-fix")
_HUMAN, _NOBODY = _Successor("human"), _Successor(None)
STEPS = {  # By kind, phase and verdict.
    ("ship", "ship", "needs-review-again"): _Successor("codex", "codex review", "pr-status/needs-review-again"),
    ("fix", "fix", "needs-check-fix"): _Successor("claude", "/pr-review --check", "pr-status/needs-check-fix"),
    ("pr-review", "review", "changes-requested"): _FIX,
    ("pr-review", "check", "changes-requested"): _FIX,
    ("pr-review", "review", "approved"): _NOBODY,
    ("pr-review", "check", "ready"): _NOBODY,
    ("ci", "check", "ci-green"): _NOBODY,
    ("ci", "check", "ci-failed"): _HUMAN,
    ("oos", "review", "oos-filed"): _HUMAN,
}


def derive(name: str, facts: dict[str, Any], round_: int) -> dict[str, Any]:
    """The keys of a block that follow from its other keys."""
    kind, phase, _ = step = facts["kind"], facts["phase"], facts["verdict"]
    if step not in STEPS:
        raise NotCanonical("its kind, phase and verdict do not go together")
    for key in ("ci", "oos"):
        if (facts[key] is None) == (kind == key):
            raise NotCanonical(f"{key} must be set for kind {key}, and null for the others")
    exhausted = round_ >= MAX_ROUNDS
    agent, command, label = _HUMAN if exhausted and STEPS[step] == _FIX else STEPS[step]
    return {
        "schema": f"{name}-pr-meta/v1",
        "cycle": {"round": round_, "maxRounds": MAX_ROUNDS, "exhausted": exhausted},
        "next": {
            "agent": agent,
            "command": command,
            "triggerLabel": label,
            "sandbox": command is not None,
            "requiresSameHeadSha": command is not None,
        },
        "idempotencyKey": f"{facts['repo']}#{facts['pr']}@{facts['headSha']}:{kind}/{phase}#{round_}",
    }


@lru_cache(maxsize=32)  # Reading a PR meets each block twice.
def decode(name: str, payload: str) -> Block:
    try:
        block = Block.model_validate_json(base64.b64decode(payload, validate=True))
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        raise NotCanonical(f"{'.'.join(map(str, fault['loc'])) or 'payload'}: {fault['msg']}") from None
    except ValueError:
        raise NotCanonical("its payload is not base64") from None
    facts = block.model_dump(by_alias=True)
    for key, value in derive(name, facts, block.cycle.round).items():
        if facts[key] != value:
            raise NotCanonical(f"its {key} does not follow from its facts")
    return block


def encode(name: str, facts: dict[str, Any], round_: int) -> str:
    text = json.dumps(facts | derive(name, facts, round_), sort_keys=True, separators=(",", ":"))
    payload = base64.b64encode(text.encode()).decode()
    decode(name, payload)
    return f"<!-- {name}-pr-meta:v1 {payload} -->"


def block_for(
    pull: PullRequest,
    round_: int,
    kind: str,
    phase: str,
    verdict: str,
    head: str,
    given: dict[str, Any],
    name: str = "",
) -> str:
    """The next block of a PR that is in this round. `given` has its other facts; counts that are left out are 0."""
    facts = {"tool": "claude-code", **dict.fromkeys(["session", "worktree", "ci", "oos"]), **given}
    facts |= {"repo": pull.repo, "pr": pull.number, "baseRef": pull.base, "headRef": pull.branch, "headSha": head}
    facts |= {"kind": kind, "phase": phase, "verdict": verdict}
    facts["findings"] = _with_zeros(facts["findings"], _NO_FINDINGS)
    name = name or re.sub(r"[^A-Za-z0-9_-]", "-", pull.repo.rpartition("/")[2])
    return encode(name, facts, {"ship": 0, "fix": round_ + 1}.get(kind, round_))


def _with_zeros(counts: Any, zeros: Any) -> Any:
    if not (isinstance(counts, dict) and isinstance(zeros, dict)):
        return counts
    return zeros | {key: _with_zeros(value, zeros.get(key)) for key, value in counts.items()}
