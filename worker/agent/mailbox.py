"""How `findings` and `post` work inside the sandbox, which has no token: they ask the service, through two folders.

So they work in any pipeline or script, and no command at all has to be let out of the sandbox.
"""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from enqueue.errors import Problem
from enqueue.files import save_durably

VARIABLE = "PR_MONITOR_MAILBOX"
LARGEST_REPORT = 8 * 2**20
_COMMANDS = ("findings", "post")


def ask_service(words: list[str], report: str = "") -> int:
    """Have the command run outside the sandbox. Prints what it printed, and returns its exit status."""
    mailbox = Path(os.environ[VARIABLE])
    name = f"{uuid.uuid4().hex}.json"
    save_durably(mailbox / "requests" / name, json.dumps({"words": words, "report": report}))
    while not (mailbox / "replies" / name).exists():
        if not mailbox.exists():
            raise Problem("the run that this belongs to has ended")
        time.sleep(0.02)
    reply = json.loads((mailbox / "replies" / name).read_bytes())
    sys.stdout.write(reply["output"])
    sys.stderr.write(reply["errors"])
    return int(reply["status"])


@contextmanager
def serving(
    mailbox: Path, folder: Path, environment: Mapping[str, str], unsealed: Callable[[], AbstractContextManager[None]]
) -> Iterator[None]:
    """Answer requests in a thread, by running each command in `folder` with git's config `unsealed`.

    The sandbox may write to `requests`, and only read `replies`.
    """
    for name in ("requests", "replies"):
        (mailbox / name).mkdir(parents=True)
    stopping = threading.Event()

    def serve() -> None:
        while not stopping.wait(0.05):
            for request in sorted(mailbox.glob("requests/*.json")):
                with suppress(OSError), unsealed():
                    reply = _answer(request, folder, environment, stopping)
                    save_durably(mailbox / "replies" / request.name, json.dumps(reply))

    server = threading.Thread(target=serve, daemon=True)
    server.start()
    try:
        yield
    finally:
        stopping.set()
        server.join()


def _answer(path: Path, folder: Path, environment: Mapping[str, str], stopping: threading.Event) -> dict[str, object]:
    try:
        # The agent could have put a link or a named pipe there.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)) as file:
            request = json.loads(file.read(8 * LARGEST_REPORT))
        command, *arguments = map(str, request["words"])
        # No option can name a file or a folder, since those would be read outside the sandbox.
        has_other_option = any(word.startswith("-") and word != "--json" for word in arguments)
        if stopping.is_set() or command not in _COMMANDS or has_other_option:
            raise ValueError("it is not allowed")
        report = ["--report", "-"] if command == "post" else []
        # -E and -P keep a project's own `worker` package from shadowing ours.
        words = [sys.executable, "-E", "-P", "-m", "worker.cli", command, *arguments, *report]
        given = str(request["report"]).encode(errors="replace")
        done = subprocess.run(words, cwd=folder, env=environment, input=given, capture_output=True)
    except (OSError, ValueError, LookupError, TypeError) as error:
        return {"status": 1, "output": "", "errors": f"pr-monitor: the service could not carry this out: {error}\n"}
    finally:
        path.unlink(missing_ok=True)
    return {"status": done.returncode, "output": os.fsdecode(done.stdout), "errors": os.fsdecode(done.stderr)}
