"""A scripted Messages API, for the real Claude Code to talk to.

A script is a generator function. It is given the conversation's system prompt and opening text. It yields a
Bash command, or a tool's name and input, and is sent what the tool printed. It may yield a `Reply`, to have the API
fail. When it returns, the turn ends.
"""

import json
import sys
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.server import Reply, Server
from tests.support.tools import need


@dataclass
class Call:
    tool: str
    input: dict
    output: str | None = None
    failed: bool = False


class Model(Server):
    def __init__(self):
        super().__init__(self._answer)
        self.play(lambda prompt: (step for step in ()))

    def play(self, script):
        """For each conversation from now on."""
        self.script, self.calls, self._steps, self._last_calls = script, [], {}, {}

    def _answer(self, request):
        messages, session = request.json["messages"], request.headers["x-claude-code-session-id"]
        asked = [part for message in messages if message["role"] == "user" for part in _parts(message)]
        prompts = [index for index, part in enumerate(asked) if "<command-name>" in part.get("text", "")]
        # A resumed conversation starts anew at its last prompt.
        results = [part for part in asked[max(prompts, default=0) :] if part["type"] == "tool_result"]
        if results:
            call = self._last_calls[session]
            call.output, call.failed = _text(results[-1]), results[-1].get("is_error", False)
        else:
            self._steps[session] = self.script("\n".join(map(_text, [{"content": request.json["system"]}, *messages])))
        try:
            step = self._steps[session].send(call.output if results else None)
        except StopIteration:
            return _stream(request, {"type": "text", "text": ""}, {"type": "text_delta", "text": "That is all."})
        if isinstance(step, Reply):
            return step
        tool, given = ("Bash", {"command": step}) if isinstance(step, str) else step
        self.calls.append(call := Call(tool, given))
        self._last_calls[session] = call
        block = {"type": "tool_use", "id": f"toolu_{len(self.requests)}", "name": tool, "input": {}}
        return _stream(request, block, {"type": "input_json_delta", "partial_json": json.dumps(given)})


@contextmanager
def real_claude(world):
    """Gives the world the real CLI, pointed at a scripted model, and what its sandbox needs."""
    (world.bin / "claude").unlink()
    (world.bin / "claude").symlink_to(need("claude"))
    for name in ("bwrap", "socat") if sys.platform == "linux" else ():
        (world.bin / name).symlink_to(need(name))
    with Model() as model:
        world.env |= {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_TMPDIR": str(world.root),
            "SHELL": str(world.bin / "bash"),
        }
        yield model


def usage_limit(resets_at):
    """Only a subscription has one."""
    headers = {"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": resets_at}
    return Reply({"type": "error", "error": {"type": "rate_limit_error", "message": "Limit"}}, 429, headers)


def outage():
    return Reply({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}, 529)


def _parts(holder):
    content = holder["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(holder):
    return "\n".join(part["text"] for part in _parts(holder) if part["type"] == "text")


def _stream(request, block, delta):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    message = {"id": f"msg_{len(request.body)}", "role": "assistant", "model": request.json["model"], "usage": usage}
    reason = "tool_use" if block["type"] == "tool_use" else "end_turn"
    events = {
        "message_start": {"message": {"type": "message", "content": [], **message}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
        "message_stop": {},
    }
    body = "".join(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n" for name, data in events.items())
    return Reply(body.encode(), headers={"Content-Type": "text/event-stream"})
