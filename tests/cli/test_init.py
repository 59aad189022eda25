import json
import shlex
from pathlib import Path

import pytest

from enqueue.config import Config
from enqueue.ledger import registrations
from enqueue.settings import Settings
from tests.support.builders import Pull
from tests.support.server import Reply
from tests.support.skills import write_json
from worker.setup.autopilot import what_it_may_cost
from worker.setup.hooks import add_missing_hooks, replace_broken_hooks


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


def group(*commands):
    return {"hooks": [{"type": "command", "command": command} for command in commands]}


def test_hooks_whose_program_is_gone_are_replaced_and_the_rest_are_kept(world):
    ours = f"{shlex.quote(str((world.bin / 'enqueue-monitor').resolve()))} --hook"
    (orphan := world.root / "enqueue-monitor").write_text("#!/gone/bin/python3\n")
    orphan.chmod(0o755)
    hooks = {
        "Stop": [group("say done", "'/gone away/enqueue-monitor' --hook")],
        "SessionEnd": [group("/gone/enqueue-monitor --hook"), group(ours)],
        "UserPromptExpansion": [group(f"{orphan} --hook")],
    }
    write_json(local := world.checkout / ".claude/settings.local.json", {"hooks": hooks})
    said = " ".join(world.run("pr-monitor", "init").stdout.split())
    assert "whose program is gone: Stop, SessionEnd, UserPromptExpansion." in said
    assert json.loads(local.read_text())["hooks"] == {
        "Stop": [group("say done", ours)],
        "SessionEnd": [group(ours)],
        "UserPromptExpansion": [group(ours)],
        "PostToolUse": [{"matcher": "Bash|Skill"} | group(ours)],
    }


@pytest.mark.parametrize("start", ["uv run ", "PR_MONITOR_BOX=work ", '"$CLAUDE_PROJECT_DIR"/bin/', ".venv/bin/", "'"])
def test_a_hook_that_the_person_wrote_is_neither_replaced_nor_doubled(start):
    settings = {"hooks": {"Stop": [group(f"{start}enqueue-monitor --hook")]}}
    assert replace_broken_hooks(settings) == [] and "Stop" not in add_missing_hooks(settings)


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


def autopilot(world, **options):
    return " ".join(world.call("pr-monitor", "init", "--autopilot", **options).stdout.split())


def adopting_since(world):
    return registrations.read(registrations.path_of(world.home, "github.com/acme/widgets")).adopt_since


def test_autopilot_is_for_one_repository_says_its_cost_and_is_safe_to_repeat(world):
    said = " ".join(world.run("pr-monitor", "init", "--autopilot").stdout.split())
    own = Config().for_repo("github.com/acme/widgets")
    assert (own.auto_review, own.auto_fix, own.adopt, own.delay) == (True, ["ci", "feedback", "conflicts"], True, 60)
    assert not Config().for_repo("github.com/acme/gadgets").adopt
    assert "3 fixes, 6 reviews and 5 repairs" in said and "$350" in said and "$200 a day" in said

    before, since = files(world), adopting_since(world)
    assert "Autopilot is already on" in autopilot(world) and (files(world), adopting_since(world)) == (before, since)
    world.configure()  # It is turned off while no service runs to see that.
    assert "PR_MONITOR_DELAY is set" in autopilot(world, env={"PR_MONITOR_DELAY": "1h"})
    assert adopting_since(world) > since


def test_the_cost_of_no_budget_is_not_zero():
    said = what_it_may_cost(Settings(run_budget_usd=0, daily_budget_usd=0))
    assert said.count("no cap") == 2 and "$" not in said and "repairs" not in said


def test_autopilot_lists_the_older_prs(world):
    world.forge.add(Pull(7, title="Old \x1b[2Jwork", created_at="2020-01-01T00:00:00Z"))
    world.forge.add(Pull(8, author="teammate", created_at="2020-01-01T00:00:00Z"))
    said = autopilot(world)
    assert "enqueue-monitor 7 # Old" in said and "enqueue-monitor 8" not in said and "\x1b" not in said


def test_autopilot_needs_no_token_and_no_network(world):
    assert "could not be listed. No token" in autopilot(world, env={"GH_TOKEN": ""})
    world.forge.intercept = lambda _: Reply({}, 503)
    assert "could not be listed" in autopilot(world) and adopting_since(world)


def test_autopilot_says_what_a_forge_script_cannot_do(world):
    world.configure(forge="script", forge_script=str(world.root / "forge.sh"), repos={})
    assert "auto_fix and adopt are not available" in autopilot(world)
    own = Config().for_repo("github.com/acme/widgets")
    assert (own.auto_review, own.auto_fix, own.adopt, adopting_since(world)) == (True, [], False, None)
