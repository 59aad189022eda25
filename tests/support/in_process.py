"""The product's code in the test's own process, which saves the second or two that new processes take to start."""

import gc
import io
import os
import threading
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from subprocess import CompletedProcess
from unittest import mock

import enqueue.command
from enqueue.errors import exit_status
from enqueue.ledger.connection import connect
from worker.cli.parser import make_parser
from worker.context import context
from worker.service.rq_adapter import Handlers, Scheduler, ThreadWorker

_one_at_a_time = threading.RLock()  # All threads share the environment.


@contextmanager
def as_a_new_process(environment):
    with _one_at_a_time, mock.patch.dict(os.environ, environment, clear=True):
        context.cache_clear()
        try:
            yield
        finally:
            context.cache_clear()


def run_command(environment, folder, words):
    """Like `subprocess.run`, for `pr-monitor` or `enqueue-monitor`."""
    output, errors = io.StringIO(), io.StringIO()
    with (
        as_a_new_process(environment),
        chdir(folder),
        mock.patch("sys.argv", words),
        redirect_stdout(output),
        redirect_stderr(errors),
    ):
        status = exit_status(enqueue.command.main if words[0] == "enqueue-monitor" else _pr_monitor)
    return CompletedProcess(words, status, output.getvalue(), errors.getvalue())


def _pr_monitor():
    args = make_parser().parse_args()
    try:
        return import_module(f"worker.cli.{args.command}").main(args)
    finally:
        gc.enable()  # `status` turns it off.


def work_off_due_jobs(environment):
    """One RQ worker for each queue takes them in turn. There is no watch, and no outbox is delivered."""
    failures = []
    handlers = Handlers(ThreadWorker.perform, lambda job, error: failures.append(error))
    with as_a_new_process(environment), connect(context().service) as connection:
        queues = [context().ledger.queues.named(name) for name in ("ticks", "runs", "notices")]
        Scheduler(queues, "in-process").enqueue_due_jobs()
        while queue := next((queue for queue in queues if queue.count), None):
            ThreadWorker(queue, "in-process", connection, handlers).work(burst=True, logging_level="ERROR")
            if failures:
                raise failures[0]
