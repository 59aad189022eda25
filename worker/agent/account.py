"""The agent's own account of a run, from its stream. It explains a run; only the forge can call one done."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from worker.agent.transcript import Event, parts

_PROVIDER_ERRORS = ("authentication_failed", "billing_error", "rate_limit", "server_error")
_SIGNALLED = (129, 130, 137, 143)


@dataclass
class Account:
    skill: str | None  # The one that the run needs, if the agent is Claude Code.
    skill_missing: bool = False
    result: Event | None = None  # Of the latest turn, once that has ended.
    cost: float | None = None
    last_words: str = ""
    refusal: str | None = None
    resets_at: float = 0
    asked: bool = False
    pushed: bool = False
    denied: dict[str, bool] = field(default_factory=dict)  # By tool: was it denied to the main agent?
    _subagent_calls: deque[str] = field(default_factory=lambda: deque(maxlen=1000))

    def add(self, event: Event) -> None:
        with suppress(LookupError, TypeError, ValueError, AttributeError):  # Any program may print JSON.
            self._add(event)

    def _add(self, event: Event) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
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
            case "assistant", _ if not event.get("parent_tool_use_id"):
                self.refusal = event.get("error") if event.get("error") in _PROVIDER_ERRORS else None
                for part in parts(event):
                    self.asked |= part.get("name") == "AskUserQuestion"
                    self.last_words = str(part.get("text") or self.last_words)
            case "result", _:
                self._add_result(event)
            case "text", _ if not self.result:
                self.last_words = str(event["text"])

    def _add_result(self, event: Event) -> None:
        self.result = event
        self.last_words = str(event.get("result") or "; ".join(event.get("errors") or []) or self.last_words)
        for denial in event.get("permission_denials") or []:
            tool = str(denial["tool_name"])
            self.denied[tool] = self.denied.get(tool) or denial.get("tool_use_id") not in self._subagent_calls
        if math.isfinite(cost := float(event["total_cost_usd"])):
            self.cost = max(cost, self.cost or 0)  # It is cumulative.

    def outcome(self, status: int | None) -> str:
        """For a run that left no new block. `status` is None where the agent's exit was not seen."""
        result = self.result or {}
        stopped = result.get("subtype") == "error_during_execution" and "abort" in str(result.get("terminal_reason"))
        rows = [
            (self.skill_missing, "no-skill"),
            (self.refusal or (self.resets_at and (result.get("is_error") or status)), "deferred"),
            (stopped or (not result and (status is None or status < 0 or status in _SIGNALLED)), "interrupted"),
            (result.get("is_error") or status, "failed"),
            (self.asked, "needs-input"),
            # A denial is not the cause if the agent got its work pushed all the same.
            (result.get("num_turns") == 0 or (any(self.denied.values()) and not self.pushed), "denied"),
        ]
        return next((outcome for applies, outcome in rows if applies), "no-progress")
