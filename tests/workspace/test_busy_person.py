"""A person works on, at random, while fixes and merges run. Nothing of theirs may be lost or pushed."""

import random
import time

import pytest

from enqueue.ledger.records import Queued

ACTS, SEED = 200, 10
MARK = "PERSONAL"


class Person:
    """Everything that they type carries a mark and a number."""

    def __init__(self, world, folder, chance):
        self.world, self.folder, self.chance, self.typed = world, folder, chance, []

    def git(self, *arguments):
        return self.world.git(*arguments, cwd=self.folder)

    def edit(self):
        self.typed.append(f"{MARK}-{len(self.typed)}-{self.folder.name.replace(' ', '-')}")
        with (
            self.world.witness.person_acts(),
            (self.folder / self.chance.choice(["README.md", "notes.txt"])).open("a") as file,
        ):
            file.write(f"{self.typed[-1]}\n")

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "-qm", MARK, "--allow-empty")

    def rebase(self):
        self.git("fetch", "-q")
        self.git("rebase", "-q", "--autostash", "origin/main")

    def stash(self):
        self.git("stash", "-qu")

    def switch(self, branch):
        """Whatever is on the branch that they leave goes to a branch of its own, so a held PR can move again."""
        self.commit()
        left = self.git("branch", "--show-current")
        self.git("switch", "-q", "--no-track", "-c", f"kept-{time.time_ns()}")
        if left.startswith("topic"):
            self.git("branch", "-qf", "--no-track", left, f"origin/{left}")
        self.git(
            "switch", "-q", *([branch] if branch else ["--no-track", "-c", f"new-{time.time_ns()}", "origin/main"])
        )

    def lost(self):
        kept = self.git("log", "--all", "--reflog", "--patch", "-m") + self.git("diff", "HEAD")
        kept += "".join(path.read_text() for path in self.folder.glob("notes.txt"))
        return [line for line in self.typed if f"{line}\n" not in f"{kept}\n"]


@pytest.mark.long
def test_nothing_of_theirs_is_lost_or_pushed(world):
    world.configure(delay="0", follow_every="1s", watch_every=0, run_budget_usd=0, daily_budget_usd=0)
    world.script(fix=[["work", 0.3], ["shell", "git add --all"], "push", ["work", 0.1], ["step", "fix"]])
    chance, pulls = random.Random(SEED), []
    # Like pre-commit's, this hook would stash whatever it finds in the folder where it runs.
    (world.checkout / ".git/hooks/pre-push").write_text(
        '#!/bin/sh\n[ "$GIT_TRACE2_EVENT" ] || exit 0\ngit stash -qu; sleep 0.2\n'
    )
    world.up()
    person = Person(world, world.checkout, chance)
    for number in range(1, ACTS // 20 + 1):
        is_merge = number % 2 == 0
        world.git("fetch", "-q")
        pull = world.open_pr(number, start="origin/main", mergeable="conflicting" if is_merge else "mergeable")
        pulls.append(pull.step("ship" if is_merge else "review"))
        first_head = pull.head
        world.push_from_elsewhere("main", f"base-{number}.txt")
        world.git("worktree", "remove", pull.worktree)
        person.switch(pull.branch)
        world.enqueue(number)
        # The person is off the branch's work until the service has begun, and then does as they please.
        world.until(
            lambda n=number: (
                (record := world.record(n)) and (record.runs or (record.launch and record.launch.phase != Queued()))
            )
        )
        for _ in range(20):
            time.sleep(chance.uniform(0, 0.06))
            act = chance.choice([person.edit] * 4 + [person.commit, person.rebase, person.stash, person.switch])
            act(chance.choice([None, pull.branch])) if act == person.switch else act()
        person.switch(pull.branch)
        world.until(lambda p=pull, head=first_head: p.head != head and not world.record(p.number).launch)
        world.run("pr-monitor", "cancel", number)

    assert len(person.typed) > ACTS / 3 and person.lost() == []
    assert MARK not in world.git("log", "--all", "--patch", "-m", cwd=world.bare())
    assert [run.outcome for pull in pulls for run in world.record(pull.number).runs] == ["done"] * (len(pulls) // 2)
