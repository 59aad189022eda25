"""The main loop that the ticks part and the runs part share."""

import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from redis import AuthenticationError, RedisError

from enqueue.errors import Problem
from enqueue.ledger import PULSE_LASTS
from worker.jobs.context import context, log
from worker.service.workers import Crew

_QUIET_START = 3  # The private store is starting too, so failing to reach it is no news yet.


def serve(crews: list[Crew], every_second: Callable[[], None] = lambda: None) -> None:
    """Work until SIGTERM, through any outage of the store. The part is named for its first crew."""
    ctx, main, unstarted = context(), crews[0], list(crews)
    signal.signal(signal.SIGTERM, lambda *_: setattr(ctx, "stopping", True))
    stop_when_idle: list[bool] = []
    signal.signal(signal.SIGUSR1, lambda *_: stop_when_idle.append(True))
    me, since, away = f"{socket.gethostname()}:{ctx.service.home}", time.monotonic(), False
    while not ctx.stopping:
        if stop_when_idle and not main.working:
            ctx.stopping = True
            break
        try:
            while unstarted:
                _wait_for_box(main, me)
                unstarted[0].start()
                del unstarted[0]
            ctx.ledger.beat(main.name, me)
            every_second()
            main.keep_house()
            if away:
                log.info("The %s part has reached the store.", main.name)
            away = False
            time.sleep(1.002 - time.time() % 1)  # Jobs fall due on whole seconds.
        except RedisError as error:
            if unstarted and isinstance(error, AuthenticationError):
                raise Problem("the store refused the password; correct redis_url") from None
            if not away and time.monotonic() - since > _QUIET_START:
                away = True
                log.warning("The %s part is waiting for the store: %s", main.name, error)
            time.sleep(0.1 if unstarted else 0.5)
    with suppress(RedisError):
        ctx.ledger.beat(main.name, None)


def _wait_for_box(crew: Crew, me: str) -> None:
    """A dead service's pulse runs out. A live one's means that jobs would go to the wrong machine."""
    deadline = time.monotonic() + PULSE_LASTS + 2
    while (other := crew.ledger.pulse(crew.name)) not in (None, me):
        if time.monotonic() > deadline:
            raise Problem(f"the box {crew.ledger.box!r} is in use by {other}; give each service its own box")
        time.sleep(0.2)
