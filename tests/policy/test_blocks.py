import base64
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.builders import Note, Pull, body
from tests.support.reading import reading_of

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
VALID = body("review")
PAYLOAD = re.search(r"v1 (\S+)", VALID)[1]
FACTS = json.loads(base64.b64decode(PAYLOAD))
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
@given(
    st.lists(st.sampled_from(["<!--", "-->", " ", "\n", ">", "a-pr-meta:v1", "<!-- pm:fix -->", "QUJD"]) | st.text())
)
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
