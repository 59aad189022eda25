import pytest

from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.settings import Settings
from enqueue.times import parse_duration, span
from tests.support.tools import ROOT

CLEAN = 'delay = "5m"\nforge = "gitea"\n\n[repos."github.com/acme/widgets"]\nauto_review = true\ndelay = "1h30m"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("PR_MONITOR_CONFIG", str(tmp_path / "config.toml"))

    def load(content):
        (tmp_path / "config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Config()

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n  "),
        CLEAN.replace("delay", "Delay").replace("repos", "REPOS").replace("auto_review", "Auto-Review"),
        CLEAN.replace("5m", " 5M ").replace("gitea", "Gitea "),
        CLEAN.replace("github.com/acme/widgets", " https://GitHub.com/Acme/Widgets.git"),
        CLEAN.replace("github.com/acme/widgets", "github.com/acme/"),
    ],
)
def test_a_file_as_people_save_it(load, saved):
    config = load(saved)
    own, other = config.for_repo("github.com/Acme/widgets"), config.for_repo("github.com/acme2/widgets")
    assert (own.delay, own.auto_review, other.delay, other.auto_review, other.forge) == (
        5400,
        True,
        300,
        False,
        "gitea",
    )


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (CLEAN.encode("utf-16-le"), "not valid TOML"),
        ("dealy = 5", "no setting 'dealy'; the nearest is 'delay'"),
        (CLEAN + "trusted_author = []", "no setting 'trusted_author'; the nearest is 'trusted_authors'"),
        ("delay = 5\nDelay = 6", "has delay twice"),
        ("delay = true", "delay: 'true' is not a duration"),
        ("isolate = True", "line 1"),
        ("repos = 1", "must be a table"),
        ('[repos."acme/widgets"]\ndelay = 1', "must start with the forge's host"),
        (CLEAN + "max_agents = 3", "max_agents is for the whole service"),
        ("max_agents = 0", "max_agents: Input should be greater"),
        ("daily_budget_usd = -1", "daily_budget_usd"),
        ("daily_budget_usd = false", "daily_budget_usd"),
        ('redis_url = "localhost"', "write it like redis://"),
        ('home = "state"', "absolute path"),
    ],
)
def test_a_fault_names_its_cause(load, saved, cause):
    with pytest.raises(Problem) as caught:
        load(saved)
    assert cause in str(caught.value) and "config.toml" in str(caught.value)


def test_the_environment_comes_first(load, monkeypatch):
    monkeypatch.setenv("PR_MONITOR_DELAY", "90")
    monkeypatch.setenv("PR_MONITOR_TRUSTED_AUTHORS", "a, b[bot]")
    monkeypatch.setenv("PR_MONITOR_AGENT_ARGS", "--model 'big one'")
    monkeypatch.setenv("PR_MONITOR_FIX_COMMAND", '["codex", "$fix {pr}"]')
    settings = load(CLEAN).for_repo("github.com/acme/widgets")
    assert (settings.delay, settings.trusted_authors) == (90, ["a", "b[bot]"])
    assert (settings.agent_args, settings.fix_command) == (["--model", "big one"], ["codex", "$fix {pr}"])


def test_a_misspelt_variable_is_named(load, monkeypatch):
    monkeypatch.setenv("PR_MONITOR_DAILY_BUDGET", "5")
    with pytest.raises(Problem, match="nearest is PR_MONITOR_DAILY_BUDGET_USD"):
        load("")


def test_nothing_is_read_from_the_current_folder(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("PR_MONITOR_DELAY=1")
    assert load("").settings.delay == 900


def test_every_setting_is_in_the_manual():
    manual = (ROOT / "docs/settings.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("15m", 900), ("1h30m", 5400), ("3d", 259200), ("0", 0), ("0.5", 0.5)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-5", "5x", "m", "1m1h", "1e9", "nan", "9999d", "\u0665m"])
def test_bad_durations(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


def test_spans():
    assert [span(s) for s in (-1, 45, 59.6, 899, 3600, 5400, 259200)] == ["0s", "45s", "1m", "15m", "1h", "1h30m", "3d"]


def tables(delays):
    return "".join(f'[repos."{name}"]\ndelay = {delay}\n' for name, delay in delays.items())


NAMES = {
    "github.com/acme/widgets": [
        "git@github.com:acme/widgets.git",
        "github.com:acme/widgets",
        "ssh://git@ssh.github.com:443/acme/widgets.git",
        "me:password@github.com/acme/widgets",
        "www.github.com/acme/widgets",
        "github.com/acme/*",
        "github.com/acme/wid*",
        "github.com/*/widgets",
        "https://github.com/acme/widgets/pull/7/files#diff",
        "https://github.com/acme/widgets?tab=readme",
    ],
    "dev.azure.com/org/My Project/widgets": [
        "https://org@dev.azure.com/org/My%20Project/_git/widgets/pullrequest/7?_a=files",
        "https://org.visualstudio.com/DefaultCollection/My%20Project/_git/widgets",
        "git@ssh.dev.azure.com:v3/org/My%20Project/widgets",
        "dev.azure.com/org/My Project/_git/*",
    ],
    "gitlab.com/acme/tools/widgets": [
        "https://www.gitlab.com/acme/tools/widgets/-/merge_requests/7",
        "gitlab.com/**/widgets",
    ],
    "git.example.com/acme/widgets": [
        "git.example.com:3000/acme",
        "www.git.example.com/acme/widgets",
        "*.example.com/acme",
        "https://git.example.com/acme/widgets/pulls/7",
        "https://git.example.com/acme/widgets/src/branch/main",
    ],
    "www.example.com/acme/widgets": ["www.example.com/acme"],
    "git.example.com/acme/tools/actions": ["git.example.com/acme/tools/actions"],
}


@pytest.mark.parametrize(("address", "name"), [(address, name) for address in NAMES for name in NAMES[address]])
def test_a_table_applies_to_what_its_name_means(load, address, name):
    config = load(tables({name: 7}))
    other = address.partition("/")[0] + "/other/tools/gadgets"
    assert (config.for_repo(address).delay, config.for_repo(other).delay) == (7, 900)


def test_a_repository_named_like_a_page_is_not_its_group(load):
    config = load(tables({"git.example.com/acme/tools/actions": 7}))
    assert config.for_repo("git.example.com/acme/tools/widgets").delay == 900


def test_patterns_combine_and_the_narrowest_wins(load):
    names = {"github.com/acme/api": 1, "github.com/acme/api*": 2, "github.com/acme": 3}
    config = load(tables(names) + '[repos."github.com/*/api-*"]\nauto_review = true\n')
    found = [config.for_repo(f"github.com/acme/{name}") for name in ("api", "api-v2", "web")]
    assert [(each.delay, each.auto_review) for each in found] == [(1, False), (2, True), (3, False)]


def test_tables_that_mean_the_same_are_merged_unless_they_disagree(load):
    second = '[repos."git@github.com:acme/widgets.git"]\nrun_budget_usd = 2\ndelay = '
    settings = load(f"{CLEAN}{second}5400").for_repo("github.com/acme/widgets")
    assert (settings.auto_review, settings.run_budget_usd, settings.delay) == (True, 2, 5400)
    with pytest.raises(Problem, match="give delay different values"):
        load(f"{CLEAN}{second}1")


@pytest.mark.parametrize("name", ["first.last@work:acme/widgets", "example.com:port/a", "[a.b", "localhost/srv/a"])
def test_an_odd_name_opens_and_applies_to_nothing_else(load, name):
    assert load(tables({name: 7})).for_repo("github.com/acme/widgets").delay == 900
