"""A service with a PR in every state, for the tests that look at the terminal and the pages."""

import json
import os
from datetime import UTC, datetime, timedelta

HOSTILE = "<img src=x onerror=\"document.title='pwned'\">[bold red]\x1b[2J\x1b]0;pwned\x07\x9b31m\u202e{{7*7}}"


def ago(minutes):
    return {"created_at": (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()}


def fill(world):
    """Returns each PR's number with the state that it should show."""
    world.script(
        fix=[["spend", 1.84], "push", ["step", "fix"]],
        fix_131=[["say", "Reading the review."], ["pause", "never"]],
        fix_127=[["spend", 0.62], ["say", "The tests need a database that I cannot reach."]],
    )

    def shipped(number, title, minutes, **options):
        return world.open_pr(number, title=title, **options).step("ship", **ago(minutes))

    ready = shipped(118, "Cache the price list", 190).step("review", **ago(170))
    world.tick(118)
    world.tick(ready.step("ready", 1).number)
    world.tick(shipped(109, "Drop Python 3.9", 400).change(state="merged").number)
    world.tick(shipped(133, "Add CSV export", 25).number)
    world.tick(shipped(129, "Paginate the audit log", 80).step("review", **ago(55)).number)
    world.tick(129)
    world.tick(shipped(42, "Try a new theme", 30, repo="acme/site", draft=True).number, repo="acme/site")
    limit = shipped(112, "Rework sessions", 300).step("review", **ago(280))
    for round in (1, 2, 3):
        limit.step("fix", round, **ago(290 - round * 60)).step("check", round, **ago(270 - round * 60))
    world.tick(112)
    world.tick(shipped(127, "Move invoices to UTC", 95).step("review", **ago(60)).number)
    stale = shipped(124, "Retry failed uploads", 70).step("review", **ago(40))
    world.push_from_elsewhere(stale.branch)
    world.tick(124)
    world.enqueue(shipped(131, "Rate-limit the login form", 45).step("review", **ago(12)).number)
    world.paused("never")
    world.enqueue(shipped(135, "Fix a typo", 3).number, delay="12m")
    return {
        124: "Needs a new review",
        127: "Fix got nowhere",
        112: "Out of rounds",
        131: "Fixing",
        118: "Ready to merge",
        135: "Scheduled",
        42: "Draft",
        129: "Waiting for a check",
        133: "Waiting for a review",
        109: "Merged",
    }


def add_rarer_states(world):
    """After `fill`, whose agent holds one of the two run workers."""
    world.script(review=[["pause", "never"]])
    world.enqueue(world.open_pr(140).step("ship").number, "--role=review")
    world.paused("never", count=2)
    world.enqueue(world.reviewed(141).number)
    world.enqueue(142, delay="1h")
    world.run("pr-monitor", "cancel", 142)
    typed = {"hook_event_name": "UserPromptExpansion", "command_name": "fix", "command_args": "143"}
    world.run("enqueue-monitor", "--hook", stdin=json.dumps(typed | {"session_id": "one", "cwd": str(world.checkout)}))
    return {140: "Reviewing", 141: "Fix queued", 142: "Cancelled", 143: "Taken over"}


def fill_with_hostile_text(world):
    """PR 1 has had a run, and PR 2 a block by an outsider. Every text that others can choose is hostile."""
    world.script(fix=[["say", HOSTILE], ["shell", "printf '\\033[2J<b>x</b>'"]])
    world.reviewed(1, title=HOSTILE, branch="<img/src=x/onerror=document.title='pwned'>\x9b31m\u202e")
    world.tick(1)
    outsider = world.open_pr(2, title=HOSTILE, extra={"url": "javascript:document.title='pwned'"})
    outsider.step("review", trusted=False, author=HOSTILE).labels.append(f"pr-status/{HOSTILE}")
    world.tick(2)


def in_terminal(world, *command, columns=80, env=None):
    """What a command writes to a terminal of that width."""
    ours, theirs = os.openpty()
    environment, world.env = world.env, world.env | {"TERM": "xterm-256color", "COLUMNS": str(columns)} | (env or {})
    world.spawn(*command, stdout=theirs)
    world.env = environment
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 4096):
            shown += chunk
    except OSError:  # How Linux says that the other end has closed.
        pass
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")
