import base64
import json
import re
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.builders import Note, Pull, body
from tests.support.reading import reading_of

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
VALID = body("review")
PAYLOAD = re.search(r"v1 (\S+)", VALID)[1]
FACTS = json.loads(base64.b64decode(PAYLOAD))
PROSE = st.text(st.characters(exclude_characters="`~"))
MARKER, *_, BLOCK = VALID.splitlines()
SHOWN = "it is only shown, in a code fence or code span"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 200) | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def read(text):
    return reading_of(Pull(notes=[Note(text)]))


def with_change(path, value):
    facts = place = json.loads(json.dumps(FACTS))
    for key in path[:-1]:
        place = place[key]
    old, place[path[-1]] = place.get(path[-1]), value
    return old, VALID.replace(PAYLOAD, base64.b64encode(json.dumps(facts).encode()).decode())


@seeded
@given(st.lists(st.sampled_from(["<!--", "-->", " ", "\n", ">", "a-pr-meta:v1", "<!-- pm:fix -->", "QUJD"]) | PROSE))
def test_noise_never_counts_and_never_hides_a_block(pieces):
    noise = "".join(pieces)
    assert not read(noise).counted
    assert len(read(f"{noise}\n{VALID}{noise}").counted) == 1


BOUND = [(key,) for key in ("schema", "repo", "pr", "kind", "phase", "verdict", "tool", "headSha", "idempotencyKey")]
BOUND += [("ci",), ("oos",), *((group, key) for group in ("next", "cycle") for key in FACTS[group])]


@seeded
@given(st.sampled_from(BOUND), JSON)
def test_a_block_with_one_fact_changed_does_not_count(path, value):
    old, text = with_change(path, value)
    assert bool(read(text).counted) == (json.dumps(old) == json.dumps(value))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("pr",), 123.0),
        (("cycle", "maxRounds"), 3.0),
        (("cycle", "exhausted"), 0),
        (("findings", "total"), True),
        (("findings", "byP", "p4"), 0),
        (("baseRef",), ""),
        (("session",), 7),
        (("base_ref",), "main"),
        (("schema_name",), "widgets-pr-meta/v1"),
        (("findings", "by_p"), FACTS["findings"]["byP"]),
    ],
)
def test_types_and_keys_are_strict(path, value):
    reading = read(with_change(path, value)[1])
    assert not reading.counted and "not canonical" in reading.skipped[0].cause


@pytest.mark.parametrize("quote", ["> ", ">", "   > > ", "text\r> ", "\t>", "- > ", "1. > "])
def test_a_quoted_block_is_skipped(quote):
    assert [s.cause for s in read(VALID.replace("<!-- widgets", f"{quote}<!-- widgets")).skipped] == ["it is quoted"]


def test_a_quotation_on_an_earlier_line_or_later_in_the_line_does_not_matter():
    assert read("> earlier\n" + VALID.replace("<!-- widgets", "a > b <!-- widgets")).counted


@pytest.mark.parametrize(
    "near_miss", ["<!-- a-pr-meta:v1 ", "<!--", "-pr-meta:v1", " ", "\n", "- ", "<!-- a-pr-meta:v1 AAAA -->"]
)
def test_a_megabyte_of_near_misses_is_read(near_miss):
    assert len(read(f"<!-- {near_miss * (2**20 // len(near_miss))}\n{VALID}").counted) == 1


@pytest.mark.parametrize(
    "code",
    [
        "```\n{}\n```",
        "~~~markdown\n{}\n~~~~",
        "```\r\n\r\n{}\r\n```  \r\n",
        "    ```\n    {}\n    ```",
        "- ```\n  {}\n  ```",
        "1. Like so:\n\n   ```html\n   {}\n   ```",
        "````\n```\n{}\n```\n````",
        "```\n~~~\n{}\n```",
        "```\n- item\n    ```\n    {}\n    ```\n```",
        "~~~~~~\n\n```\n{}\n```",
        "`{}`",
        "```{}```",
        "See `` ` {} ``.",
        "A span `over\ntwo lines {}`",
        "\\\\`{}`",
    ],
)
def test_a_block_in_code_is_only_shown(code):
    shown = code.format(body("ship").splitlines()[-1])
    for text in (f"{shown}\n{VALID}", f"{VALID}{shown}"):
        reading = read(text)
        assert [found.block.kind for found in reading.counted] == ["pr-review"]
        assert [skipped.cause for skipped in reading.skipped] == [SHOWN]


@pytest.mark.parametrize(
    "text",
    [
        "```\n{}",
        "````\n{}\n```",
        "```\n{}\n~~~",
        "```\n{}\n``` and more",
        "```\na\n```\n{}\n```\nb\n```",
        "`a` {} `b`",
        "A stray `\n{}\nand another `",
        "A stray `\n\ntext {} `",
        "- a stray `\n- {} `",
        "`` {} `",
        "\\` {} `",
    ],
)
def test_a_block_beside_code_or_in_unclosed_code_counts(text):
    assert len(read(f"{MARKER}\n\n{text.format(BLOCK)}").counted) == 1


@pytest.mark.parametrize("code", ["`{}`", "```\n{}\n```"])
def test_a_marker_in_code_is_only_shown(code):
    reading = read(f"{code.format(MARKER)}\n{BLOCK}")
    assert not reading.counted and "marker is only shown" in reading.skipped[0].cause


def megabyte_of(piece):
    return piece * (2**20 // len(piece))


BACKTICKS = {
    piece: megabyte_of(piece) for piece in ("`", "` ", "```a\n", "~~~\n", "`\n\n", "\\", "\\`", "```\n\t```\n")
}
BACKTICKS["ever longer runs"] = " ".join("`" * length for length in range(1, 1450))
BACKTICKS["ever shorter fences"] = "\n".join("`" * length for length in range(1450, 2, -1))


@pytest.mark.parametrize("name", BACKTICKS)
def test_a_block_after_a_megabyte_of_backticks_counts(name):
    assert len(read(f"`{BACKTICKS[name]}\n{VALID}").counted) == 1


def test_a_block_under_another_name_of_the_repository_counts():
    pull = Pull(notes=[Note(body("review", repo="Acme/Old")), Note(body("review", repo="acme/old", pr=7))])
    assert not reading_of(pull).counted
    reading = reading_of(pull, other_names=["acme/old"])
    assert [found.block.pr for found in reading.counted] == [123]
    assert [skipped.cause for skipped in reading.skipped] == ["it belongs to acme/old#7"]


def stamp(second):
    return second and f"2026-06-01T09:00:{second}Z"


def note(step, round, created, edited=None):
    return Note(body(step, round=round), created_at=stamp(created), edited_at=stamp(edited))


@pytest.mark.parametrize(
    ("notes", "order"),
    [
        ([("check", 1, "10", "30"), ("fix", 1, "20")], ["fix 20", "check 30"]),
        ([("check", 1, "10", "20"), ("fix", 1, "20")], ["fix 20", "check 20"]),
        ([("check", 1, "10", "20"), ("fix", 1, "20.5")], ["fix 20.5", "check 20.5"]),
        ([("check", 1, "10", "20.2"), ("fix", 1, "20.5")], ["check 10", "fix 20.5"]),
        ([("check", 1, "10", "15"), ("fix", 1, "20")], ["check 10", "fix 20"]),
        ([("check", 1, "20"), ("fix", 1, "20")], ["check 20", "fix 20"]),
        ([("review", 0, "10", "30"), ("fix", 1, "20")], ["review 10", "fix 20"]),
        ([("ship", 0, "10", "30"), ("review", 0, "20")], ["ship 10", "review 20"]),
        ([("fix", 1, "10"), ("check", 1, "20", "40"), ("ready", 1, "30")], ["fix 10", "check 20", "check 30"]),
        ([("check", 1, "10", "40"), ("fix", 1, "20"), ("fix", 2, "30")], ["fix 20", "check 30", "fix 30"]),
    ],
)
def test_an_edit_moves_a_review_only_past_the_fix_of_its_own_round(notes, order):
    counted = reading_of(Pull(notes=[note(*facts) for facts in notes])).counted
    expected = [(phase, datetime.fromisoformat(stamp(second))) for phase, second in map(str.split, order)]
    assert [(found.block.phase, found.at) for found in counted] == expected


def test_an_edit_does_not_change_a_blocks_identity():
    def identities(edited):
        pull = Pull(notes=[note("check", 1, "10", edited), note("fix", 1, "20")])
        return {found.identity for found in reading_of(pull).counted}

    assert identities("30") == identities(None)
