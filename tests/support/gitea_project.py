"""A repository on the real Gitea, and the protocol's steps as shell commands."""

import os
import shlex
import sys

from tests.support.gitea import PASSWORD

LABELS = ["needs-review-again", "needs-fix", "needs-check-fix", "ready"]
# `publish USER LABEL` posts its standard input as a comment, and then switches the label.
_PUBLISH = """
import sys, requests
issue, password, user, label = sys.argv[1:]
requests.post(issue + "/comments", json={"body": sys.stdin.read()}, auth=(user, password)).raise_for_status()
requests.put(issue + "/labels", json={"labels": ["pr-status/" + label]}, auth=("dev", password)).raise_for_status()
"""
SHIP = "pr-monitor block ship 1 --comment 'Retries uploads.' | publish dev needs-review-again"
REVIEW = "pr-monitor block pr-review 1 --verdict changes-requested --comment 'No test.' | publish dev needs-fix"
FIX = "pr-monitor block fix 1 --head $(git rev-parse HEAD) --comment 'Added one.' | publish dev needs-check-fix"
CHECK = "pr-monitor block pr-review 1 --verdict ready --comment 'Fixed.' | publish dev ready"


class Project:
    """A new repository on the server, cloned as the world's checkout, with `topic` pushed from a linked worktree."""

    def __init__(self, world, gitea):
        self.world, self.gitea, name = world, gitea, f"widgets-{os.urandom(4).hex()}"
        self.api, self.worktree = f"/repos/acme/{name}", world.code / "topic"
        gitea.ask("POST", "/orgs/acme/repos", name=name, auto_init=True, default_branch="main")
        for label in LABELS:
            self.ask("POST", "/labels", name=f"pr-status/{label}", color="#888888")

        world.config = {"forge": "gitea", "forge_lag": 0}
        world.configure()
        world.env |= {
            "GITEA_TOKEN": gitea.token("read:repository", "read:issue"),
            "PR_MONITOR_DASHBOARD": "off",
            "PR_MONITOR_WATCH_EVERY": "0",
        }
        publish = [sys.executable, "-c", _PUBLISH, f"{gitea.url}/api/v1{self.api}/issues/1", PASSWORD]
        world.program("publish", f'exec {shlex.join(publish)} "$@"')
        world.script(review=[["shell", REVIEW]], fix=["push", ["shell", FIX]], check=[["shell", CHECK]])

        (world.user / ".git-credentials").write_text(gitea.url.replace("//", f"//dev:{PASSWORD}@") + "\n")
        world.checkouts["acme/widgets"] = world.code / "widgets"
        world.git("config", "--global", "credential.helper", "store", cwd=world.root)
        world.git("clone", "-q", f"{gitea.url}/acme/{name}.git", world.checkout, cwd=world.root)
        world.git("worktree", "add", "-q", "-b", "topic", self.worktree)
        self.push(self.worktree, "work.txt")

    def ask(self, method, path, **body):
        return self.gitea.ask(method, self.api + path, **body)

    def open_pr(self, *steps, title="Retry failed uploads", head="topic", user="dev"):
        self.ask("POST", "/pulls", head=head, base="main", title=title, user=user)
        for step in steps:
            self.do(step)

    def do(self, step):
        """What the shell would do with it, without the two programs that it would start."""
        block, publish = step.replace("$(git rev-parse HEAD)", self.world.git("rev-parse", "topic")).split(" | ")
        _, user, label = publish.split()
        self.ask("POST", "/issues/1/comments", body=self.world.call(*shlex.split(block)).stdout, user=user)
        self.ask("PUT", "/issues/1/labels", labels=[f"pr-status/{label}"])

    def push(self, folder, name):
        head = self.world.commit(folder, name)
        self.world.git("push", "-qu", "origin", "HEAD", cwd=folder)
        return head

    @property
    def pull(self):
        return self.ask("GET", "/pulls/1")

    def reads(self, path):
        return self.gitea.reads(self.api + path)
