"""The pages in the test's own process, for the tests that need no browser."""

from contextlib import contextmanager

from tests.support.in_process import as_a_new_process
from worker import dashboard
from worker.context import context
from worker.web.app import create_app

PR = "/pr/github.com/acme/widgets/123"


@contextmanager
def pages_of(world):
    """A client, whose `key` has the headers that unlock the pages."""
    with as_a_new_process(world.env):
        client = create_app(context().service).test_client()
        key = client.post("/key", headers={"Ticket": dashboard.new_ticket(world.home)}).text
        client.key = {"Authorization": f"Bearer {key}"}
        yield client
