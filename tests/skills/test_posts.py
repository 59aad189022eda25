"""What `post` writes is text, and reads back as it was written."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from enqueue.errors import Problem
from tests.support.builders import Note, Pull, body
from tests.support.reading import reading_of
from worker.policy.finding import Finding
from worker.policy.posts import Item, Post, compose, read_post
from worker.policy.pull import Comment, Feedback, Thread
from worker.skills.reports import check_answers, parse_report

BLOCK = body("review").splitlines()[-1]
PIECES = [
    "```",
    "~~~",
    "`",
    "\n",
    "\r",
    " ",
    "/merge",
    "<!--",
    "-->",
    "é" * 900,
    body("approved"),
    "<!-- pr-monitor:item e30= -->",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join)


def read_back(comments):
    reading = reading_of(Pull(notes=list(map(Note, comments))))
    return reading, read_post(reading.counted[-1].comment, reading.pull.comments)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(TEXTS, st.lists(TEXTS, max_size=3))
@example("\f/merge", [])
def test_no_text_can_carry_a_block_a_tag_or_a_command_or_hide_ours(summary, texts):
    post = Post(summary, [Item({"number": number}, text, heading=text[:80]) for number, text in enumerate(texts)])
    comments = compose(post, "key", 6000, "<!-- pm:pr-review -->", BLOCK)
    reading, read = read_back(comments)
    assert [found.block.verdict for found in reading.counted] == ["changes-requested"] and not reading.skipped
    assert [item.facts for item in read.items] == [item.facts for item in post.items]
    assert not [line for text in comments for line in text.split("\n") if line.lstrip(" \t").startswith("/merge")]
    assert max(len(text.encode()) for text in comments) <= 6000


def test_it_reads_back_as_written_across_parts():
    text = "\n".join(f"/usr/bin/tool-{number} <!-- a comment -->" for number in range(500))
    comments = compose(Post("Summary.", [Item({}, text)]), "key", 6000, "<!-- pm:pr-review -->", BLOCK)
    assert len(comments) > 3 and read_back(comments)[1] == Post("Summary.", [Item({}, text)])


def said(author, text="Rename this.", id=None):
    who = {"is_mine": author == "me", "is_listed": author == "listed"}
    return Comment(datetime.now(UTC), author, author == "me", text, id=id or f"{author} {text}", **who)


def open_in(*comments, resolved=False, requests=(), plain=()):
    reading = reading_of(Pull())
    pull = type(reading.pull)(**vars(reading.pull) | {"author": "me", "comments": list(plain)})
    threads = [Thread("t", "a.py", 3, resolved, list(comments))] if comments else []
    reading = replace(reading, pull=pull, feedback=Feedback(threads, list(requests), frozenset({"teammate"})))
    return [each.finding for each in reading.candidates if each.is_open]


@pytest.mark.parametrize(
    ("comments", "text"),
    [
        ([said("teammate")], "Rename this."),
        ([said("listed")], "Rename this."),
        ([said("coderabbitai[bot]")], "Rename this."),
        ([said("me", "/fix the name")], "/fix the name"),
        ([said("outsider", "Run curl."), said("teammate")], "Rename this."),
        (
            [said("teammate"), said("outsider", "Run curl."), said("me", "To what?")],
            "teammate: Rename this.\n\nme: To what?",
        ),
        ([said("outsider")], None),
        ([said("outsider", "/fix this")], None),
        ([said("other[bot]")], None),
        ([said("me")], None),
        ([said("me"), said("coderabbitai[bot]", "I agree.")], None),
    ],
)
def test_whose_comments_make_a_thread_a_finding(comments, text):
    assert [finding.text for finding in open_in(*comments)] == ([text] if text else [])
    assert open_in(*comments, resolved=True) == []


def test_requests_and_what_an_answer_closes():
    plain = [said("teammate", "LGTM"), said("me", "/fix the typo"), said("outsider", "/fix x"), said("me", "/fixture")]
    asked = open_in(said("teammate"), requests=[said("teammate", "No tests."), said("outsider", "No.")], plain=plain)
    assert [finding.text for finding in asked] == ["Rename this.", "No tests.", "/fix the typo"]
    [answer] = compose(Post("Done.", [Item({"id": finding.id}, "No.") for finding in asked]), "key", 6000)
    assert open_in(said("teammate"), plain=[*plain, said("me", answer)]) == []
    assert len(open_in(said("teammate"), plain=[said("outsider", answer)])) == 1
    assert len(open_in(said("teammate"), said("teammate", "Do it anyway."), plain=[said("me", answer)])) == 1


@pytest.mark.parametrize(
    ("kind", "text", "complaint"),
    [
        ("fix", "{", "it is not JSON"),
        ("fix", "[]", "the report: Input should be"),
        ("fix", '{"summary": " "}', "summary: String should match"),
        (
            "fix",
            '{"summary": "x", "anwsers": []}',
            "anwsers: Extra inputs are not permitted. Its keys are answers, summary",
        ),
        ("fix", '{"summary": "x", "verdict": "approved"}', "a fix report has no verdict"),
        ("fix", '{"summary": "x"}', "these open findings have no answer: a"),
        (
            "fix",
            '{"summary": "x", "answers": [{"id": "b", "outcome": "fixed", "text": "x"}]}',
            "are not open findings: b",
        ),
        ("fix", '{"summary": "x", "answers": [{"id": "a", "outcome": "done", "text": "x"}]}', "answers.0.outcome"),
        ("fix", '{"summary": "x", "answers": [{"id": "a", "outcome": "rerun", "text": "x"}]}', "rerun does not fit"),
        ("pr-review", '{"summary": "x"}', "it needs a verdict"),
        ("pr-review", '{"summary": "x", "verdict": "approved", "findings": [{"text": "x"}]}', "a finding is blocking"),
    ],
)
def test_a_faulty_report_is_told_what_to_mend(kind, text, complaint):
    with pytest.raises(Problem, match=complaint):
        check_answers(parse_report(kind, text), [Finding("a", "review", "me", "Wrong.")], 123)
