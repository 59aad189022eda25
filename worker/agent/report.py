"""The agent's own report on a run, from its stream. It explains a run; only the forge can call one done."""

import math
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from enqueue.ledger.events import Usage
from enqueue.ledger.states import Outcome
from worker.agent.transcript import Event, parts

# These API errors are the request's fault. Any other is the provider's or the account's, and may be temporary.
_OUR_OWN_ERRORS = ("invalid_request", "max_output_tokens", "model_not_found", "unknown")
_REFUSING_STATUSES = (401, 402, 403, 408, 429)
_SPEND_CAP = re.compile(r"(?i)usage limits?|spend(ing)? (limit|cap)|credit balance")  # These come as a plain 400.
_BEYOND_THE_SANDBOX = re.compile(
    r"(?i)docker\.sock|Docker daemon|\.s\.PGSQL\.\d+|mysqld?\.sock"
    r"|(localhost|127\.0\.0\.1)\S{0,3}.{0,24}\b(5432|3306|6379|27017)\b"
)
_SIGNALLED = (129, 130, 137, 143)  # The exit statuses for SIGHUP, SIGINT, SIGKILL and SIGTERM.
_STREAM_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_RESULT_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


@dataclass
class AgentReport:
    skill: str | None  # The skill that the run needs, if the agent is Claude Code.
    has_started: bool = False
    skill_missing: bool = False
    session_missing: bool = False  # Claude Code did not find the session that it was told to resume.
    result: Event | None = None  # The last event of the latest turn, once that has ended.
    cost: float | None = None
    last_words: str = ""
    refused: bool = False  # The provider refused the latest request.
    resets_at: float = 0  # When the usage limit that it hit will lift.
    asked: bool = False  # It tried to ask a person a question.
    pushed: bool = False
    denied: dict[str, bool] = field(default_factory=dict)  # Each denied call, and whether the main agent made it.
    lacked: str = ""  # What a command said when it met the sandbox's limits.
    no_sandbox: bool = False  # The sandbox did not start.
    _subagent_calls: deque[str] = field(default_factory=lambda: deque(maxlen=1000))
    _counted_messages: deque[str] = field(default_factory=lambda: deque(maxlen=100))
    _own_tokens: int = 0
    _total_tokens: int = 0

    @property
    def usage(self) -> Usage:
        return Usage(self.cost, self._total_tokens, self._own_tokens)

    def add(self, event: Event) -> None:
        with suppress(LookupError, TypeError, ValueError, AttributeError):  # Any program may print JSON.
            self._add(event)

    def outcome(self, status: int | None) -> Outcome:
        """Why the run achieved nothing, if the forge shows that. `status` is None if the exit was not seen."""
        result = self.result or {}
        aborted = result.get("subtype") == "error_during_execution" and "abort" in str(result.get("terminal_reason"))
        killed = not result and (status is None or status < 0 or status in _SIGNALLED)
        failed = result.get("is_error") or status
        if self.skill_missing:
            return Outcome.NO_SKILL
        if self.refused or (self.resets_at and failed):
            return Outcome.DEFERRED
        if aborted or killed or self.session_missing:
            return Outcome.INTERRUPTED
        if failed:
            return Outcome.FAILED
        if self.asked:
            return Outcome.NEEDS_INPUT
        # A denial is not the cause if the agent got its work pushed all the same.
        if result.get("num_turns") == 0 or (any(self.denied.values()) and not self.pushed):
            return Outcome.DENIED
        return Outcome.NO_PROGRESS

    def _add(self, event: Event) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self.has_started = True
                self.result = None
                names = {name.rpartition(":")[2] for name in event["slash_commands"]}  # A plugin's is `plugin:name`.
                self.skill_missing = bool(self.skill) and self.skill not in names
            case "system", "vcs_state_changed":
                self.pushed |= event["kind"] == "push"
            case "system", "permission_denied" if event.get("agent_id"):
                self._subagent_calls.append(event["tool_use_id"])
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                self.resets_at = float(limit["resetsAt"]) if limit["status"] == "rejected" else 0
            case "assistant", _:
                self._add_message(event)
            case "user", _ if not self.lacked:
                self.lacked = _what_the_sandbox_withheld(event)
            case "result", _:
                self._add_result(event)
            case "text", _ if not self.result:
                self.last_words = str(event["text"])

    def _add_message(self, event: Event) -> None:
        if not event.get("parent_tool_use_id"):  # It is the main agent's.
            self.refused = _is_refusal(event)
            for part in parts(event):
                self.asked |= part.get("name") == "AskUserQuestion"
                self.last_words = str(part.get("text") or self.last_words)
        message = event["message"]
        if message["id"] not in self._counted_messages:  # Each part of a message comes as an event.
            self._counted_messages.append(message["id"])
            self._own_tokens += sum(int(message["usage"].get(name) or 0) for name in _STREAM_TOKENS)

    def _add_result(self, event: Event) -> None:
        errors = "; ".join(event.get("errors") or [])
        self.result = event
        self.no_sandbox = str(event.get("startup_failure_reason")).startswith("sandbox")
        self.session_missing = errors.startswith("No conversation found")
        self.last_words = str(event.get("result") or errors or self.last_words)
        for denial in event.get("permission_denials") or []:
            call = _describe_call(denial)
            self.denied[call] = self.denied.get(call) or denial.get("tool_use_id") not in self._subagent_calls
        if math.isfinite(cost := float(event["total_cost_usd"])):
            self.cost = max(cost, self.cost or 0)  # It is cumulative.
        models = event["modelUsage"].values()
        self._total_tokens = sum(int(model.get(name) or 0) for model in models for name in _RESULT_TOKENS)


def _is_refusal(event: Event) -> bool:
    """Whether the provider refused. Only events marked as errors count, since agents quote such messages."""
    if not event.get("error"):
        return False
    status = event.get("api_error_status") or 0
    said = " ".join(str(part.get("text")) for part in parts(event))
    is_temporary = status in _REFUSING_STATUSES or status >= 500 or bool(_SPEND_CAP.search(said))
    return is_temporary or event["error"] not in _OUR_OWN_ERRORS


def _what_the_sandbox_withheld(event: Event) -> str:
    """The words by which a failed command names Docker or a local database, if one does."""
    for part in parts(event):
        if part.get("is_error") and (found := _BEYOND_THE_SANDBOX.search(str(part["content"])[-4000:])):
            return found[0]
    return ""


def _describe_call(denial: Event) -> str:
    """Such as `Bash(npm test)`."""
    given = denial.get("tool_input") or {}
    for key in ("command", "file_path", "url"):
        if key in given:
            return f"{denial['tool_name']}({str(given[key])[:200]})"
    return str(denial["tool_name"])
