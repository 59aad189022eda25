"""Coverage-guided fuzzing of the block reader: `python -m tests.support.fuzz -max_total_time=120`."""

import base64
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["worker"]):
    from tests.support.builders import Note, Pull, decision_cases
    from tests.support.reading import reading_of, settings_of
    from worker.policy.blocks import encode
    from worker.policy.decision import decide


def one_input(data):
    """The bytes are tried both as a comment and as a block's payload. Whatever counts must survive rewriting."""
    wrapped = f"<!-- pm:fix -->\n<!-- widgets-pr-meta:v1 {base64.b64encode(data).decode()} -->"
    reading = reading_of(Pull(notes=[Note(data.decode(errors="surrogateescape")), Note(wrapped)]))
    decide(reading, "fix", settings_of())
    for block in (found.block for found in reading.counted):
        line = encode(block.schema_name.removesuffix("-pr-meta/v1"), block.model_dump(by_alias=True), block.cycle.round)
        assert reading_of(Pull(notes=[Note(f"<!-- pm:fix -->{line}")])).newest.idempotency_key == block.idempotency_key


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        bodies = {comment["body"] for case in decision_cases() for comment in case["comments"]}
        payloads = {base64.b64decode(found) for text in bodies for found in re.findall(r"v1 ((?:[\w+/=]{4})+) ", text)}
        for number, seed in enumerate(sorted(payloads | {text.encode() for text in bodies})):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, "-seed=1", corpus], one_input)
        atheris.Fuzz()
