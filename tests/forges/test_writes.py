"""Writing through every adapter."""

import pytest

from tests.support.builders import Pull
from tests.support.dialects import DIALECTS
from tests.support.forge import is_write
from tests.support.server import Reply
from worker.forges.errors import ForgeError, Rejected, Unreachable

READY = "pr-status/ready"


def only(*dialects):
    return pytest.mark.parametrize("world", dialects, indirect=True)


@pytest.fixture(params=DIALECTS)
def world(request, make_world):
    world = make_world(request.param)
    world.forge.accepts_writes = True
    return world


@pytest.fixture
def pull(world):
    return world.forge.add(Pull(labels=["bug", "pr-status/needs-fix", "PR-Status/Old"]))


def test_a_comment_reads_back_as_ours_and_opens_no_thread(forge, pull):
    forge.add_comment(forge.read(123), "Done.")
    read = forge.read(123)
    assert [(comment.body, comment.is_mine) for comment in read.comments] == [("Done.", True)]
    assert all(thread.is_resolved for thread in forge.feedback(read).threads)


@only("github", "gitlab", "azure")
def test_a_comment_over_the_limit_is_rejected_in_the_forges_words(forge, pull):
    read = forge.read(123)
    forge.add_comment(read, "x" * forge.comment_limit)
    with pytest.raises(Rejected, match="too long"):
        forge.add_comment(read, "x" * (forge.comment_limit + 1))
    assert len(pull.notes) == 1


@pytest.mark.parametrize("answer", [Reply(status=502), Reply(status=303, headers={"Location": "/elsewhere"})])
def test_a_write_that_may_have_been_done_is_not_sent_again(world, forge, pull, answer):
    read = forge.read(123)
    world.forge.intercept = lambda request: world.forge.serve(request) and answer
    with pytest.raises(ForgeError):
        forge.add_comment(read, "Once.")
    assert sum(map(is_write, world.forge.requests)) == len(pull.notes) == 1


def test_a_thread_is_answered_and_resolved_where_the_forge_can(forge, pull):
    other, data = pull.thread("Other.", line=1), pull.thread("Why?")
    read = forge.read(123)
    thread = forge.feedback(read).threads[1]
    forge.reply(read, thread, "Because.")
    forge.resolve(read, thread)
    assert [note.body for note in data.notes] == (["Why?", "Because."] if thread.takes_replies else ["Why?"])
    assert (data.resolved, other.resolved) == (thread.takes_replies, False)
    assert thread.takes_replies == (forge.repo.forge != "gitea")


def test_a_status_replaces_the_others_and_is_written_once(world, forge, pull):
    stale = forge.read(123)
    forge.set_status(stale, READY)
    assert pull.labels == ["bug", READY]
    world.forge.accepted.clear()
    forge.set_status(stale, READY)
    assert world.forge.accepted == []


def test_a_status_in_another_letter_case_leaves_one_label(forge, pull):
    pull.labels = ["PR-Status/Ready"]
    forge.set_status(forge.read(123), READY)
    assert forge.read(123).statuses == ["ready"]


def test_a_status_that_failed_halfway_can_be_set_again(world, forge, pull):
    read = forge.read(123)
    world.forge.intercept = lambda request: is_write(request) and READY in pull.labels and Reply(status=503)
    with pytest.raises(Unreachable):
        forge.set_status(read, READY)
    assert {READY, "pr-status/needs-fix"} <= set(pull.labels)
    world.forge.intercept = lambda request: None
    forge.set_status(read, READY)
    assert pull.labels == ["bug", READY]


def test_only_an_open_pr_from_this_repository_is_found(world, forge):
    for decoy in (Pull(1, fork=True), Pull(2, state="closed"), Pull(3, branch="topic-2")):
        world.forge.add(decoy)
    assert forge.find_pull("topic") is None
    world.forge.add(Pull(4))
    assert forge.find_pull("topic") == 4


def test_a_pr_is_opened_once_with_as_much_description_as_fits(world, forge, tmp_path):
    (tmp_path / "refs/heads").mkdir(parents=True)
    (tmp_path / "refs/heads/topic").write_text("c" * 40)
    world.forge.bares["acme/widgets"] = tmp_path
    fitting = "x" * (forge.description_limit - 1)
    assert forge.open_pull("topic", forge.default_branch(), "Retry", fitting + "🙂 and more") == 123
    read = forge.read(123)
    assert (read.title, read.base, read.head) == ("Retry", "main", "c" * 40)
    assert world.forge.pulls["acme/widgets", 123].description == fitting
    with pytest.raises(Rejected, match="already exists"):
        forge.open_pull("topic", "main", "Retry", "")


@only("gitlab")
def test_gitlab_runs_a_quick_action_in_a_comment(forge, pull):
    forge.add_comment(forge.read(123), "Done.\n/close")
    assert (pull.state, pull.notes[0].body) == ("closed", "Done.\n")


@only("github")
def test_github_gets_a_second_between_writes_unless_it_is_on_loopback(forge):
    apis = ["https://api.github.com", "http://127.0.0.1:8000", "http://[::1]/api/v3", "http://localhost"]
    assert list(map(forge.write_gap, apis)) == [1, 0, 0, 0]
