import graphql
import pytest

from tests.support.builders import Pull
from tests.support.reading import forge_of, state_through
from tests.support.server import Reply
from tests.support.tools import need
from worker.forges.errors import Unreachable
from worker.forges.github_answers import LONG_THREAD_QUERY, QUERY, QUERY_WITH_THREADS, THREADS_QUERY
from worker.forges.github_writes import REPLY, RESOLVE


def test_every_document_fits_githubs_published_schema():
    schema = graphql.build_schema(need("@octokit/graphql-schema/schema.graphql").read_text("utf-8"), assume_valid=True)
    for document in (QUERY, QUERY_WITH_THREADS, THREADS_QUERY, LONG_THREAD_QUERY, REPLY, RESOLVE):
        assert graphql.validate(schema, graphql.parse(document)) == []


def test_a_reviews_word_on_push_rights_outweighs_membership(world):
    pull = world.forge.add(Pull())
    pull.thread("Hm.", author="reader").notes[0].extra = {"authorAssociation": "MEMBER"}
    pull.thread("A bug.", author="checker[bot]")
    pull.thread("A draft.").notes[0].state = "pending"
    forge = forge_of(world)
    feedback = forge.feedback(forge.read(123))
    assert [thread.comments[0].author for thread in feedback.threads] == ["reader", "checker[bot]"]
    assert not feedback.can_push


BOT, PERSON = ({"author": {"__typename": kind, "login": "reviewer"}} for kind in ("Bot", "User"))


@pytest.mark.parametrize(
    ("fields", "listed", "trusted"),
    [
        *[({"authorAssociation": name}, [], True) for name in ("OWNER", "MEMBER", "COLLABORATOR")],
        ({"authorAssociation": "CONTRIBUTOR"}, [], False),
        ({"authorAssociation": "MEMBER", "author": None}, [], False),
        (BOT, ["reviewer[bot]"], True),
        (BOT, ["reviewer"], False),
        (PERSON, ["reviewer[bot]"], False),
    ],
)
def test_who_is_trusted(world, fields, listed, trusted):
    world.configure(trusted_authors=listed)
    world.forge.add(Pull().step("review", trusted=False, extra=fields))
    assert state_through(forge_of(world)) == ("fix gate-passed" if trusted else "hold no-block")


def test_an_error_beside_partial_data_fails_the_read(world):
    world.forge.add(Pull())
    errors = [{"type": "NOT_FOUND", "path": ["repository", "pullRequest", "comments"], "message": "lost"}]
    world.forge.intercept = lambda r: Reply(world.forge.dialect.answer(r, world.forge.pulls) | {"errors": errors})
    with pytest.raises(Unreachable, match="lost"):
        forge_of(world).read(123)


def test_an_enterprise_server_needs_only_its_forge_named(world, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", world.env["GH_TOKEN"])
    world.git("remote", "set-url", "origin", f"{world.forge.url}/acme/widgets.git")
    world.configure(repos={"127.0.0.1": {"forge": "github"}})
    world.forge.add(Pull().step("review"))
    assert state_through(forge_of(world)) == "fix gate-passed"
    assert world.forge.requests[0].path == "/api/graphql"
