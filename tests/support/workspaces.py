"""Real workspaces without the service, for the tests of what is in them."""

import time
from contextlib import contextmanager

from enqueue.checkout import find_checkout
from enqueue.config import Config
from tests.support.reading import reading_of
from worker.workspace.checkout import UserCheckout
from worker.workspace.guards import LocalWork
from worker.workspace.pool import lease
from worker.workspace.prepare import prepare


def checkout_of(world, folder=None):
    return find_checkout(str(folder or world.checkout), None, Config())


def local_work(world, pull, folder=None):
    checkout = checkout_of(world, folder)
    return LocalWork(UserCheckout.of(checkout, checkout.remote), reading_of(pull).branch)


@contextmanager
def prepared(world, pull, folder=None):
    """The workspace that a run on this PR would get, for as long as the run would have it."""
    repo = checkout_of(world, folder).repo
    with lease(world.home, repo, f"{repo.name}#{pull.number}", [pull.head], lambda _: False) as leased:
        with world.witness.watching():
            prepare(
                leased.workspace, checkout_of(world, folder), local_work(world, pull, folder), progress=lambda _: None
            )
        leased.workspace.hand_over()
        yield leased.workspace


def workspace_for(world, pull, folder=None):
    with prepared(world, pull, folder) as workspace:
        return workspace.path


def with_submodule(world):
    """Gives the checkout's main branch a submodule at vendor/lib, and returns the repository that it is from."""
    world.git("config", "--global", "protocol.file.allow", "always")
    library = world.root / f"lib-{time.time_ns()}"
    world.git("init", "-q", library)
    world.commit(library, "lib.txt", "v1\n")
    world.git("submodule", "-q", "add", library, "vendor/lib")
    world.git("commit", "-qm", "Add the library")
    world.git("push", "-q")
    return library
