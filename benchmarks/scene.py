"""A PR under review and a ledger with a past, at a multiple of their usual size. Each command on them is timed."""

import json
import math
import time
from copy import deepcopy
from functools import partial

import requests

from benchmarks.rig import CHATTER, timed
from enqueue.ledger.events import Usage
from enqueue.ledger.records import Commit, Push
from tests.support.builders import Note, Pull
from tests.support.followed import Followed
from worker import dashboard
from worker.agent.transcript import patch_of

USUAL = {
    "comments": 30,
    "findings": 10,  # Of the newest review.
    "threads": 20,
    "checks": 20,  # A tenth of them have failed.
    "log lines": 1000,
    "diff lines": 2000,
    "runs": 4,  # On this PR.
    "other PRs": 100,  # With four runs each.
}
_LOG_LINE = b"2026-03-01T10:00:00.0000000Z tests/test_upload.py::test_retry_after_a_timeout \x1b[32mPASSED\x1b[0m\n"


class Scene:
    def __init__(self, world, times):
        self.world, self.size = world, {name: math.ceil(usual * times) for name, usual in USUAL.items()}
        self.forge_seconds = 0
        world.forge.accepts_writes, world.forge.intercept = True, self._answer
        self._open_pull()
        self._fill_ledger()

    def findings(self):
        return self._command("findings", 123, "--json")

    def post(self):
        """A fix that answers every finding, and replies to and resolves every thread. Then it is taken back."""
        before = deepcopy(vars(self.pull))
        listed = json.loads(self.world.call("pr-monitor", "findings", 123, "--json").stdout)["findings"]
        answers = [{"id": finding["id"], "outcome": "fixed", "text": CHATTER} for finding in listed]
        self.world.commit(self.pull.worktree)
        seconds = self._post("fix", summary="Fixed.", answers=answers)
        assert all(thread.resolved for thread in self.pull.threads)
        vars(self.pull).update(before)
        self.world.git("reset", "--hard", "HEAD~", cwd=self.pull.worktree)
        self.world.git("push", "--force", cwd=self.pull.worktree)
        return seconds

    def diff(self):
        return self._command("diff", 123)

    def spend(self):
        return self._command("spend")

    def page(self):
        """Until it shows the findings, which it reads from the forge anew."""
        record = self.world.record()
        record.pull.digest = str(time.time())
        self.world.overwrite(record)
        url, key = self.world.dashboard + record.target.page, dashboard.stored_key(self.world.home)
        news = self.pull.threads[0].notes[0].body = f"Written at {time.time()}."

        def load():
            while news not in requests.get(url, headers={"Authorization": f"Bearer {key}"}).text:
                time.sleep(0.05)

        return self._without_the_forge(load)

    def _open_pull(self):
        pull = self.pull = self.world.open_pr(notes=[Note(CHATTER) for _ in range(self.size["comments"])]).step("ship")
        findings = [{"path": "a.py", "line": line, "text": CHATTER} for line in range(self.size["findings"])]
        self._post("pr-review", summary="Some changes.", verdict="changes-requested", findings=findings)
        for line in range(self.size["threads"]):
            pull.thread(CHATTER, line=line + 1)
        log = _LOG_LINE * self.size["log lines"] + b"FAILED tests/test_upload.py::test_resume\n"
        for number in range(self.size["checks"]):
            pull.check(f"ci / job {number}", "passed" if number % 10 else "failed", log=log)

    def _fill_ledger(self):
        self.world.enqueue(delay="3d")
        target = self.world.record().target
        past = _record_with_runs(4)
        for number in range(1000, 1000 + self.size["other PRs"]):
            self._store(past, target.model_copy(update={"pr": number}))
        last_run = self._store(_record_with_runs(self.size["runs"]), target).last_run
        patch = patch_of(last_run.id, self.world.home)
        patch.parent.mkdir(exist_ok=True)
        patch.write_text("+        retries = settings.retries  # From the settings.\n" * self.size["diff lines"])
        dashboard.new_ticket(self.world.home)  # It makes the key.

    def _store(self, past, target):
        runs = [run.model_copy(update={"id": f"{target.pr}-{run.id}"}) for run in past.runs]
        history = {"runs": runs, "timeline": past.timeline, "pull": past.pull, "status": past.status}
        record = self.world.order(target, delay=86400).model_copy(update=history)
        self.world.overwrite(record)
        return record

    def _post(self, kind, **report):
        return self._command("post", kind, 123, "--report", "-", stdin=json.dumps(report))

    def _command(self, *words, stdin=""):
        """The seconds that it takes beyond git and the forge."""
        trace = self.world.root / "timed-git.jsonl"
        trace.write_text("")
        options = {"cwd": self.pull.worktree, "stdin": stdin, "env": {"GIT_TRACE2_EVENT": str(trace)}}
        return self._without_the_forge(partial(self.world.run, "pr-monitor", *words, **options)) - _git_seconds(trace)

    def _without_the_forge(self, action):
        """The seconds that it takes, less those in which the stand-in works out its answers."""
        self.forge_seconds = 0
        return timed(action) - self.forge_seconds

    def _answer(self, request):
        start = time.perf_counter()
        reply = self.world.forge.serve(request)
        self.forge_seconds += time.perf_counter() - start
        return reply


def _git_seconds(trace):
    """A git that another git has started has a slash in its id, and is within that one's time."""
    events = map(json.loads, trace.read_text().splitlines())
    return sum(event["t_abs"] for event in events if event["event"] == "atexit" and "/" not in event["sid"])


def _record_with_runs(count):
    """Each is a fix that has pushed a commit."""
    followed = Followed(start=time.time() - 86400)
    pushes, commits = [Push(before="0" * 40, after="1" * 40)], [Commit(sha="1" * 40, subject="Fix it")]
    for number in range(count):
        pull = Pull(pinned=f"{number:040}").step("ship").step("review")
        followed.order("retry")  # Or it would reach the limit on runs.
        fix = partial(pull.step, "fix", 1)
        followed.run(pull, does=fix, usage=Usage(1.5), said=CHATTER, pushes=pushes, commits=commits)
    assert len(followed.record.runs) == count
    return followed.record
