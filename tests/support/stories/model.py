"""A scripted model that ships, reviews, and does what each finding asks.

Its reviews object to the words TODO and DOUBT. It mends the first, and declines to touch the second.
"""

import json
import re
import time
from pathlib import Path

from tests.support.skills import folder_in, post

_TRIES = 30
_KEEP_BOTH_SIDES = "git diff --name-only --diff-filter=U | while read -r f; do sed -i '/^[<=>]\\{7\\}/d' \"$f\"; done"


class Developer:
    """A story steps in through `pull.scenes`, which has a script to play at any of these moments:

    `review`, with the change read; `fix`, before any edit; `edited`, with an edit that is not committed.
    """

    def __init__(self):
        self.pulls, self._answers = {}, {}  # By branch, and by PR.

    def __call__(self, prompt):
        if "Ship the current work" in prompt:
            return self._ship(prompt)
        pull = self.pulls[Path(folder_in(prompt), ".git/HEAD").read_text().strip().removeprefix("ref: refs/heads/")]
        if "Repair pull request" in prompt:
            return self._mend("repair", prompt, pull)
        return self._mend("fix", prompt, pull) if "Fix pull request" in prompt else self._review(prompt, pull)

    def _ship(self, prompt):
        yield "git add --all && git commit -qm 'Add the feature'"
        yield from _post("ship", "", prompt, title="Add the feature", summary="Tested.")

    def _review(self, prompt, pull):
        listing = yield from _findings(pull)
        change = yield f"git diff {listing['base']}...HEAD"
        yield from pull.scene("review")
        declined = [each["finding"]["text"] for each in listing["answers"] if each["outcome"] == "declined"]
        found = [f"A {word} is left." for word in re.findall(r"(?m)^\+.*(TODO|DOUBT)", change)]
        found = [{"text": text} for text in found if text not in declined]
        verdict = "changes-requested" if found else "approved"
        yield from _post("pr-review", pull.number, prompt, summary="Read.", verdict=verdict, findings=found)

    def _mend(self, kind, prompt, pull):
        yield from pull.scene("fix")
        findings = (yield from _findings(pull))["findings"]
        for finding in findings:
            if finding["source"] == "conflict":
                yield f"{_KEEP_BOTH_SIDES}; git rev-parse -q --verify MERGE_HEAD && git commit -qa --no-edit; true"
            elif asked := re.search(r"Add the word (\w+)", finding["text"]):
                yield f"grep -q {asked[1]} {pull.file} || echo {asked[1]} >> {pull.file}"
            elif finding["source"] == "ci" or "TODO" in finding["text"]:
                yield f"sed -i 's/BUG\\|TODO/mended/' {pull.file}"
        yield from pull.scene("edited")
        yield "git diff --quiet HEAD || git commit -qam 'Deal with the findings'"
        # When it is resumed, it remembers the findings that its own push or comment has ended.
        answers = self._answers[pull] = list(map(_answer_to, findings)) or self._answers[pull]
        yield from _post(kind, pull.number, prompt, summary="Tested.", answers=answers)


def _answer_to(finding):
    outcome, text = ("declined", "It is meant so.") if "DOUBT" in finding["text"] else ("fixed", "Done.")
    return {"id": finding["id"], "outcome": outcome, "text": text}


def _findings(pull):
    for _ in range(_TRIES):
        if (said := (yield f"pr-monitor findings {pull.number} --json")).startswith("{"):
            return json.loads(said)
        time.sleep(1)
    raise AssertionError(said)


def _post(kind, number, prompt, **report):
    """As the skills say, it runs the command again if that fails."""
    for _ in range(_TRIES):
        said = yield from post(kind, number, prompt, **report)
        if "Posted the" in said or "stop here" in said:
            return
        time.sleep(1)
    raise AssertionError(said)
