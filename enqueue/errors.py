"""Errors that a person can mend: one line, and exit status 1."""

import io
import os
import sys
from collections.abc import Callable

from enqueue.text import plain


class Problem(Exception):
    """Its message names the cause and the remedy."""


def exit_status(command: Callable[[], int]) -> int:
    """Run a command. It never gives 2, which would block Claude Code when a hook is the caller."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        status = command()
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (Problem, OSError) as error:
        sys.stdout.flush()
        print(f"{os.path.basename(sys.argv[0])}: {plain(str(error))}", file=sys.stderr, flush=True)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
