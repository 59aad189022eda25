"""`pr-monitor doctor`. The store is checked from here; the rest is checked inside the running service."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress

from redis import RedisError, ResponseError
from rq.job import JobStatus

from enqueue.checkout import NoCheckout, find_checkout
from enqueue.errors import Problem
from enqueue.programs import git
from enqueue.times import DAY
from worker.agent.installers import install_command
from worker.cli.terminal import mark, paint, paragraph
from worker.context import context
from worker.service.private_store import find_servers, require_server
from worker.service.store_version import require_new_server
from worker.setup.doctor_checks import CheckResult, doctor_checks, hooks_result
from worker.setup.folder_access import refused_folders
from worker.view.health import health

_PATIENCE = 120


def main(args: Namespace) -> int:
    faults = 0
    for name, ok, detail in _results(args):
        first, *rest = paragraph(detail, indent=14, style="dim" if ok else "none")
        print(f"{mark(ok)} {name:12}{first[14:]}", *rest, sep="\n", flush=True)
        faults += not ok
    print("\n" + paint(f"{faults} to mend." if faults else "All is well.", "bold"))
    return int(faults > 0)


def _results(args: Namespace) -> Iterator[CheckResult]:
    ctx = context()
    path = ctx.config.path
    yield CheckResult("config", True, str(path) if path.exists() else f"The defaults; there is no {path}")
    yield _store()
    fault = health(ctx.ledger)
    yield CheckResult("service", not fault, fault or "The scheduler, the tick workers and the run workers are alive.")
    checkout, top = None, None
    try:
        checkout = find_checkout(args.folder, args.remote, ctx.config).model_dump()
        top = git(args.folder, "rev-parse", "--show-toplevel")
    except NoCheckout:
        yield CheckResult("checkout", True, "None here. Run this in one to check its token, git and skills too.")
    except Problem as problem:
        yield CheckResult("checkout", False, str(problem))
    if checkout and top:
        yield hooks_result(checkout, top)
    if fault:
        yield CheckResult("note", True, "What follows is for this shell, as the service could not be asked.")
        yield from doctor_checks(checkout, top)
    else:
        yield from ask_service(refused_folders, top) or ask_service(doctor_checks, checkout, top)


def _store() -> CheckResult:
    ctx = context()
    try:
        require_new_server(ctx.ledger.redis)
        durable = ctx.ledger.redis.info("persistence")["aof_enabled"]
        with suppress(ResponseError):  # A hosted Redis may not allow CONFIG.
            durable = durable and ctx.ledger.redis.config_get("appendfsync")["appendfsync"] == "always"
    except Problem as problem:
        return CheckResult("store", False, str(problem))
    except RedisError as error:
        return CheckResult("store", False, _why_the_store_is_away(error))
    if not durable:
        return CheckResult(
            "store", False, "A crash could lose claims. Give Redis appendonly yes and appendfsync always."
        )
    return CheckResult("store", True, "It answers, and is durable.")


def _why_the_store_is_away(error: RedisError) -> str:
    if context().service.redis_url:
        return f"Start your Redis, or correct redis_url. It gave: {error}"
    if not find_servers():
        return f"There is no Redis or Valkey on PATH. Run {install_command()}"
    try:
        require_server()
    except Problem as problem:
        return str(problem)
    return "It is not running. Start it with: pr-monitor up"


def ask_service(checks: Callable[..., list[CheckResult]], *arguments: object) -> list[CheckResult]:
    with suppress(RedisError):
        job = (
            context()
            .ledger.queues.named("notices")
            .enqueue_call(
                checks,
                args=arguments,
                description="doctor",
                result_ttl=60,
                failure_ttl=60,
                at_front=True,
                timeout=DAY,
            )
        )
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline and job.get_status() != JobStatus.FAILED:
            if (found := job.return_value(refresh=True)) is not None:
                return [CheckResult(*result) for result in found]
            if job.get_status() == JobStatus.STARTED and context().ledger.pulse("ticks"):
                deadline = time.monotonic() + _PATIENCE  # A first set-up takes as long as it takes.
            time.sleep(0.1)
    return [CheckResult("service", False, "It did not carry out the checks. See its log.")]
