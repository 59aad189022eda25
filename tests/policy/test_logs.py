"""The logs here are made up, in the style of each runner."""

import pytest

from enqueue.text import keep_secret
from worker.policy.logs import END_IS_MISSING, MOST_CHARACTERS, around_the_failure

STAMP = "2026-03-01T10:00:00.1234567Z "
TRACEBACK = [
    "Traceback (most recent call last):",
    '  File "upload.py", line 9, in upload',
    "\tsend(part)",
    "\x1b[1;31mTimeoutError\x1b[0m: part 3 was never sent",
]


def noise(what, count=1000):
    return [f"{what} {number} of {count}" for number in range(count)]


def github(output):
    lines = ["##[group]Run make test", "make test", "##[endgroup]", *output]
    lines += ["##[error]Process completed with exit code 2.", "##[group]Run upload-report", *noise("clean-up")]
    lines += ["Post job cleanup.", *noise("clean-up"), "##[error]The clean-up could not save the cache."]
    return "\ufeff" + "".join(f"{STAMP}{line}\n" for line in lines)


def gitlab(output, stamp=""):
    lines = ["section_start:1772359200:step_script[collapsed=true]\r\x1b[0K\x1b[0K\x1b[36;1mExecuting\x1b[0;m", *output]
    lines += [
        "section_end:1772359260:step_script\r\x1b[0Ksection_start:1772359260:after_script\r\x1b[0KRunning after_script"
    ]
    lines += [
        *noise("clean-up"),
        "error: clean-up found nothing",
        "\x1b[31;1mERROR: Job failed: exit code 2",
        "\x1b[0;m",
    ]
    return "".join(f"{stamp}{line}\n" for line in lines)


def azure(output):
    lines = ["##[section]Starting: Test", *output, "##[error]Bash ended with exit code 2."]
    lines += ["##[section]Finishing: Test", "##[section]Starting: Finalize Job", *noise("clean-up")]
    return "".join(f"{STAMP}{line}\r\n" for line in lines)


@pytest.mark.parametrize("runner", [github, gitlab, lambda output: gitlab(output, STAMP + "01O "), azure])
def test_it_shows_the_failure_and_how_its_step_ended_but_no_clean_up(runner):
    shown = around_the_failure(runner([*noise("installing"), *TRACEBACK, *noise("passed")]))
    traceback = '\nTraceback (most recent call last):\n  File "upload.py", line 9, in upload\n    send(part)\n'
    assert f"{traceback}TimeoutError: part 3 was never sent\n" in shown
    assert "\npassed 999 of 1000\n" in shown and "exit code 2" in shown and "\n[...]\n" in shown
    assert not [litter for litter in ("clean-up", "\x1b", "\r", "2026-", "section_", "01O") if litter in shown]
    assert MOST_CHARACTERS - 100 < len(shown) <= MOST_CHARACTERS


def test_of_many_failures_it_shows_the_first_and_the_summary():
    failures = [f"FAILED tests/test_upload.py::test_{number}" for number in range(2000)]
    shown = around_the_failure(github([*noise("installing"), *failures, "2000 failed in 3s"]))
    assert "::test_0\n" in shown and "2000 failed in 3s" in shown and len(shown) <= MOST_CHARACTERS


def test_an_error_in_the_clean_up_counts_when_there_is_no_other():
    log = [*noise("passed"), "Post job cleanup.", "##[error]No space left:", "on /cache", "##[group]Next", *noise("x")]
    assert around_the_failure("\n".join(log)).endswith("##[error]No space left:\non /cache")


def test_without_a_sign_of_failure_it_shows_the_end():
    assert around_the_failure("\n".join(noise("step"))).endswith("step 998 of 1000\nstep 999 of 1000")
    assert around_the_failure("") == ""


def test_it_says_when_the_end_is_missing():
    note = f"{END_IS_MISSING} it is over 256 MB."
    assert around_the_failure(github(TRACEBACK) + note).endswith(f"exit code 2.\n[...]\n{note}")


def test_only_what_a_terminal_would_display_is_left():
    for sent, shown in {
        "10%\r50%\r\x1b[2K100%\r\n": "100%",
        "\x1b]8;;https://example.com\x1b\\docs\x1b]8;;\x1b\\ \x1b]0;title\x07here": "docs here",
        "\x1b]0;never ended\nnext": "next",
        "a\x00\x07\x08b\x1b(B\x1b[?25l\x9b1mc\x1b": "abc",
        f"{STAMP}\n{STAMP.strip()}\r\n{STAMP}  indented at {STAMP}x": f"  indented at {STAMP}x",
    }.items():
        assert around_the_failure(sent) == shown


def test_secrets_are_hidden_even_in_colour_or_where_a_line_is_cut():
    keep_secret("hush-0123456789")
    log = f"hush-\x1b[1m0123456789\n{'x' * 240}hush-0123456789{'y' * 9000}\nGET https://me:pw@a.example/?token=abc"
    first, long, last = around_the_failure(log).splitlines()
    assert (first, last) == ("***", "GET https://a.example/?token=***")
    assert "hush" not in long and len(long) < 600


def test_a_megabyte_of_anything_gives_a_short_text():
    """A step that took quadratic time would not end."""
    for piece in ("\x1b]", "\x1b[1", "\r", " ", "a", "error A", "section_start:1:a[", "a://", "##[error]\n"):
        assert len(around_the_failure(piece * (2**20 // len(piece)) + ".")) <= MOST_CHARACTERS
