"""What a person or an earlier agent left in a file does not keep a built-in skill from starting."""

import json

import pytest

from worker.agent.claude_settings import carried_over
from worker.agent.sandbox import copy_registry_settings


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))


@pytest.mark.parametrize("odd", [None, True, ["A"]])
def test_a_claude_setting_of_another_type_is_left_out_and_the_rest_is_kept(tmp_path, odd):
    for name, settings in {
        "claude/settings.json": {"env": {"A": "1"}},
        ".claude/settings.local.json": {"env": odd, "hooks": odd, "permissions": {"deny": ["Read(.env)"]}},
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(json.dumps(settings))

    assert carried_over(tmp_path) == {"permissions": {"deny": ["Read(.env)"]}, "hooks": {}, "env": {"A": "1"}}


@pytest.mark.parametrize(
    "leave",
    [
        pytest.param(lambda cargo, outside: cargo.symlink_to(outside), id="a link"),
        pytest.param(lambda cargo, outside: cargo.symlink_to(outside / "gone"), id="a broken link"),
        pytest.param(lambda cargo, outside: cargo.touch(), id="a file"),
        pytest.param(lambda cargo, outside: (cargo / "config.toml").mkdir(parents=True), id="a folder"),
    ],
)
def test_cargos_registry_is_copied_whatever_is_in_its_place_in_the_cache(tmp_path, leave):
    (tmp_path / "config.toml").write_text('index = "mirror"\ntoken = "secret"\n')
    for name in ("cache", "outside"):
        (tmp_path / name).mkdir()
    leave(tmp_path / "cache/cargo", tmp_path / "outside")

    copy_registry_settings(tmp_path, tmp_path / "cache")

    assert (tmp_path / "cache/cargo/config.toml").read_text() == 'index = "mirror"\n'
    assert not list((tmp_path / "outside").iterdir())
