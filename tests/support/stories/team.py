"""A team's repository on the real Gitea, with its CI, and a developer's checkout on autopilot."""

import base64
import os

from tests.support.gitea import PASSWORD

CHECK = "ci/tests"


class Team:
    def __init__(self, world, gitea):
        self.world, self.gitea, name = world, gitea, f"widgets-{os.urandom(4).hex()}"
        self.api, self._tested = f"/repos/acme/{name}", set()
        gitea.ask("POST", "/orgs/acme/repos", name=name, auto_init=True, default_branch="main")
        self.ask("PUT", "/collaborators/teammate", permission="write")
        world.config = {"forge": "gitea", "dashboard": "off"}
        world.configure()
        world.env["GITEA_TOKEN"] = gitea.token("write:repository", "write:issue")
        # Only the waits are shortened.
        waits = {"DELAY": "0", "WATCH_EVERY": "1s", "FOLLOW_EVERY": "15s", "QUIET_PERIOD": "3s"}
        world.env |= {f"PR_MONITOR_{name}": value for name, value in waits.items()}
        (world.user / ".git-credentials").write_text(gitea.url.replace("//", f"//dev:{PASSWORD}@") + "\n")
        world.checkouts["acme/widgets"] = world.code / "widgets"
        world.git("config", "--global", "credential.helper", "store", cwd=world.root)
        world.git("clone", "-q", f"{gitea.url}/acme/{name}.git", world.checkout, cwd=world.root)

    def ask(self, method, path, **body):
        return self.gitea.ask(method, self.api + path, **body)

    def push_branch(self, branch, text, start="origin/main", file=None):
        """From the developer's main working tree."""
        self.world.git("switch", "-q", "--no-track", "-c", branch, start)
        head = self.world.commit(self.world.checkout, file or f"{branch}.txt", text)
        self.world.git("push", "-qu", "origin", branch)
        self.test(head, file or f"{branch}.txt")

    def open(self, branch, text="It works.\n", base="main", file=None):
        """With no label and no hook."""
        self.push_branch(branch, text, f"origin/{base}", file)
        return self.open_pushed(branch, base, file)

    def open_pushed(self, branch, base="main", file=None):
        number = self.ask("POST", "/pulls", head=branch, base=base, title=branch)["number"]
        return StoryPull(self, number, branch, file or f"{branch}.txt")

    def read(self, file, ref):
        return base64.b64decode(self.ask("GET", f"/contents/{file}?ref={ref}")["content"]).decode()

    def write(self, file, text, branch, user="teammate"):
        """A commit that is made on the forge."""
        present = {entry["name"]: entry["sha"] for entry in self.ask("GET", f"/contents?ref={branch}")}
        body = {"content": base64.b64encode(text.encode()).decode(), "branch": branch, "message": f"Change {file}"}
        method, replaces = ("PUT", {"sha": present[file]}) if file in present else ("POST", {})
        self.ask(method, f"/contents/{file}", user=user, **body, **replaces)

    def test(self, head, file):
        """The CI. It fails on the word BUG."""
        if head not in self._tested:
            self._tested.add(head)
            state = "failure" if "BUG" in self.read(file, head) else "success"
            self.ask("POST", f"/statuses/{head}", context=CHECK, state=state, description=f"Tested {file}")


class StoryPull:
    def __init__(self, team, number, branch, file):
        self.team, self.number, self.branch, self.file = team, number, branch, file

    @property
    def facts(self):
        return self.team.ask("GET", f"/pulls/{self.number}")

    @property
    def record(self):
        return self.team.world.record(self.number)

    @property
    def text(self):
        return self.team.read(self.file, self.branch)

    @property
    def runs(self):
        """A run that was resumed counts once."""
        return [run.kind for run in getattr(self.record, "runs", []) if run.attempt == 1]

    def is_blocked_by(self, *blockers):
        """Whether pr-monitor has nothing left to do for the present head, and only these are in the way."""
        facts, record = self.facts, self.record
        self.team.test(facts["head"]["sha"], self.file)
        if not record or record.launch or record.reason != "ready" or record.pull.blockers != list(blockers):
            return False
        return record.pull.branch.head == facts["head"]["sha"] and facts["mergeable"]

    def is_mergeable(self):
        return self.is_blocked_by()

    def comment(self, text, user):
        self.team.ask("POST", f"/issues/{self.number}/comments", body=text, user=user)

    def review(self, event, text, inline=None, user="teammate"):
        comments = [{"path": self.file, "new_position": 1, "body": inline}] if inline else []
        return self.team.ask(
            "POST", f"/pulls/{self.number}/reviews", event=event, body=text, comments=comments, user=user
        )
