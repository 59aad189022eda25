"""A scripted model that does what each finding asks. The word TODO in a change is what its reviews object to."""

import re

from tests.support.skills import findings, number_in, post


def developer(prompt):
    if "Repair pull request" in prompt:
        return mend("repair", prompt)
    return mend("fix", prompt) if "Fix pull request" in prompt else review(prompt)


def review(prompt):
    listing = yield from findings(prompt)
    change = yield f"git diff {listing['base']}...{listing['head']}"
    is_unfinished = re.search(r"(?m)^\+.*TODO", change) and not listing["answers"]
    found = [{"text": "A TODO is left."}] if is_unfinished else []
    verdict = "changes-requested" if found else "approved"
    yield from post("pr-review", number_in(prompt), prompt, summary="Read.", verdict=verdict, findings=found)


def mend(kind, prompt):
    listing = yield from findings(prompt)
    own_file = f"$(git diff --name-only {listing['base']}...{listing['head']})"
    for finding in listing["findings"]:
        if finding["source"] == "conflict":
            yield "sed -i '/^[<=>]\\{7\\}/d' $(git diff --name-only --diff-filter=U) && git commit -qa --no-edit"
        elif asked := re.search(r"Add the word (\w+)", finding["text"]):
            yield f"echo {asked[1]} >> {own_file}"
        elif finding["source"] in ("ci", "review"):
            yield f"sed -i 's/BUG\\|TODO/mended/' {own_file}"
    yield "git diff --quiet || git commit -qam 'Deal with the findings'"
    answers = [{"id": each["id"], "outcome": "fixed", "text": "Done."} for each in listing["findings"]]
    yield from post(kind, number_in(prompt), prompt, summary="Tested.", answers=answers)
