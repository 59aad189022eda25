"""A repository is the same after a rename, and no other repository passes for it."""

import time

import pytest

from tests.support.builders import Note, Pull, body
from tests.support.dialects import DIALECTS
from tests.support.reading import forge_of, state_through
from tests.support.server import Reply
from worker.forges.errors import NotFound, Unreachable

OLD, NEW = "acme/widgets", "Moved/widgets"  # Azure follows only a change of the first part.


@pytest.fixture(params=DIALECTS)
def world(request, make_world):
    return make_world(request.param)


@pytest.fixture
def renamed(world):
    pull = world.forge.add(Pull().step("review"))
    world.forge.rename(OLD, NEW)
    return pull


def asks_for(request, word):
    return word in request.path or word.encode() in request.body


def requests_for(world, word):
    return sum(asks_for(request, word) for request in world.forge.requests)


def test_the_id_outlasts_a_rename_and_is_no_other_repositorys(world):
    world.forge.add(Pull())
    world.forge.add(Pull(7, "acme/other"))
    before = forge_of(world).read(123)
    world.forge.rename(OLD, NEW)
    assert before.repo_id.startswith(world.forge.url.removeprefix("http://") + "/")
    assert before.repo_id == forge_of(world, NEW).read(123).repo_id != forge_of(world, "acme/other").read(7).repo_id
    assert before.other_names == set()


def test_a_remote_with_the_old_name_still_works(world, renamed):
    forge = forge_of(world)
    pull = forge.read(123)
    assert (pull.repo, pull.other_names) == (NEW, {OLD})
    assert state_through(forge) == "fix gate-passed"
    assert forge.glance([123])[123].digest == pull.digest


def test_the_forge_confirms_an_old_name_once_an_hour(world, renamed, monkeypatch):
    forge = forge_of(world, NEW)
    assert state_through(forge) == state_through(forge) == "fix gate-passed"
    assert requests_for(world, "acme") == 1
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)
    assert forge.read(123).other_names == {OLD}
    assert requests_for(world, "acme") == 2


def test_a_known_name_needs_no_request(world, renamed):
    assert forge_of(world, NEW).read(123, ["Acme/Widgets", NEW]).other_names == {OLD}
    assert requests_for(world, "acme") == 0


def test_a_new_repository_with_the_old_name_is_another(world, renamed):
    on_azure = world.forge.dialect.HOST == "dev.azure.com"  # There no two repositories share a PR number.
    world.forge.add(Pull(124 if on_azure else 123))
    assert state_through(forge_of(world, NEW)) == "hold no-block"


def test_a_refusal_for_the_old_name_means_no(world, renamed):
    world.forge.intercept = lambda request: asks_for(request, "acme") and Reply({"message": "Forbidden"}, 403)
    assert state_through(forge_of(world, NEW)) == "hold no-block"


def test_an_outage_for_the_old_name_fails_the_read_and_is_not_remembered(world, renamed):
    forge = forge_of(world, NEW)
    world.forge.intercept = lambda request: asks_for(request, "acme") and Reply(b"", 502)
    with pytest.raises(Unreachable):
        forge.read(123)
    world.forge.intercept = lambda _: None
    assert state_through(forge) == "fix gate-passed"


def test_a_read_asks_about_three_names_at_most(world):
    world.forge.add(Pull(notes=[Note(body("review", repo=f"stranger/r{index}")) for index in range(5)]))
    forge = forge_of(world)
    for asked in (3, 5, 5):
        assert forge.read(123).other_names == set()
        assert requests_for(world, "stranger") == asked


def test_no_request_is_made_for_a_block_that_could_not_count(world):
    block = body("review", repo="stranger/widgets")
    notes = [Note(block, trusted=False), Note(f"```\n{block}```"), Note(body("review", repo="stranger/widgets", pr=7))]
    notes += [Note(body("review", repo=name)) for name in ("stranger", "../stranger", "stranger/a?b")]
    world.forge.add(Pull(notes=notes))
    assert forge_of(world).read(123).other_names == set()
    assert requests_for(world, "stranger") == 0


def test_on_azure_a_repositorys_old_name_is_gone(make_world):
    world = make_world("azure")
    world.forge.add(Pull().step("review"))
    world.forge.rename(OLD, "acme/gadgets")
    with pytest.raises(NotFound):
        forge_of(world).read(123)
    assert forge_of(world, "acme/gadgets").read(123).other_names == set()
