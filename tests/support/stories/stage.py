"""The machine that stories happen on, and the loop that takes them from one event to the next."""

import time
import traceback
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.gitea import PASSWORD
from tests.support.model import real_claude
from tests.support.stories import ALL
from tests.support.stories.model import Developer
from tests.support.stories.network import Network
from tests.support.stories.team import Team
from tests.support.tools import need

# Only the waits are shortened.
WAITS = {"DELAY": "0", "WATCH_EVERY": "1s", "FOLLOW_EVERY": "15s", "QUIET_PERIOD": "3s", "FORGE_LAG": "3s"}


@dataclass
class Ending:
    runs: list
    miss: str  # Why it did not end mergeable, if it did not.
    timeline: str = ""


class Stage:
    def __init__(self, world, gitea, network, model):
        self.world, self.gitea, self.network, self.model = world, gitea, network, model
        self.developer = Developer()
        model.play(self.developer)
        world.config = {"forge": "gitea", "dashboard": "off"}
        world.configure()
        world.env |= {f"PR_MONITOR_{name}": value for name, value in WAITS.items()}
        world.env |= {"GITEA_TOKEN": gitea.token("write:repository", "write:issue")}
        world.env |= {"CLAUDE_CODE_OAUTH_TOKEN": world.env.pop("ANTHROPIC_API_KEY")}  # For usage limits.
        world.env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
        for name in ("node", "npm"):
            (world.bin / name).symlink_to(need(name))
        (world.user / ".git-credentials").write_text(network.url.replace("//", f"//dev:{PASSWORD}@") + "\n")
        world.git("config", "--global", "credential.helper", "store", cwd=world.root)
        self.teams = []
        self.new_team().turn_on_autopilot()
        world.checkouts["acme/widgets"] = self.teams[0].checkout
        world.witness.start()
        world.up()

    def new_team(self):
        self.teams.append(Team(self))
        return self.teams[-1]

    def tell(self, names, timeout, meanwhile=lambda: None):
        """All at once, and in one repository, unless a story makes its own. Gives each one's `Ending`."""
        tellings = {name: _Telling(ALL[name].steps(self.teams[0])) for name in names}
        deadline = time.monotonic() + timeout
        while not all(telling.has_ended for telling in tellings.values()) and time.monotonic() < deadline:
            for telling in tellings.values():
                meanwhile()
                telling.advance()
            self._pass_a_second()
        ended_at = time.time()  # A run that starts after the end is a needless one too.
        restless, deadline = [each for each in tellings.values() if each.has_ended], time.monotonic() + timeout
        while restless and time.monotonic() < deadline:
            self._pass_a_second()
            restless = [telling for telling in restless if not telling.has_rested_since(ended_at)]
        return {name: telling.ending() for name, telling in tellings.items()}

    def _pass_a_second(self):
        for team in self.teams:
            team.run_ci()
        time.sleep(1)


class _Telling:
    def __init__(self, steps):
        self.steps, self.condition = steps, lambda: True
        self.pull, self.miss, self.has_ended, self.is_at_rest = None, "", False, False

    def advance(self):
        try:
            if not self.has_ended and self.condition():
                self.condition = next(self.steps)
                self.pull = self.steps.gi_frame.f_locals["pull"]
        except StopIteration:
            self.has_ended = True
        except AssertionError:
            self.miss, self.has_ended = traceback.format_exc(), True

    def has_rested_since(self, moment):
        """Whether a later tick has found its PR mergeable still."""
        if self.has_ended and not self.miss and not self.is_at_rest:
            self.is_at_rest = self.pull.record.ticked_at["fix"] > moment and self.pull.is_mergeable()
        return self.is_at_rest or self.miss

    def ending(self):
        miss = self.miss
        if not self.has_ended:
            miss = f"It is still waiting, at line {self.steps.gi_frame.f_lineno}."
        elif not self.is_at_rest:
            miss = miss or "It did not stay mergeable."
        if not (self.pull and (record := self.pull.record)):
            return Ending([], miss)
        timeline = "\n".join(f"    {entry.what}: {entry.report.text}" for entry in record.timeline)
        return Ending(self.pull.runs, miss, timeline)


@contextmanager
def staged(world, gitea):
    with Network(gitea) as network, real_claude(world) as model:
        yield Stage(world, gitea, network, model)
