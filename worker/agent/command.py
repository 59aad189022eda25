"""The agent's command line and environment."""

import os
import shutil
import sysconfig

from enqueue.ledger.records import Run
from enqueue.ledger.states import TaskKind
from enqueue.programs import GIT_LOCATORS
from enqueue.settings import Settings
from enqueue.targets import Repo
from worker.agent.built_in import Harness
from worker.policy.tasks import AGENTS

_UNATTENDED = (
    "pr-monitor started this run, and it is unattended. Nobody can answer a question: decide for yourself, "
    "or stop and say why. Do not wait for a review, sleep, or start a monitor; pr-monitor looks at the pull "
    "request again after you finish. If you are given the same command again, you were interrupted: keep your "
    "edits and commits, skip the steps that are done, and finish the rest."
)
# Present if the service was started from inside Claude Code. They would tie the agent to that conversation.
_PARENT_SESSION = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_MESSAGING_")


def skill_of(kind: TaskKind, settings: Settings) -> str | None:
    """The skill that Claude Code runs for this kind of task. None if the user has set another agent."""
    return None if AGENTS[kind].own_command(settings) else AGENTS[kind].skill


def command(run: Run, pr: int, settings: Settings, harness: Harness) -> list[str]:
    agent = AGENTS[run.kind]
    if own := agent.own_command(settings):
        return [_located(own[0]), *(word.replace("{pr}", str(pr)) for word in own[1:])]
    return [
        *(_located("claude"), "-p", agent.prompt.format(pr=pr)),  # On resuming too, or the skill's tools are lost.
        *("--output-format", "stream-json", "--verbose"),
        *(("--resume", run.session) if run.session else ("--session-id", run.id)),
        *("--append-system-prompt", f"{_UNATTENDED} {harness.advice}".strip()),
        *harness.arguments,
        *(("--max-budget-usd", f"{run.budget_usd:g}") if run.budget_usd else ()),
        *settings.agent_args,
    ]


def own_skill_harness(environment: dict[str, str], settings: Settings) -> Harness:
    """For the team's own skills: their grants hold and nothing is asked, whatever the person's default mode."""
    has_a_mode = any(word.startswith(("--permission-mode", "--dangerously-skip")) for word in settings.agent_args)
    return Harness(environment, [] if has_a_mode else ["--permission-mode", "dontAsk"])


def search_path() -> str:
    """The PATH for agents. Our own folder comes last, so that skills find `pr-monitor` and nothing is shadowed.

    A relative entry would be looked up in the PR's worktree, and so let a branch choose what `claude` is.
    """
    return os.pathsep.join([*filter(os.path.isabs, os.get_exec_path()), sysconfig.get_path("scripts")])


def base_environment(repo: Repo) -> dict[str, str]:
    """The variables for agents, hooks and `setup_command`."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith(_PARENT_SESSION) or name in GIT_LOCATORS)
    }
    # Left to itself, gh prefers a remote named `upstream`, and would comment on that repository's PR.
    this_repo = {"GH_REPO": f"{repo.host}/{repo.slug}"} if repo.forge == "github" else {}
    return inherited | this_repo | {"PATH": search_path()}


def claude_variables(settings: Settings) -> dict[str, str]:
    longest_command = str(int(settings.agent_idle_timeout * 950))  # 95% of the idle time-out, in ms.
    return {
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # A background task's second turn loses the skill's tools.
        "BASH_DEFAULT_TIMEOUT_MS": longest_command,
        "BASH_MAX_TIMEOUT_MS": longest_command,
    }


def _located(program: str) -> str:
    """Find a program on the service's own PATH, since the agent's begins with the workspace's tools."""
    return program if os.sep in program else shutil.which(program, path=search_path()) or program
