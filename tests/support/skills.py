"""Scripted models that use the built-in skills, or a team's own, through `findings` and `post`."""

import json
import re

TEXT = """`upload.py:12`: it doesn't retry on "503", and `$HOME` or `$(pwd)` would be expanded by system(x).

```python
retry(tries={"upload": 3})  # a | b > c && d \\n
```
EOF
- [x] done — café"""
OWN_FIX = """---
name: fix
allowed-tools: Write, Bash(git add:*), Bash(git commit:*), Bash(git push:*), Bash(pr-monitor:*), Bash(pytest:*)
---
Fix pull request $ARGUMENTS.
"""


def number_in(prompt):
    return re.findall(r"pull request (\d+)", prompt)[-1]


def folder_in(prompt):
    """A model is told where it is."""
    return re.findall(r"Primary working directory: (.+)", prompt)[-1].strip()


def findings(prompt):
    return json.loads((yield f"pr-monitor findings {number_in(prompt)} --json"))


def post(kind, number, prompt, **report):
    yield "Write", {"file_path": f"{folder_in(prompt)}/.pr-monitor-report.json", "content": json.dumps(report)}
    return (yield f"pr-monitor post {kind} {number} --report .pr-monitor-report.json")


def answer_all(prompt, listing):
    answers = [{"id": each["id"], "outcome": "fixed", "text": "It retries now."} for each in listing["findings"]]
    return (yield from post("fix", number_in(prompt), prompt, summary=TEXT, answers=answers))


def shipper(prompt):
    yield "git switch -c retry-uploads"
    yield "git add upload.py && git commit -m 'Retry failed uploads'"
    yield from post("ship", "", prompt, title="Retry failed uploads", summary=TEXT)


def reviewer(prompt):
    listing = yield from findings(prompt)
    yield f"git diff {listing['base']}...{listing['head']}"
    found = [] if listing["answers"] else [{"path": "upload.py", "line": 1, "text": TEXT, "blocking": True}]
    verdict = "changes-requested" if found else "approved"
    yield from post("pr-review", number_in(prompt), prompt, summary="Read.", verdict=verdict, findings=found)


def fixer(prompt):
    listing = yield from findings(prompt)
    yield "Write", {"file_path": f"{folder_in(prompt)}/fix.py", "content": "FIXED = 1\n"}
    yield "git add --all && git commit -m 'Fix the findings'"
    yield from answer_all(prompt, listing)


def whoever_is_asked(prompt):
    role = shipper if "Ship the current work" in prompt else fixer if "Fix pull request" in prompt else reviewer
    return role(prompt)


def running(*commands):
    return lambda prompt: (command for command in commands)


def failures(model):
    return [call for call in model.calls if call.failed]


def typed(world, prompt, folder, *flags):
    """A person's conversation of one turn."""
    return world.run("claude", "-p", prompt, "--output-format", "stream-json", "--verbose", *flags, cwd=folder).stdout


def commit_own_skill(world, text=OWN_FIX):
    (world.checkout / ".claude/skills/fix").mkdir(parents=True)
    world.commit(world.checkout, ".claude/skills/fix/SKILL.md", text)
    world.git("push", "-q")


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
