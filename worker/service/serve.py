"""The main loop that the ticks part and the runs part share."""

import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from redis import AuthenticationError, RedisError
from redis.exceptions import NoPermissionError

from enqueue.errors import Problem
from enqueue.ledger.pulses import PULSE_LASTS
from worker.context import context, log
from worker.service.pool import WorkerPool
from worker.service.store_version import require_new_server

_QUIET_START = 3  # The private store is starting too, so failing to reach it is no news yet.


def serve(pools: list[WorkerPool], jobs: list[str], every_second: Callable[[], None] = lambda: None) -> None:
    """Work until SIGTERM, through any outage of the store. The part is named for its first pool."""
    ctx, main, unstarted = context(), pools[0], list(pools)
    for module in (*jobs, "worker.forges.registry"):  # Now, so that an upgrade cannot mix new code with the old.
        import_module(module)
    signal.signal(signal.SIGTERM, lambda *_: setattr(ctx, "stopping", True))
    stop_when_idle: list[bool] = []
    signal.signal(signal.SIGUSR1, lambda *_: stop_when_idle.append(True))
    me, since, away = f"{socket.gethostname()}:{ctx.service.home}", time.monotonic(), False
    has_beaten = False
    while not ctx.stopping:
        if stop_when_idle and not main.taken:
            ctx.stopping = True
            break
        try:
            while unstarted:
                require_new_server(ctx.ledger.redis)
                _wait_for_box(main, me)
                ctx.ledger.migrate()
                unstarted[0].start()
                del unstarted[0]
            ctx.ledger.beat(main.name, me)
            has_beaten = True
            every_second()
            main.maintain()
            if away:
                log.info("The %s part has reached the store.", main.name)
            away = False
            time.sleep(1.002 - time.time() % 1)  # Jobs fall due on whole seconds.
        except RedisError as error:
            if unstarted and isinstance(error, AuthenticationError):
                raise Problem("the store refused the password; correct redis_url") from None
            if not has_beaten and isinstance(error, NoPermissionError):
                raise Problem(
                    f"the store refused a command ({error}); allow the user in redis_url: &prm:* +@pubsub +time"
                ) from None
            if not away and time.monotonic() - since > _QUIET_START:
                away = True
                log.warning("The %s part is waiting for the store: %s", main.name, error)
            time.sleep(0.1 if unstarted else 0.5)
        except OSError as error:  # Such as a full disk. Ending the part would end its agents.
            log.warning("The %s part will try again: %s", main.name, error)
            time.sleep(1)
    with suppress(RedisError):
        ctx.ledger.beat(main.name, None)
        for pool in set(pools).difference(unstarted):
            pool.sign_off()


def _wait_for_box(pool: WorkerPool, me: str) -> None:
    """A dead service's pulse runs out. A live one's means that jobs would go to the wrong machine."""
    deadline = time.monotonic() + PULSE_LASTS + 2
    while (other := context().ledger.pulse(pool.name)) not in (None, me):
        if time.monotonic() > deadline:
            raise Problem(f"the box {context().ledger.box!r} is in use by {other}; give each service its own box")
        time.sleep(0.2)
