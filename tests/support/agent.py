"""A scripted `claude`. It keeps a record of its own, which tests count launches from.

`$AGENT_DIR/script.json` gives the steps for each prompt, under `"fix 123"`, `"fix"`, `"review"`, `"check"` or
`"repair"`, and under `"resume"` if a resumed run is to differ.
A step is the name of a method of `Agent`, or a list of that name and its arguments.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

FOLDER = Path(os.environ["AGENT_DIR"])
USUAL = {"fix": ["push", ["step", "fix"]], "review": [["step", "review"]], "check": [["step", "ready"]]}
USUAL["repair"] = ["commit", "answer"]


class Agent:
    def __init__(self, script):
        prompt = next(word for word in sys.argv if word.startswith("/") and " " in word and word != sys.argv[0])
        skill, number, *check = prompt.split()
        self.action, self.pr = "check" if check else skill.removeprefix("/").removeprefix("pr-"), int(number)
        self.script, self.cost = script, 0.25

    def run(self):
        signal.signal(signal.SIGINT, self.interrupted)
        self.emit({"type": "system", "subtype": "init", "slash_commands": ["fix", "pr-review", "repair"]})
        resumes = "--resume" in sys.argv
        self.record("start", arguments=sys.argv[1:], folder=os.getcwd(), environment=dict(os.environ), resumes=resumes)
        steps = self.script.get(f"{self.action} {self.pr}", self.script.get(self.action, USUAL[self.action]))
        for step in self.script.get("resume", steps) if resumes else steps:
            name, *arguments = [step] if isinstance(step, str) else step
            getattr(self, name)(*arguments)
        self.result()
        self.record("end")

    def record(self, event, **facts):
        entry = {"event": event, "action": self.action, "pr": self.pr, "pid": os.getpid(), "at": time.time(), **facts}
        with open(FOLDER / "record.jsonl", "ab", buffering=0) as file:
            file.write(json.dumps(entry).encode() + b"\n")

    def emit(self, event):
        print(json.dumps(event), flush=True)

    def say(self, text):
        self.emit({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})

    def result(self):
        self.emit({"type": "result", "subtype": "success", "num_turns": 2, "total_cost_usd": self.cost})

    def interrupted(self, *_):
        """Like the real one, it reports its cost and exits 0."""
        aborted = {"subtype": "error_during_execution", "terminal_reason": "aborted_tools", "is_error": True}
        os.write(1, json.dumps({"type": "result", "total_cost_usd": self.cost, **aborted}).encode() + b"\n")
        os._exit(0)

    def spend(self, cost):
        self.cost = cost

    def shell(self, command):
        self.emit(
            {
                "type": "assistant",
                "message": {"content": [{"type": "tool_use", "name": "Bash", "input": {"command": command}}]},
            }
        )
        output = subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout
        self.emit({"type": "user", "message": {"content": [{"type": "tool_result", "content": output}]}})

    def push(self):
        self.shell(f"echo {os.getpid()} >> fixed.txt && git add fixed.txt && git commit -qm Fix && git push -q")

    def commit(self):
        """This also concludes a merge that is under way, markers and all."""
        self.shell(f"echo {os.getpid()} >> fixed.txt && git add --all && git commit -qm Repair")

    def answer(self, outcome="fixed", text="It is dealt with."):
        """Give every finding the same answer, through `post`."""
        done = self._post(self._report(outcome, text))
        self.record("posted", said=done.stdout + done.stderr)

    def finish_repair(self):
        """Like a model, it remembers its report when it is resumed, and runs a command again that has failed."""
        memory = FOLDER / f"{self.pr}.report"
        while not memory.exists():
            with suppress(subprocess.CalledProcessError):
                report = self._report("fixed", "It is dealt with.")
                self.commit()
                memory.with_suffix(".draft").write_text(report)
                memory.with_suffix(".draft").rename(memory)
        while self._post(memory.read_text()).returncode:
            time.sleep(0.2)

    def _report(self, outcome, text):
        findings = json.loads(subprocess.check_output(["pr-monitor", "findings", str(self.pr), "--json"]))["findings"]
        self.record("findings", findings=findings)
        answers = [{"id": finding["id"], "outcome": outcome, "text": text} for finding in findings]
        return json.dumps({"summary": "Done.", "answers": answers})

    def _post(self, report):
        command = ["pr-monitor", "post", self.action, str(self.pr), "--report", "-"]
        return subprocess.run(command, input=report, capture_output=True, text=True)

    def forge(self, **order):
        from urllib.request import urlopen

        remote = subprocess.check_output(["git", "remote"], text=True).split()[0]
        url = subprocess.check_output(["git", "config", f"remote.{remote}.url"], text=True).strip()
        repo = "/".join(url.removesuffix(".git").replace("/_git", "").split("/")[-2:])
        with urlopen(self.script["back_door"], json.dumps({"repo": repo, "pr": self.pr, **order}).encode()) as answer:
            return json.load(answer)

    def comment(self, step, round=None):
        round = self.forge()["fixes"] + (step == "fix") if round is None else round
        head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
        self.forge(comment={"step": step, "round": round, "head": head})

    def label(self, step):
        from builders import label_after

        self.forge(change={"labels": [label_after(step)]})

    def step(self, step, round=None):
        self.comment(step, round)
        self.label(step)

    def finish_fix(self):
        """Like a model that is resumed, it skips what is done."""
        if not self.forge()["fixes"]:
            self.push()
            self.comment("fix")
        self.label("fix")

    def check_passes_after(self, fixes):
        self.step("ready" if self.forge()["fixes"] >= fixes else "check")

    def pause(self, name):
        """Until the test calls `world.release(name)`."""
        self.record("paused", name=name)
        while not (FOLDER / name).exists():
            time.sleep(0.02)

    def note_rivals(self):
        """Hold a lock on the PR for as long as this process, or any stray that it leaves, lives."""
        lock = os.open(FOLDER / f"{self.pr}.lock", os.O_CREAT)
        os.set_inheritable(lock, True)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.record("overlap")

    def work(self, seconds):
        time.sleep(seconds)

    def chatter(self):
        while True:
            self.say("Still here.")
            time.sleep(0.1)

    def ignore_signals(self):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def leave_strays(self, hidden=True):
        """Orphans in sessions of their own that ignore SIGTERM. A hidden one clears its environment, too."""
        stray = "import os, signal, time; signal.signal(15, signal.SIG_IGN); pid = os.fork(); "
        stray += "print(pid) if pid else (os.close(1), time.sleep(600))"
        for environment in [None, {}][: 1 + hidden]:
            pid = subprocess.check_output(
                [sys.executable, "-S", "-c", stray], env=environment, start_new_session=True, close_fds=False
            )
            self.record("stray", pid=int(pid))

    def flood(self, megabytes, line_ends):
        line = json.dumps({"type": "user", "filler": "x" * 2**14}) + ("\n" if line_ends else " ")
        for _ in range(megabytes * 64):
            sys.stdout.write(line)
        print()

    def replay(self, path, status):
        sys.stdout.write(Path(path).read_text())
        sys.exit(status)


if __name__ == "__main__":
    if sys.argv[1:3] == ["auth", "status"]:
        sys.exit(not (os.environ.get("ANTHROPIC_API_KEY") or (FOLDER / "logged-in").exists()))
    Agent(json.loads((FOLDER / "script.json").read_text())).run()
