"""`make docker`, with the real Compose reading what it writes. No container starts: tests/real/image.py runs one."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from redis import AuthenticationError, Redis

from tests.support.tools import ROOT, need
from worker.dashboard import addresses
from worker.setup.compose import set_up

SET_UP = [sys.executable, "-P", "-m", "worker.setup.compose"]
WORKERS_HOME = re.search(r"(?m)^ENV HOME=(\S+)", (ROOT / "Dockerfile").read_text())[1]


class Project:
    """A copy of the compose file, and a `docker` whose `compose up` saves the file as Compose resolves it."""

    def __init__(self, world):
        self.world, self.folder, self.code = world, world.root / "pr-monitor", world.user / "it's my $code #1"
        self.env, self.config = self.folder / ".env", world.root / "settings/config.toml"
        for folder in (self.folder, self.code, self.config.parent):
            folder.mkdir()
        shutil.copy(ROOT / "docker-compose.yml", self.folder)
        (world.root / "config.toml").rename(self.config)
        world.env["PR_MONITOR_CONFIG"] = os.environ["PR_MONITOR_CONFIG"] = str(self.config)
        resolve = f"{shlex.quote(str(need('docker-compose')))} config --format json > resolved.json"
        world.program("docker", f'[ "$*" != "compose up -d --build" ] || {resolve}')

    def make(self, *code, **env):
        return self.world.run(*SET_UP, *code, cwd=self.folder, env=env).stdout

    def refusal(self, *code, **env):
        before = self.written()
        line = self.world.error(*SET_UP, *code, cwd=self.folder, env=env)
        assert self.written() == before
        return line

    def written(self):
        return [path.exists() and path.read_text() for path in (self.env, self.config)]

    def service(self, name):
        return json.loads((self.folder / "resolved.json").read_text().replace("$$", "$"))["services"][name]

    @property
    def redis_url(self):
        return tomllib.loads(self.config.read_text())["redis_url"]


@pytest.fixture
def project(world):
    return Project(world)


def mounts(service):
    return {mount["target"]: (mount["source"], mount.get("read_only", False)) for mount in service["volumes"]}


def test_only_loopback_is_published_and_no_secret_is_on_a_command_line_or_in_the_build(project):
    said = project.make(project.code, CLAUDE_CODE_OAUTH_TOKEN="claude-login", ANTHROPIC_API_KEY="billed")
    redis, worker, dashboard = services = [project.service(name) for name in ("redis", "worker", "dashboard")]
    ports = [[(p["host_ip"], p["published"], p["target"]) for p in s.get("ports", [])] for s in services]
    assert ports == [[("127.0.0.1", "9182", 6379)], [], [("127.0.0.1", "9181", 9181)]]

    password = redis["environment"]["REDISCLI_AUTH"]
    assert len(password) >= 32 and project.redis_url == f"redis://:{password}@127.0.0.1:9182/0"
    for service in (worker, dashboard):
        assert service["environment"]["PR_MONITOR_REDIS_URL"] == f"redis://:{password}@redis:6379/0"
    secrets = [password, "claude-login", project.world.env[project.world.forge.dialect.VARIABLE]]
    assert [worker["environment"][name] for name in ("CLAUDE_CODE_OAUTH_TOKEN", "GH_TOKEN")] == secrets[1:]
    assert "ANTHROPIC_API_KEY" not in worker["environment"]
    seen = said + json.dumps([[s.get(key) for key in ("command", "healthcheck", "build")] for s in services])
    assert not [secret for secret in secrets if secret in seen]
    assert not [secret for secret in secrets[1:] if secret in json.dumps([redis, dashboard])]
    assert [path.stat().st_mode & 0o777 for path in (project.env, project.config)] == [0o600, 0o600]


def test_the_worker_is_the_user_and_sees_the_same_paths(project, world):
    (world.root / "link").symlink_to(project.code)
    project.make(world.root / "link")
    worker, dashboard = project.service("worker"), project.service("dashboard")
    user, home, inside = world.user, str(world.home), world.home / "container"
    assert mounts(worker) == {
        str(project.code): (str(project.code), False),
        home: (home, False),
        WORKERS_HOME: (str(inside), False),
        **{str(user / name): (str(user / name), True) for name in (".ssh", ".claude/skills", ".claude/commands")},
        "/etc/pr-monitor": (str(project.config.parent), True),
    }
    # Docker would make what is missing as root.
    assert all(Path(source).is_dir() for source, _ in mounts(worker).values())
    for name in (project.code.name, ".ssh", ".claude/skills", ".claude/commands"):
        assert (inside / name).readlink() == user / name
    assert world.git("config", "--file=.gitconfig", "user.email", cwd=inside) == "developer@example.com"

    for service in (worker, dashboard):
        assert service["user"] == f"{os.getuid()}:{os.getgid()}" and service["init"]
        assert service["build"]["args"]["USER_ID"] == str(os.getuid())
        assert service["environment"]["PR_MONITOR_HOME"] == home
        assert service["environment"]["PR_MONITOR_CONFIG"] == "/etc/pr-monitor/config.toml"
    assert mounts(dashboard)[home] == (home, False)
    assert addresses(SimpleNamespace(home=world.home, dashboard="off")) == ["http://127.0.0.1:9181"]
    assert worker["stop_grace_period"] == "20s"
    assert dashboard["healthcheck"]["test"][-1] == "http://127.0.0.1:9181/healthz"


def test_no_mount_is_inside_another_where_docker_desktop_could_drop_it(project, world):
    home = world.user / "Library/Application Support/pr-monitor"
    home.mkdir(parents=True)
    project.make(project.code, PR_MONITOR_HOME=str(home), PR_MONITOR_CONFIG=str(home / "config.toml"))
    for name in ("worker", "dashboard"):
        targets = set(map(Path, mounts(project.service(name))))
        assert home in targets and not [target for target in targets if targets.intersection(target.parents)]
    assert (home / "container" / home.relative_to(world.user)).readlink() == home


def test_earlier_mount_points_become_links_and_nothing_is_lost(project, world):
    inside = world.home / "container"
    for name in (".ssh", ".claude/skills", ".claude/projects/a-session", f"{project.code.name}/written-while-dropped"):
        (inside / name).mkdir(parents=True)
    said = project.make(project.code)
    assert all((inside / name).is_symlink() for name in (".ssh", ".claude/skills", project.code.name))
    [kept] = inside.glob("*/written-while-dropped")
    assert f"It is now {kept.parent}." in said and (inside / ".claude/projects/a-session").is_dir()

    (narrower := project.code / "empty").mkdir()
    project.make(narrower)
    assert narrower.is_dir() and not narrower.is_symlink() and list(project.code.iterdir()) == [narrower]


def test_git_accepts_code_as_a_checkout_when_it_is_reported_as_roots(project, world):
    world.git("init", "-q", project.code)
    as_worker = {"HOME": str(world.home / "container"), "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}

    def complaint(folder):
        return world.run("git", "status", cwd=folder, env=as_worker, check=False).stderr

    assert "dubious ownership" in complaint(project.code)
    project.make(project.code)
    assert complaint(project.code) == "" and "dubious ownership" in complaint(world.checkout)


def test_code_is_mounted_as_the_disk_spells_it(project, world, monkeypatch):
    """On a Mac another case leads to the same folder, and `resolve` leaves it as it was typed."""
    (world.user / "code").mkdir()
    if not (typed := world.user / "CODE").exists():
        typed.symlink_to("code")
    monkeypatch.setattr(Path, "resolve", Path.absolute)
    assert set_up(project.folder, str(typed))["PRM_CODE"] == str(world.user / "code")


@pytest.mark.parametrize("remote", ["https://acme@dev.azure.com/acme/p/_git/r", "https://dev.azure.com/acme/p/_git/r"])
def test_git_finds_the_documented_credential_for_azure_devops(world, remote):
    """The first is the address that Azure's Clone button gives."""
    [line] = re.findall(r"`(https://\w+:TOKEN@dev\.azure\.com)`", (ROOT / "docs/docker.md").read_text())

    def answer(stored):
        (world.user / ".git-credentials").write_text(f"{stored}\n")
        fill = ["git", "-c", "credential.helper=store", "credential", "fill"]
        return world.run(*fill, cwd=world.root, stdin=f"url={remote}\n", env={"GIT_TERMINAL_PROMPT": "0"}, check=False)

    assert "password=TOKEN" in answer(line.replace("ORGANISATION", "acme")).stdout
    assert bool(answer(line.replace("ORGANISATION", "developer")).returncode) == ("acme@" in remote)


def test_repeating_it_keeps_the_password_and_the_users_edits(project, world):
    project.config.write_text("# Mine.\n" + project.config.read_text())
    assert "claude setup-token" in project.make(project.code)
    first, url = project.written(), project.redis_url
    project.make()
    assert project.written() == first and first[1].startswith("# Mine.\n")

    edited = first[0].replace("'debian:trixie-slim'", "rust:1 # For cargo.").replace("'9182'", '"7000"')
    project.env.write_text(edited + "# A note.\nexport CARGO_INCREMENTAL=0")
    world.git("config", "--file=.gitconfig", "user.name", "Robot", cwd=world.home / "container")
    (other := world.root / "other code").mkdir()
    assert "setup-token" not in project.make(other, CLAUDE_CODE_OAUTH_TOKEN="later", PRM_REDIS_PORT="1")

    worker = project.service("worker")
    assert worker["build"]["args"]["BASE_IMAGE"] == "rust:1" and str(other) in mounts(worker)
    assert [worker["environment"][name] for name in ("CARGO_INCREMENTAL", "CLAUDE_CODE_OAUTH_TOKEN")] == ["0", "later"]
    assert project.service("redis")["ports"][0]["published"] == "7000"
    assert project.redis_url == url.replace(":9182/", ":7000/")
    assert "# For cargo.\n" in project.env.read_text() and "# A note.\n" in project.env.read_text()
    assert world.git("config", "--file=.gitconfig", "user.name", cwd=world.home / "container") == "Robot"


def test_it_takes_the_login_of_gh_and_the_hosts_box(project, world):
    del world.env[world.forge.dialect.VARIABLE]
    world.program("gh", "echo from-the-keychain")
    assert "from .env: GH_TOKEN." in project.make(project.code, PR_MONITOR_BOX="laptop")
    assert project.service("worker")["environment"]["GH_TOKEN"] == "from-the-keychain"
    assert {project.service(name)["environment"]["PR_MONITOR_BOX"] for name in ("worker", "dashboard")} == {"laptop"}


def test_the_hosts_commands_reach_its_redis_which_is_durable_and_wants_the_password(project, world):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    project.env.write_text(f"PRM_REDIS_PORT={port}\n")
    project.make(project.code)
    redis = project.service("redis")
    assert [(mount["type"], mount["target"]) for mount in redis["volumes"]] == [("volume", "/data")]

    # The service's own command and health check. These options stand in for the published port.
    (data := world.root / "data").mkdir()
    server, client, grep = (shlex.quote(str(need(name))) for name in ("redis-server", "redis-cli", "grep"))
    world.program("redis-server", f'exec {server} "$@" --bind 127.0.0.1 --port {port}')
    world.program("redis-cli", f'exec {client} -p {port} "$@"')
    world.program("grep", f'exec {grep} "$@"')

    def healthy(**env):
        return not world.run("sh", "-c", redis["healthcheck"]["test"][1], env=env, check=False).returncode

    def start():
        env = world.env | redis["environment"]
        world.started.append(subprocess.Popen(redis["command"], cwd=data, env=env, stdout=subprocess.DEVNULL))
        world.until(lambda: healthy(**redis["environment"]))
        return world.started[-1]

    first = start()
    assert json.loads(world.enqueue(123, "--json", delay="1h").stdout)["outbox"] is False
    assert not healthy()
    with pytest.raises(AuthenticationError):
        Redis("127.0.0.1", port).ping()
    with Redis.from_url(project.redis_url, decode_responses=True) as store:
        assert store.config_get("appendfsync") == {"appendfsync": "always"}
    first.kill()
    first.wait()
    start()
    assert world.status()[123]["next_tick_at"]


def test_it_will_not_leave_a_running_service_and_says_what_a_stopped_one_keeps(project, world):
    world.up()
    assert "pr-monitor up is running" in project.refusal(project.code)
    world.down()
    assert f"The PRs and claims in {world.home / 'store'} stay there" in project.make(project.code)


def test_it_will_not_replace_the_users_own_redis(project):
    theirs = "redis://:theirs@127.0.0.1:1/0"
    assert "PR_MONITOR_REDIS_URL" in project.refusal(project.code, PR_MONITOR_REDIS_URL=theirs)
    project.config.write_text(f'redis_url = "{theirs}"\n')
    assert "delete that line" in project.refusal(project.code)


@pytest.mark.parametrize(
    ("code", "env", "remedy"),
    [
        ("", "", "make docker CODE="),
        ("~/nowhere", "", "is not a folder"),
        ("~", "", "agents would see all of"),
        (".", "PRM_REDIS_PASSWORD='a b@c'", "use only letters"),
        (".", "PRM_REDIS_PORT=70000", "PRM_REDIS_PORT in .env is not a port"),
        (".", "PRM_SSH_DIR=~/keys", "not an absolute path"),
    ],
)
def test_a_mistake_changes_nothing(project, code, env, remedy):
    project.env.write_text(env)
    assert remedy in project.refusal(code)


def test_docker_is_asked_for_first_and_its_failure_is_reported(project, world):
    world.program("docker", '[ "$1" != info ] || { echo no engine >&2; exit 1; }')
    assert "no engine" in project.refusal(project.code)
    world.program("docker", '[ "$2" != up ] || exit 2')
    done = world.run(*SET_UP, project.code, cwd=project.folder, check=False)
    assert done.returncode == 1 and "run make docker again" in done.stderr
