"""A team's repository on the real Gitea, with its CI, and a developer's checkout on autopilot."""

import base64
import json
import os
import re

from tests.support.skills import typed

CHECK = "ci/tests"


class Team:
    def __init__(self, stage):
        self.stage, self.world, self.gitea, self.name = stage, stage.world, stage.gitea, f"app-{os.urandom(4).hex()}"
        self.api, self.checkout = f"/repos/acme/{self.name}", self.world.code / self.name
        self.pulls, self.slow_branches, self._tested = [], set(), set()
        self.overtaken = set()  # PRs whose fix meets a push. It could not be resumed, so a restart waits for it.
        self.gitea.ask("POST", "/orgs/acme/repos", name=self.name, auto_init=True, default_branch="main")
        for user in ("teammate", "review-bot"):
            self.ask("PUT", f"/collaborators/{user}", permission="write")
        self.git("clone", "-q", f"{stage.network.url}/acme/{self.name}.git", self.checkout, cwd=self.world.root)

    def turn_on_autopilot(self):
        return self.world.run("pr-monitor", "init", "--autopilot", cwd=self.checkout).stdout

    def ask(self, method, path, **body):
        return self.gitea.ask(method, self.api + path, **body)

    def git(self, *arguments, cwd=None):
        """The developer's. They sit out an outage."""
        self.world.until(self.stage.network.is_sound)
        return self.world.git(*arguments, cwd=cwd or self.checkout)

    def push_branch(self, branch, text, base="main", file=None):
        """From the developer's main working tree."""
        self.git("fetch", "-q")
        self.git("switch", "-q", "--no-track", "-c", branch, f"origin/{base}")
        self.world.commit(self.checkout, file or f"{branch}.txt", text)
        self.git("push", "-qu", "origin", branch)

    def open(self, branch, text="It works.\n", base="main", file=None, **scenes):
        """With no label and no hook."""
        self.push_branch(branch, text, base, file)
        return self.open_pushed(branch, base, file, **scenes)

    def open_pushed(self, branch, base="main", file=None, **scenes):
        pull = self._expect(branch, file, scenes)
        self.run_ci()
        assert self.ask("POST", "/pulls", head=branch, base=base, title=branch)["number"] == pull.number
        return pull

    def ship(self, branch, text, folder, **scenes):
        """The developer types /ship in Claude Code."""
        pull = self._expect(branch, None, scenes)
        with self.world.witness.person_acts():
            (folder / pull.file).write_text(text)
        typed(self.world, "/ship", folder)
        assert pull.facts["head"]["ref"] == branch
        return pull

    def _expect(self, branch, file, scenes):
        """The model must know a PR before the service can."""
        self.pulls.append(pull := StoryPull(self, len(self.pulls) + 1, branch, file or f"{branch}.txt", scenes))
        self.stage.developer.pulls[branch] = pull
        return pull

    def read(self, file, ref):
        return base64.b64decode(self.ask("GET", f"/contents/{file}?ref={ref}")["content"]).decode()

    def files(self, ref):
        return {entry["name"]: entry["sha"] for entry in self.ask("GET", f"/contents?ref={ref}")}

    def write(self, file, text, branch, user="teammate", was=None):
        """A commit that is made on the forge. `was` is the file's old name."""
        body = {"content": base64.b64encode(text.encode()).decode(), "branch": branch, "message": f"Change {file}"}
        if replaced := self.files(branch).get(was or file):
            body |= {"sha": replaced, "from_path": was or file}
        return self.ask("PUT" if replaced else "POST", f"/contents/{file}", user=user, **body)["commit"]["sha"]

    def run_ci(self):
        """It fails on the word BUG. On the `slow_branches`, it starts and does not finish."""
        heads = {each["ref"]: each["object"]["sha"] for each in self.ask("GET", "/git/refs/heads")}
        for pull in self.pulls:
            head, is_slow = heads.get(f"refs/heads/{pull.branch}"), pull.branch in self.slow_branches
            if head and (head, is_slow) not in self._tested:
                self._tested.add((head, is_slow))
                state = "pending" if is_slow else "failure" if "BUG" in self.read(pull.file, head) else "success"
                self.ask("POST", f"/statuses/{head}", context=CHECK, state=state, description=f"Tested {pull.file}")


class StoryPull:
    def __init__(self, team, number, branch, file, scenes):
        self.team, self.number, self.branch, self.file, self.scenes = team, number, branch, file, scenes

    def scene(self, moment):
        """For the model to play. It is a script, or only something that happens while the model thinks."""
        yield from self.scenes.get(moment, lambda pull: None)(self) or ()

    # What the forge says

    @property
    def facts(self):
        return self.team.ask("GET", f"/pulls/{self.number}")

    @property
    def head(self):
        return self.facts["head"]["sha"]

    @property
    def text(self):
        return self.team.read(self.file, self.branch)

    @property
    def commits(self):
        """Those that its base lacks."""
        return self.team.ask("GET", f"/compare/{self.facts['base']['ref']}...{self.branch}")["commits"]

    @property
    def comments(self):
        return [comment["body"] for comment in self.team.ask("GET", f"/issues/{self.number}/comments")]

    @property
    def blocks(self):
        payloads = re.findall(r"-pr-meta:v1 (\S+) -->", "\n".join(self.comments))
        return [json.loads(base64.b64decode(payload)) for payload in payloads]

    @property
    def verdicts(self):
        return [block["verdict"] for block in self.blocks]

    @property
    def ci(self):
        return self.team.ask("GET", f"/commits/{self.head}/status")["state"]

    def contains(self, commit):
        return not self.team.ask("GET", f"/compare/{self.head}...{commit}")["total_commits"]

    def is_mergeable_on_the_forge(self):
        facts, reviews = self.facts, self.team.ask("GET", f"/pulls/{self.number}/reviews")
        opinions = {each["user"]["login"]: each["state"] for each in reviews if each["state"] != "COMMENT"}
        approved = [block["headSha"] for block in self.blocks[-1:] if block["verdict"] in ("approved", "ready")]
        return (
            facts["mergeable"]
            and [label["name"] for label in facts["labels"]] == ["pr-status/ready"]
            and approved == [facts["head"]["sha"]]
            and self.ci == "success"
            and opinions.get("teammate") != "REQUEST_CHANGES"
        )

    # What pr-monitor says

    @property
    def record(self):
        """It waits for the store, if that is away."""
        return self.team.world.until(lambda: [self._find_record(self.team.world.ledger)])[0]

    def _find_record(self, ledger):
        keys = [key for key in ledger.all_keys() if key.endswith(f"#{self.number}")]
        return next((each for each in ledger.records(keys) if self.team.name in each.target.key), None)

    @property
    def attempts(self):
        return getattr(self.record, "runs", [])

    @property
    def runs(self):
        """A run that was resumed counts once."""
        return [str(run.kind) for run in self.attempts if run.attempt == 1]

    def first(self, outcome):
        return next((run for run in self.attempts if run.outcome == outcome), None)

    def is_blocked_by(self, *blockers):
        """Whether pr-monitor has nothing left to do for the present head, and only these are in the way."""
        record = self.record
        if not record or record.launch or record.reason != "ready" or record.pull.blockers != list(blockers):
            return False
        return record.pull.branch.head == self.head

    def is_mergeable(self):
        return self.is_blocked_by() and self.is_mergeable_on_the_forge()

    # What people do

    def comment(self, text, user):
        self.team.ask("POST", f"/issues/{self.number}/comments", body=text, user=user)

    def review(self, event, text, inline=None, user="teammate", line=1):
        comments = [{"path": self.file, "new_position": line, "body": inline}] if inline else []
        self.team.ask("POST", f"/pulls/{self.number}/reviews", event=event, body=text, comments=comments, user=user)
