"""Setting Claude Code up for a built-in skill: our plugin, none of the person's permissions, and the sandbox."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from enqueue.settings import Settings
from worker.agent import mailbox
from worker.agent.claude_settings import carried_over
from worker.agent.sandbox import PLACEHOLDERS, copy_registry_settings, sandbox_environment, sandbox_settings
from worker.agent.skills import PLUGIN, REPORT_FILE
from worker.workspace import git_config
from worker.workspace.local_files import exclude
from worker.workspace.pool import cache_of
from worker.workspace.workspace import Workspace

_ABOUT_THE_SANDBOX = (
    "Commands run in a sandbox. They can write only to the working tree, $TMPDIR and the package managers' caches, "
    "and have no credentials, so git cannot fetch or push. To reach a server elsewhere on this machine or its "
    "network, such as a package index, start the command with `NO_PROXY= no_proxy=`. If the tests need what the "
    "sandbox withholds, such as Docker or a local database, do not work around it: run the rest, and say in your "
    "summary that those tests need pr-monitor's setting `sandbox = false`."
)


@dataclass(frozen=True)
class Harness:
    """What an agent is started with, besides its prompt."""

    environment: dict[str, str]
    arguments: list[str]
    advice: str = ""  # For its system prompt.


@contextmanager
def built_in_harness(
    workspace: Workspace, environment: dict[str, str], settings: Settings, checkout_git_dir: Path
) -> Iterator[Harness]:
    """Prepare the workspace and Claude Code's settings. `environment` must have all that `post` needs."""
    exclude(workspace.git, [REPORT_FILE])
    (workspace.path / REPORT_FILE).unlink(missing_ok=True)
    claude_settings = carried_over(workspace.path)
    settings_file = workspace.notes / "claude.json"
    arguments = [
        *("--plugin-dir", str(PLUGIN), "--settings", str(settings_file), "--permission-mode", "acceptEdits"),
        # `--restricted` reads no other settings, and keeps the file tools inside the workspace.
        *("--restricted", "--strict-mcp-config", "--tools", "Bash,Read,Edit,Write", "--allowedTools", "Bash"),
    ]
    harness = Harness(environment, arguments)
    with ExitStack() as stack:
        if settings.sandbox:
            sandbox = stack.enter_context(_sandbox(workspace, environment))
            claude_settings["sandbox"] = sandbox_settings(
                settings,
                variables=[*sandbox.environment, *claude_settings["env"]],
                writable=sandbox.writable,
                readable=git_config.switch_files(workspace.notes),
                hidden=[checkout_git_dir / "config"],
            )
            harness = Harness(sandbox.environment, [*arguments, "--add-dir", str(sandbox.scratch)], _ABOUT_THE_SANDBOX)
        settings_file.touch(mode=0o600)
        settings_file.write_text(json.dumps(claude_settings))
        stack.callback(settings_file.unlink)
        yield harness


@dataclass(frozen=True)
class _Sandbox:
    environment: dict[str, str]
    scratch: Path  # The agent's $TMPDIR.
    writable: list[Path]


@contextmanager
def _sandbox(workspace: Workspace, environment: dict[str, str]) -> Iterator[_Sandbox]:
    """Make the sandbox's folders, hide git's credentials, and answer the agent's `findings` and `post`."""
    with tempfile.TemporaryDirectory(prefix="prm-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()  # The sandbox's rules name real paths, and a Mac's /var and /tmp are links.
        cache = cache_of(workspace)
        mailbox_folder = folder / "mailbox"
        scratch = folder / "tmp"
        scratch.mkdir()
        exclude(workspace.git, [*PLACEHOLDERS, ".claude/"])
        inside = sandbox_environment(environment, cache) | copy_registry_settings(folder, cache)
        inside |= {mailbox.VARIABLE: str(mailbox_folder), "CLAUDE_CODE_TMPDIR": str(scratch)}
        with (
            git_config.sealed(workspace.git, workspace.notes, folder / "gitconfig") as git_variables,
            mailbox.serving(mailbox_folder, workspace.path, environment, lambda: git_config.unsealed(workspace.notes)),
        ):
            yield _Sandbox(inside | git_variables, scratch, [workspace.path, cache, mailbox_folder / "requests"])
