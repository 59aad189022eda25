"""`enqueue-monitor --hook`: enqueue a PR when the Claude Code conversation that shipped or fixed it stops.

No event says "this skill has ended", so a conversation keeps a note of what it owes until its next Stop.
Most events concern no note; they must not pay for importing the settings or Redis.
"""

import json
import os
import re
import sys
import time

from enqueue import RUN_VARIABLE
from enqueue.errors import Problem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

_PR_URL = r"https?://[^\s\"'<>]+/(?:pulls?|merge_requests|pullrequest)/[0-9]+"
_KEEP_NOTES = 7 * 86400


def main() -> int:
    if os.environ.get(RUN_VARIABLE):
        return 0
    try:
        event = json.loads(sys.stdin.buffer.read())
        _handle(event, _note_path(event["session_id"]))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Problem("--hook expects a Claude Code hook's JSON on standard input") from None
    return 0


def _handle(event: "dict[str, Any]", path: str) -> None:
    name, tool, folder = event["hook_event_name"], event.get("tool_name"), event["cwd"]
    if name == "UserPromptExpansion":
        _skill_starts(event.get("command_name") or "", event.get("command_args") or "", folder, path)
    elif name == "PostToolUse" and tool == "Skill":
        _skill_starts(event["tool_input"]["skill"], event["tool_input"].get("args") or "", folder, path)
    elif name == "PostToolUse" and tool == "Bash":
        if any("shipping" in entry for entry in _read(path)) and (pr := _opened_pr(event)):
            _append(path, {"pr": pr, "folder": folder})
    elif name in ("Stop", "SessionEnd"):
        # A /ship that has opened no PR yet may be asking a question; its note stays for the next turn.
        owed = {entry["pr"]: entry["folder"] for entry in _read(path) if "pr" in entry}
        if owed:
            try:
                _tell([_order("enqueue", pr, where) for pr, where in owed.items()])
            except Problem:
                os.remove(path)  # The same error on every later turn would help nobody.
                raise
            os.remove(path)


def _skill_starts(skill: str, arguments: str, folder: str, path: str) -> None:
    skill = skill.lstrip("/").rpartition(":")[2]  # A plugin's skill is `plugin:name`.
    if skill == "ship":
        _append(path, {"shipping": folder})
    elif skill == "fix" and (pr := re.search(rf"(?<!\S)(?:{_PR_URL}|#?[1-9][0-9]*(?!\S))", arguments)):
        _append(path, {"pr": pr[0], "folder": folder})
        _tell([_order("takeover", pr[0], folder)])


def _opened_pr(event: "dict[str, Any]") -> str | None:
    response = event["tool_response"]
    if pr := (response.get("gitOperation") or {}).get("pr"):
        return str(pr.get("url") or pr["number"]) if pr.get("action") == "created" else None
    if not re.search(r"(?i)(?<![a-z])(create|post)(?![a-z])", event["tool_input"]["command"]):
        return None  # `pr list` and `pr view` print other PRs' URLs.
    printed = response.get("stdout") or ""
    found = re.findall(r'"pullRequestId": *([0-9]+)', printed) or re.findall(_PR_URL, printed)
    return found[-1] if found else None


def _order(kind: "Literal['enqueue', 'takeover']", pr: str, folder: str) -> str:
    """Send an order, and return what the person should hear of it."""
    from enqueue.checkout import find_target
    from enqueue.command import caveat
    from enqueue.config import Config
    from enqueue.ledger import Ledger
    from enqueue.orders import Order
    from enqueue.outbox import submit
    from enqueue.records import Record
    from enqueue.store import connect
    from enqueue.text import plain
    from enqueue.times import soon

    config = Config()
    target = find_target(pr, folder, None, config)
    settings = config.for_repo(target.checkout.repo.address)
    ledger = Ledger(connect(settings), settings.box)
    answer = submit(Order(kind=kind, target=target, delay=settings.delay), ledger, settings.home)
    if kind == "enqueue":
        return plain(f"pr-monitor looks at {target} {soon(settings.delay)}.{caveat(answer, ledger)}")
    if isinstance(answer, Record) and answer.running:
        return plain(
            f"pr-monitor's agent is already running on {target}, in {answer.running.folder}. "
            f"To end it: pr-monitor cancel {target.pr}"
        )
    return ""


def _tell(messages: list[str]) -> None:
    if any(messages):
        print(json.dumps({"systemMessage": " ".join(messages)}))


def _note_path(session: str) -> str:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(cache, "pr-monitor", "conversations", re.sub(r"[^\w-]", "_", session)[:100] + ".jsonl")


def _read(path: str) -> list[dict[str, str]]:
    if not os.path.exists(path):
        return []
    with open(path, encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def _append(path: str, entry: dict[str, str]) -> None:
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    for note in os.scandir(os.path.dirname(path)):
        if note.stat().st_mtime < time.time() - _KEEP_NOTES:
            os.remove(note)
    with open(path, "a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")
