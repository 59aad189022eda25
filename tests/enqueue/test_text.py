import pytest

from enqueue.text import plain


@pytest.mark.parametrize(
    "message",
    [
        "fatal: unable to access 'https://example.com/a/b.git?{}/': The requested URL returned error: 500",
        "fatal: repository 'https://example.com/a/b?{}/' not found",
        "fatal: https://example.com/a/b?{}/info/refs not valid: is this a git repository?",
        "error: failed to push some refs to 'https://example.com/a/b?{}'",
        "warning: redirecting to https://example.com/a/b?{}",
        "Done.\nTo https://example.com/a/b?{}\n ! [rejected]",
        "git fetch: error: no answer from https://example.com/a/b?{}",
        "I ran git clone --depth 1 https://example.com/a/b?{} first.",
        "It is at https://me:pw@example.com/a/b.git?{}.",
        "It is at https://dev.azure.com/org/project/_git/b?{}.",
        "It is at ssh://example.com/a/b?{}.",
    ],
)
@pytest.mark.parametrize("query", ["private_token=hunter2", "x=1&k=hunter2", "hunter2"])
def test_the_query_of_a_remote_is_hidden(message, query):
    shown = plain(message.format(query))
    assert "hunter2" not in shown and "?***" in shown
    assert plain(shown) == shown


@pytest.mark.parametrize(
    "line",
    [
        "See https://github.com/acme/widgets/pull/7/files?diff=split&w=1#r12.",
        "The error: [docs](https://example.com/search?q=git+fetch&page=2), and 'https://example.com/?v=1'",
        "https://dev.azure.com/org/project/_git/widgets?path=/a.py&version=GBmain",
        "https://dev.azure.com/org/project/_git/widgets/pullrequest/7?discussionId=3",
        "Is it https://github.com/acme/widgets.git?",
    ],
)
def test_an_ordinary_url_stays_usable(line):
    assert plain(line) == line


def test_a_parameter_named_as_a_secret_is_hidden_in_any_url():
    assert plain("(https://example.com/a?access_token=hunter2&b=1)") == "(https://example.com/a?access_token=***&b=1)"
