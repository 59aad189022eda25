"""Review threads, requests for changes and who can push, through every adapter."""

import pytest

from tests.support.builders import Note
from tests.support.dialects import DIALECTS
from tests.support.reading import forge_of
from worker.forges.errors import TooLarge


@pytest.fixture(params=DIALECTS)
def world(request, make_world):
    return make_world(request.param)


def feedback_in(world):
    forge = forge_of(world)
    return forge.feedback(forge.read(123))


def login(author):
    return author.removesuffix("@example.com")


def test_a_read_tells_who_wrote_what(world, pull):
    pull.change(author="teammate", notes=[Note("Mine."), Note("Theirs.", trusted=False)])
    read = forge_of(world).read(123)
    assert login(read.author) == "teammate"
    assert [comment.is_mine for comment in read.comments] == [True, False]
    assert len({comment.id for comment in read.comments} - {""}) == 2


def test_threads_have_a_place_a_state_and_their_comments_in_order(world, pull):
    pull.comment("ship")
    pull.thread("Off by one.").notes.append(Note("Is it?"))
    pull.thread("A typo.", path="docs/b.md", line=9, resolved=True)
    threads = feedback_in(world).threads
    assert [(each.path, each.line, each.is_resolved) for each in threads] == [
        ("a.py", 3, False),
        ("docs/b.md", 9, True),
    ]
    assert [(each.body, each.is_mine) for each in threads[0].comments] == [("Off by one.", False), ("Is it?", True)]
    assert len({comment.id for thread in threads for comment in thread.comments}) == 3


def test_many_threads_and_a_long_one_are_read_whole(world, pull):
    texts = [str(number) for number in range(105)]
    for line, text in enumerate(texts, 1):
        pull.thread(text, line=line)
    pull.threads[0].notes += map(Note, texts[1:])
    threads = feedback_in(world).threads
    assert [thread.comments[0].body for thread in threads] == texts
    assert [comment.body for comment in threads[0].comments] == texts


def test_too_many_threads_are_refused(world, pull, monkeypatch):
    monkeypatch.setattr("worker.forges.feedback.MOST_THREADS", 2)
    for line in (1, 2):
        pull.thread("Hm.", line=line)
    assert len(feedback_in(world).threads) == 2
    pull.thread("Hm.")
    with pytest.raises(TooLarge, match="review threads"):
        feedback_in(world)


@pytest.mark.parametrize(("later", "stands"), [("commented", True), ("approved", False), ("dismissed", False)])
def test_a_request_for_changes_stands_until_its_author_has_another_opinion(world, pull, later, stands):
    pull.request_changes("Add a test.")
    [request] = feedback_in(world).requests
    assert login(request.author) == "teammate" and request.body in ("Add a test.", "")
    pull.reviews.append(Note("Later.", author="teammate", state=later))
    assert feedback_in(world).requests == ([request] if stands else [])


def test_only_a_teammate_can_push(world, pull):
    pull.thread("Mine.")
    pull.thread("Theirs.", line=4, author="outsider")
    pull.request_changes("No.", author="reporter")
    assert set(map(login, feedback_in(world).can_push)) == {"teammate"}


def test_the_author_of_a_plain_comment_can_push_too(world, pull):
    pull.notes = [Note("Hello.", author="teammate"), Note("Hello.", author="outsider")]
    assert set(map(login, feedback_in(world).can_push)) == {"teammate"}
