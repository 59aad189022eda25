"""`make demo`: one PR meets a review, failing CI and a conflict. Only the forge and the agent are stand-ins."""

import signal
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from enqueue.ledger import words
from tests.support.world import World
from worker import dashboard

FAILURE = b"FAILED test_upload.py::test_retries - assert 2 == 3\n"


def agent(said, cost, *steps):
    return [["say", said], ["work", 1], ["spend", cost], *steps]


class Demo:
    def __init__(self, world):
        self.world, self.shown, self.done = world, 0, 0
        world.configure(auto_review=True, auto_fix=["ci", "feedback", "conflicts"], dashboard="127.0.0.1:0")
        world.configure(watch_every="1s", quiet_period=0, sandbox=False)
        world.forge.accepts_writes = True
        world.up()

    def play(self):
        world = self.world
        print("The forge and the agent are stand-ins; the rest is real.")
        self.offer_the_pages("/")
        pull = world.open_pr().step("ship")
        self.a_review()
        self.failing_ci(pull)
        self.a_conflict(pull)
        print("\n$ pr-monitor status", world.run("pr-monitor", "status").stdout, sep="\n", end="")
        self.offer_the_pages(world.record().target.page)
        print("\nThe pages stay up until Ctrl-C.", flush=True)
        world.service.wait()

    def a_review(self):
        print("\n1. You open a pull request, and its review finds a fault.")
        self.world.script(
            review=agent("upload() gives up after one try.", 0.41, ["step", "review"]),
            fix=agent("It retries now.", 1.18, "push", ["step", "fix"]),
            check=agent("The fix holds.", 0.22, ["step", "ready"]),
        )
        self.world.enqueue()
        self.follow(runs=3)

    def failing_ci(self, pull):
        print("\n2. CI fails.")
        self.repair_with("The loop stopped one try short.")
        pull.check("tests", log=FAILURE).change()
        self.follow(runs=5)

    def a_conflict(self, pull):
        print("\n3. A teammate changes the same lines on main.")
        keep_both = "grep -v '^[<=>]' work.txt > both && cat both > work.txt && rm both"
        self.repair_with("Both changes are kept.", ["shell", keep_both])
        self.world.push_from_elsewhere("main", "work.txt")
        pull.change(mergeable="conflicting")
        self.follow(runs=7)

    def repair_with(self, said, *steps):
        self.world.script(
            repair=agent(said, 0.64, *steps, "commit", "answer"),
            review=agent("Nothing to add.", 0.35, ["step", "approved"]),
        )

    def follow(self, runs):
        """Print the PR's timeline, until it is ready after so many runs in all."""

        def show_news():
            record = self.world.record()
            for entry in record.timeline[self.shown :]:
                said = entry.report.text
                if entry.what.endswith(" done"):
                    said, self.done = record.runs[self.done].said, self.done + 1
                if not entry.what.endswith(" started"):
                    print(f"   {words.of_entry(entry.what):22}{said}", flush=True)
            self.shown = len(record.timeline)
            return len(record.runs) == runs and record.reason == "ready" and not (record.launch or record.pull.blockers)

        self.world.until(show_news, timeout=120)

    def offer_the_pages(self, path):
        """The command itself would start a browser, where there is one."""
        link = f"{self.world.dashboard}{path}#ticket={dashboard.new_ticket(self.world.home)}"
        print(f"\nFor the pages, `pr-monitor open` gives a link like this, which works once:\n{link}", flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(World(Path(folder).resolve())) as world,
        suppress(KeyboardInterrupt),
    ):
        Demo(world).play()
