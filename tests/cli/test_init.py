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
    assert (
        mine.read_text() == "My own fix." and "Kept your /fix" in said and not (mine.parent.parent / "skills").exists()
    )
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


def test_without_a_fix_it_chooses_the_built_in_skills_and_leaves_nothing_to_commit(make_world):
    world = make_world("gitlab")
    (ship := world.checkout / ".claude/commands/ship.md").parent.mkdir(parents=True)
    world.commit(world.checkout, ship, "My own ship.")
    (world.checkout / ".claude/skills").mkdir()
    (world.checkout / ".claude/skills/fix").symlink_to("/gone/worker/skills/plugin/skills/fix")
    for _ in range(2):
        assert "Kept your /ship" in world.run("pr-monitor", "init").stdout
    assert sorted(path.parent.name for path in world.checkout.glob(".claude/skills/*/SKILL.md")) == ["fix", "pr-review"]
    assert Config().for_repo("gitlab.com/acme/widgets").skills == "built-in" and Config().settings.skills == "own"
    assert world.git("status", "--porcelain", "-uall") == ""
