import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support.reading import forge_of, settings_of
from tests.support.server import Reply
from tests.support.skills import OWN_FIX, write_json
from tests.support.world import PROGRAMS
from worker.context import context
from worker.setup.doctor_checks import doctor_checks, hooks_result
from worker.setup.token_scopes import check_scopes, permissions_needed


@pytest.fixture
def healthy(world):
    for name in ("fix", "pr-review"):
        skill(world, name).parent.mkdir(parents=True)
        skill(world, name).write_text(OWN_FIX)
    world.git("add", ".claude")
    world.git("commit", "-qm", "Add the skills")
    (world.agent / "logged-in").touch()
    return world


def faults(world, **options):
    done = world.call("pr-monitor", "doctor", check=False, **options)
    found = dict(re.findall(r"(?m)^✗ (\S+) +(.*)", re.sub(r"\n {14,}", " ", done.stdout)))
    assert done.returncode == bool(found) and not done.stderr, done
    return found


def test_all_is_well_and_nothing_changes(healthy):
    healthy.up()
    refs = healthy.git("for-each-ref", cwd=healthy.bare())
    text = healthy.run("pr-monitor", "doctor").stdout
    assert "It belongs to me." in text and text.endswith("All is well.\n")
    assert healthy.git("for-each-ref", cwd=healthy.bare()) == refs and faults(healthy, cwd=healthy.root) == {}


def test_it_builds_a_workspace_that_a_run_then_uses_and_says_what_that_lacks(healthy):
    healthy.configure(setup_command=["sh", "-c", "echo >> set-up"])
    for name in (".env", ".env.test"):
        (healthy.checkout / name).touch()
    (healthy.checkout / ".gitignore").write_text(".env*\n")
    (healthy.checkout / ".worktreeinclude").write_text(".env.test\n")
    healthy.reviewed()
    healthy.up()
    with healthy.witness.watching():
        text = " ".join(healthy.run("pr-monitor", "doctor").stdout.split())
    assert "has main, and setup_command passed. It lacks these ignored files of yours: .env. If" in text
    assert Path(healthy.tick().runs[0].folder, "set-up").read_text() == "\n\n"


def test_it_lists_the_rules_that_widen_or_block_a_run(healthy):
    write_json(
        healthy.user / ".claude/settings.json", {"permissions": {"allow": ["Bash(gh:*)"], "ask": ["Bash(git push:*)"]}}
    )
    text = " ".join(healthy.run("pr-monitor", "doctor", check=False).stdout.split())
    assert "also allows Bash(gh:*) (allow)" in text and "blocks Bash(git push:*) (ask)" in text


def skill(world, name="fix"):
    return world.checkout / f".claude/skills/{name}/SKILL.md"


def old_git(world):
    world.program("git", f'[ "$1" = --version ] && echo git version 2.30.2 || exec {PROGRAMS["git"]} "$@"')


CAUSES = {
    "bad token": ("token", "Renew it", lambda w: w.env.update(GH_TOKEN="expired-token")),
    "no token": ("token", "set GH_TOKEN", lambda w: w.env.pop("GH_TOKEN")),
    "no identity": ("identity", "user.email", lambda w: w.git("config", "--global", "--remove-section", "user")),
    "no access": ("remote", "credentials", lambda w: shutil.rmtree(w.bare())),
    "no push": ("remote", "credentials", lambda w: w.git("config", "remote.origin.pushurl", w.root / "nowhere")),
    "old git": ("git", "Install 2.38", old_git),
    "no claude": ("claude", "Install claude", lambda w: (w.bin / "claude").unlink()),
    "no login": ("login", "claude auth login", lambda w: (w.agent / "logged-in").unlink()),
    "key billed": ("login", "Unset it", lambda w: w.env.update(ANTHROPIC_API_KEY="made-up")),
    "no skill": ("/pr-review", "pr-monitor init", lambda w: skill(w, "pr-review").unlink()),
    "no tools": ("/fix", "Declare them", lambda w: skill(w).write_text("---\nallowed-tools:\nname: fix\n---\nFix.")),
    "uncommitted": ("/fix", "A workspace would not", lambda w: w.git("reset", "-q", "HEAD^")),
    "no set-up": ("workspace", "lacks the project's dependencies", lambda w: (w.checkout / "yarn.lock").touch()),
    "bad set-up": (
        "workspace",
        "no such tool",
        lambda w: w.configure(setup_command="sh -c 'echo no such tool; exit 1'"),
    ),
    "no sandbox": ("sandbox", "bubblewrap", lambda w: w.configure(skills="built-in")),
    "unknown host": ("checkout", "forge =", lambda w: w.git("remote", "set-url", "origin", "https://x.example/a/b")),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_finds_each_fault(healthy, cause):
    name, remedy, make_fault = CAUSES[cause]
    make_fault(healthy)
    found = faults(healthy)
    del found["store"], found["service"]  # The same checks run in this shell while the service is down.
    assert remedy in found.pop(name) and set(found) <= {"/pr-review", *["workspace"] * (cause == "no access")}


def test_it_checks_the_services_path_not_the_callers(healthy):
    healthy.up()
    callers = shutil.copytree(healthy.bin, healthy.root / "callers", symlinks=True, ignore=lambda *_: ["claude"])
    assert faults(healthy, env={"PATH": str(callers), "GH_TOKEN": ""}) == {}
    (healthy.bin / "claude").rename(callers / "claude")
    assert "Install claude" in faults(healthy, env={"PATH": str(callers)})["claude"]


def test_the_store_the_scheduler_and_the_workers(healthy):
    assert {name: "pr-monitor up" in text for name, text in faults(healthy).items()} == {"store": True, "service": True}
    healthy.up()
    healthy.ledger.redis.config_set("appendfsync", "everysec")
    for part, words in (("runs", "run workers are down"), ("ticks", "The service is down")):
        (process := healthy.part(part)).suspend()
        healthy.until(lambda part=part: not healthy.ledger.pulse(part))
        found = faults(healthy)
        process.resume()
        assert words in found["service"] and "appendfsync always" in found["store"]


def test_a_store_that_is_not_installed_or_not_at_its_url(healthy):
    for server in healthy.bin.glob("*-server"):
        server.unlink()
    assert "no Redis or Valkey on PATH" in faults(healthy)["store"]
    healthy.configure(redis_url=f"unix://{healthy.root}/nothing.sock")
    assert "correct redis_url" in faults(healthy)["store"]


def test_a_home_of_another_user(healthy):
    home = "/"
    if os.getuid() == 0:
        healthy.home.mkdir()
        os.chown(home := str(healthy.home), 12345, 12345)
    assert "Run the service as its owner" in faults(healthy, env={"PR_MONITOR_HOME": home})["home"]


def test_paths_and_ownership_as_in_a_container(healthy):
    context.cache_clear()
    repo = {
        "address": "github.com/acme/widgets",
        "forge": "github",
        "site": "https://github.com",
        "slug": "acme/widgets",
    }
    checkout = {"repo": repo, "git_dir": "/not/mounted/.git", "remote": "origin", "box": "default"}
    [finding] = doctor_checks(checkout, "/not/mounted")
    assert not finding.ok and "mount it at that same path" in finding.detail
    foreign = "/"
    if os.getuid() == 0:
        os.chown(foreign := str(healthy.checkout), 12345, 12345)
    [finding] = doctor_checks(checkout, foreign)
    assert not finding.ok and "Run the service as its owner" in finding.detail


def test_the_permissions_that_are_needed_follow_from_what_is_turned_on():
    assert permissions_needed(settings_of(auto_review=True, adopt=True)) == []
    assert permissions_needed(settings_of(skills="built-in")) == ["post"]
    assert permissions_needed(settings_of(auto_fix=["feedback"])) == ["read-checks", "post"]
    assert permissions_needed(settings_of(auto_fix=["ci"])) == ["read-checks", "read-logs", "rerun", "post"]


def test_a_token_that_cannot_read_ci_is_a_fault_only_with_auto_fix(healthy):
    healthy.open_pr().check("test")
    assert "lacks nothing" in check_scopes(forge_of(healthy))
    healthy.forge.pulls.token_lacks.add("read-checks")
    assert "a failing PR may show as ready" in check_scopes(forge_of(healthy))
    healthy.configure(auto_fix=["ci"])
    assert "For auto_fix, the token lacks: " in faults(healthy)["scopes"]


def test_adopt_needs_a_registered_checkout(healthy):
    healthy.configure(adopt=True)
    assert "Run pr-monitor init" in faults(healthy)["adoption"]
    healthy.call("pr-monitor", "init")
    assert "adoption" not in faults(healthy)


@pytest.mark.parametrize("world", ["github", "gitlab", "gitea", "azure"], indirect=True)
def test_a_good_token_that_cannot_see_the_repository(healthy):
    assert "token" not in faults(healthy)
    healthy.forge.intercept = lambda request: "widgets" in request.path and Reply({"message": "Not Found"}, 404)
    assert "It belongs to me, but cannot see the pull requests of" in faults(healthy)["token"]


def test_hooks_whose_program_is_gone(world):
    def result():
        return hooks_result(forge_of(world).checkout.model_dump(), str(worktree))

    worktree = world.open_pr().worktree
    assert result().ok and "There are none" in result().detail
    gone = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "/gone/enqueue-monitor --hook"}]}]}}
    write_json(world.checkout / ".claude/settings.local.json", gone)
    assert not result().ok and "/gone/enqueue-monitor, which is gone. Run pr-monitor init" in result().detail
    world.run("pr-monitor", "init")
    assert result() == ("hooks", True, "Their program is there.")
    write_json(world.user / ".claude/settings.json", gone)
    assert "Change it to" in faults(world)["hooks"]
