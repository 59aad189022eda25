import json
import shlex
from pathlib import Path

from enqueue.config import Config


def files(world):
    paths = [*world.checkout.glob(".claude/**/*"), world.root / "config.toml", world.checkout / ".git/info/exclude"]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_it_keeps_all_that_is_there_and_is_safe_to_repeat(world):
    local = world.checkout / ".claude/settings.local.json"
    (mine := world.checkout / ".claude/commands/fix.md").parent.mkdir(parents=True)
    mine.write_text("My own fix.")
    theirs = {"hooks": [{"type": "command", "command": "say 'fertig ✓'"}]}
    local.write_text("\ufeff" + json.dumps({"permissions": {"allow": ["Read"]}, "hooks": {"Stop": [theirs]}}), "utf-8")
    config = world.root / "config.toml"
    config.write_bytes(
        ("\ufeff# Mine\n" + config.read_text().replace("[repos", "[Repos")).replace("\n", "\r\n").encode()
    )

    said = world.run("pr-monitor", "init", "--auto-review").stdout
    settings = json.loads(local.read_text("utf-8"))
    assert settings["permissions"] == {"allow": ["Read"]} and settings["hooks"]["Stop"][0] == theirs
    program, flag = shlex.split(settings["hooks"]["Stop"][1]["hooks"][0]["command"])
    assert (Path(program), flag) == ((world.bin / "enqueue-monitor").resolve(), "--hook")
    assert sorted(path.parent.name for path in world.checkout.glob(".claude/skills/*/SKILL.md")) == [
        "pr-review",
        "ship",
    ]
    assert mine.read_text() == "My own fix." and "Kept your /fix" in said and "Commit and push" in said
    assert "settings.local" not in world.git("status", "--porcelain", "-uall")
    own = Config().for_repo("github.com/acme/widgets")
    assert own.auto_review and own.api_url and not Config().settings.auto_review and "# Mine" in config.read_text()

    before = files(world)
    assert "already" in world.run("pr-monitor", "init", "--auto-review").stdout and files(world) == before


def test_broken_settings_are_left_alone(world):
    (local := world.checkout / ".claude/settings.local.json").parent.mkdir()
    local.write_text('{"hooks": ')
    before = files(world)
    assert "mend it" in world.error("pr-monitor", "init") and files(world) == before


def test_other_forges_get_hooks_and_no_skills(make_world):
    world = make_world("gitlab")
    assert "are for GitHub" in world.run("pr-monitor", "init").stdout
    assert [path.name for path in (world.checkout / ".claude").iterdir()] == ["settings.local.json"]
