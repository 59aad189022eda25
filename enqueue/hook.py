"""`enqueue-monitor --hook`: enqueue a PR when the Claude Code conversation that shipped or fixed it stops.

No event says "this skill has ended", so a conversation keeps a note of what it owes until its next Stop.
Most events concern no note; they must not pay for importing the settings or Redis.
"""

import json
import os
import re
import sys

from enqueue import RUN_VARIABLE
from enqueue.errors import Problem
from enqueue.hook_notes import Entry, Note
from enqueue.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PR_URL = r"https?://[^\s\"'<>]+/(?:pulls?|merge_requests|pullrequest)/[0-9]+"
_PR_ARGUMENT = rf"{_PR_URL}|#?[1-9][0-9]*(?![\w./-])"
# With -C or --remote, the number may be another repository's.
_SHIP_BLOCK = rf"\bpr-monitor['\"]? +(?:block|post) +ship +['\"]?({_PR_ARGUMENT})(?![^\n|;&]* (?:-C|--remote))"
# Not `pr list` or `pr view`, which print other PRs' URLs.
_PRINTS_ITS_PR = r"(?i)(?<![a-z])(?:create|post)(?![a-z])|\bgh +pr +(?:comment|edit)\b"
_PUSH = r"\bgit(?: +-[Cc] +\S+| +--\S+)* +push\b"


def main() -> int:
    if os.environ.get(RUN_VARIABLE):
        return 0
    try:
        event = json.loads(sys.stdin.buffer.read())
        _handle(event, Note(event["session_id"]))
    except ValueError, KeyError, TypeError, AttributeError:
        raise Problem("--hook expects a Claude Code hook's JSON on standard input") from None
    return 0


def _handle(event: dict[str, Any], note: Note) -> None:
    name, tool, folder = event["hook_event_name"], event.get("tool_name"), event["cwd"]
    if name == "UserPromptExpansion":
        _skill_starts(event.get("command_name") or "", event.get("command_args") or "", folder, note)
    elif name == "PostToolUse" and tool == "Skill":
        _skill_starts(event["tool_input"]["skill"], event["tool_input"].get("args") or "", folder, note)
    elif name == "PostToolUse" and tool == "Bash":
        if _latest_ship(note.read()):
            _ship_ran_command(event["tool_input"]["command"], event["tool_response"], folder, note)
    elif name in ("Stop", "SessionEnd"):
        _conversation_stops(note)


def _skill_starts(skill: str, arguments: str, folder: str, note: Note) -> None:
    skill = skill.lstrip("/").rpartition(":")[2]  # A plugin's skill is `plugin:name`.
    if skill == "ship":
        note.append(shipping=folder)
    elif skill == "fix" and (pr := re.search(rf"(?<!\S)(?:{_PR_URL}|#?[1-9][0-9]*(?!\S))", arguments)):
        from enqueue.hook_orders import send

        note.append(pr=pr[0], folder=folder)
        _tell([send("takeover", pr[0], folder)])


def _ship_ran_command(command: str, response: dict[str, Any], folder: str, note: Note) -> None:
    if pr := _shipped_pr(command, response):
        note.append(pr=pr, folder=folder)
    elif re.search(_PUSH, command):
        note.append(pushed=folder)


def _shipped_pr(command: str, response: dict[str, Any]) -> str | None:
    reported = (response.get("gitOperation") or {}).get("pr") or {}
    if reported.get("action") == "created":
        return str(reported.get("url") or reported["number"])
    if block := re.search(_SHIP_BLOCK, command):
        return block[1]
    if not re.search(_PRINTS_ITS_PR, command):
        return None
    printed = response.get("stdout") or ""
    found = re.findall(r'"pullRequestId": *([0-9]+)', printed) or re.findall(_PR_URL, printed)
    return found[-1] if found else None


def _conversation_stops(note: Note) -> None:
    entries = note.read()
    owed = [(entry["pr"], entry["folder"]) for entry in entries if "pr" in entry]
    if folder := _pushed_without_pr(entries):
        from enqueue.hook_orders import followed_pr_of

        if pr := followed_pr_of(folder):
            owed.append((pr, folder))
        else:
            note.append(shipping=folder)  # Later turns need not look this push up again.
    # A /ship that has no PR yet may be asking a question; its note stays for the next turn.
    if owed:
        _enqueue_all(owed, note)


def _latest_ship(entries: list[Entry]) -> list[Entry]:
    """The entries from the start of the latest /ship on."""
    starts = [index for index, entry in enumerate(entries) if "shipping" in entry]
    return entries[starts[-1] :] if starts else []


def _pushed_without_pr(entries: list[Entry]) -> str | None:
    """The folder from which the latest /ship pushed, if it never showed its PR."""
    ship = _latest_ship(entries)
    if any("pr" in entry for entry in ship):
        return None
    return next((entry["pushed"] for entry in reversed(ship) if "pushed" in entry), None)


def _enqueue_all(owed: list[tuple[str, str]], note: Note) -> None:
    from enqueue.hook_orders import send

    sent: dict[tuple[str, str], str] = {}
    errors: list[Problem | OSError] = []
    for pr, folder in dict.fromkeys(owed):
        number = re.split("[/#]", pr)[-1]  # One PR is often noted both by its number and by its URL.
        try:
            if (number, folder) not in sent:
                sent[number, folder] = send("enqueue", pr, folder)
        except (Problem, OSError) as error:
            errors.append(error)
    # A full disk may pass, so the next turn tries again. Any other error would only be repeated.
    if not any(isinstance(error, OSError) for error in errors):
        note.remove()
    if not sent:
        raise Problem("; ".join(map(str, errors)))
    _tell([*sent.values(), *(plain(f"Not enqueued: {error}.") for error in errors)])


def _tell(messages: list[str]) -> None:
    if any(messages):
        print(json.dumps({"systemMessage": " ".join(messages)}))
