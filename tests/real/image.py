"""`make image-test`: build the Dockerfile with buildah, and do the main job in it with the real Claude Code.

It needs root, for debootstrap and buildah, on Debian or Ubuntu. The build downloads packages, from DEBIAN_MIRROR
if that is set and with the environment's index, proxy and certificate settings. The rest has only loopback.
Each container gets the user, mounts, variables and command that Compose resolves from docker-compose.yml.
"""

import base64
import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests.support.forge import TOKEN
from tests.support.model import Model
from tests.support.server import Reply, Server
from tests.support.tools import ROOT, need
from tests.support.world import World, wait_for

UID = 4321
BUILD_ARGUMENTS = {"BASE_IMAGE": "localhost/base", "CLAUDE_CODE_VERSION": "latest"}
BUILD_ARGUMENTS |= {"USER_ID": str(UID), "GROUP_ID": str(UID)}
LOGIN, PUSH_PASSWORD = "made-up-claude-login", "made-up-push-password"
INDEX_SETTINGS = ("PIP_INDEX_URL", "NPM_CONFIG_REGISTRY", "npm_config_registry")
SKILL = "---\nname: fix\ndescription: Fix a pull request.\nallowed-tools: Bash\n---\nMy own way to fix $ARGUMENTS.\n"


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout.strip()


def buildah(scratch, *arguments):
    storage = ["--root", scratch / "images", "--runroot", scratch / "run", "--storage-driver", "vfs"]
    return [shutil.which("buildah"), *map(str, [*storage, *arguments])]


@contextmanager
def step(what):
    started = time.monotonic()
    yield
    print(f"{time.monotonic() - started:5.0f} s  {what}", flush=True)


# The build


def make_base(scratch):
    base, mirror = scratch / "base", os.environ.get("DEBIAN_MIRROR", "").split()
    output("debootstrap", "--variant=minbase", "trixie", base, *mirror)
    shutil.rmtree(base / "var/cache/apt/archives")
    certificates = "/etc/ambient-certificates.pem"
    shutil.copy(ssl.get_default_verify_paths().cafile, base / certificates[1:])
    (base / "etc/apt/apt.conf.d/ambient").write_text(f'Acquire::https::CAInfo "{certificates}";\n')
    settings = {name: os.environ[name] for name in INDEX_SETTINGS if name in os.environ}
    settings |= {"PIP_CERT": certificates, "NODE_EXTRA_CA_CERTS": certificates}
    settings["PATH"] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    container = output(*buildah(scratch, "from", "scratch"))
    output(*buildah(scratch, "add", container, base, "/"))
    output(*buildah(scratch, "config", *(f"--env={name}={value}" for name, value in settings.items()), container))
    output(*buildah(scratch, "commit", "--rm", container, "base"))


def make_python_image(scratch):
    """A stand-in for the `python` image: this Python, in /usr/local."""
    shutil.copytree(sys.base_prefix, scratch / "python", symlinks=True)
    container = output(*buildah(scratch, "from", "scratch"))
    output(*buildah(scratch, "add", container, scratch / "python", "/usr/local"))
    output(*buildah(scratch, "commit", "--rm", container, "localhost/python"))


def gh_releases(scratch):
    """A stand-in for GitHub's downloads: the distribution's gh, packed as a release is."""
    output("apt-get", "download", "gh", cwd=scratch)
    output("dpkg", "--extract", next(scratch.glob("gh_*.deb")), scratch / "gh")

    def release(request):
        with tarfile.open(scratch / "gh.tar.gz", "w:gz", compresslevel=1) as archive:
            archive.add(scratch / "gh/usr/bin/gh", f"{Path(request.path).name.removesuffix('.tar.gz')}/bin/gh")
        return (scratch / "gh.tar.gz").read_bytes()

    return Server(release)


def build(scratch):
    project = scratch / "project"
    for name in ("enqueue", "worker"):
        shutil.copytree(ROOT / name, project / name)
    for path in filter(Path.is_file, ROOT.iterdir()):
        shutil.copy(path, project)
    (project / ".env").write_text("SECRET=in the build's folder\n")
    with gh_releases(scratch) as releases:
        arguments = {**BUILD_ARGUMENTS, "PYTHON_IMAGE": "localhost/python", "GH_RELEASES": releases.url}
        flags = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        direct = {"no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', '')}"}
        command = buildah(scratch, "build", "--isolation=chroot", "--pull-never", "-t", "pr-monitor", *flags, project)
        output(*command, env=os.environ | direct)


def install_on_host(scratch):
    """On the copy of this Python, which any user can run."""
    output(scratch / "python/bin/python3", "-m", "venv", "--without-pip", scratch / "venv")
    output(sys.executable, "-m", "pip", "--python", scratch / "venv/bin/python", "install", scratch / "project")


# The main job


def git_server(world):
    """The world's bare repositories over HTTP. Reading and pushing both need the password."""
    expected = "Basic " + base64.b64encode(f"developer:{PUSH_PASSWORD}".encode()).decode()

    def answer(request):
        if request.headers.get("authorization") != expected:
            return Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        cgi = {
            "GIT_PROJECT_ROOT": str(world.root / "remotes"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "developer",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": "&".join(map("=".join, request.query.items())),
            "CONTENT_TYPE": request.headers.get("content-type", ""),
        }
        said = subprocess.check_output([shutil.which("git"), "http-backend"], input=request.body, env=cgi)
        head, _, body = said.partition(b"\r\n\r\n")
        return Reply(body, headers=dict(line.split(": ", 1) for line in head.decode().splitlines()))

    return Server(answer)


class Machine:
    """A developer who is not root, and buildah in the place of their Docker engine."""

    def __init__(self, scratch, stack):
        self.scratch, self.stack, self.project = scratch, stack, scratch / "project"
        self.world = world = World(scratch / "world", scripts=scratch / "venv/bin")
        stack.callback(world.close)
        self.remote, self.model = stack.enter_context(git_server(world)), stack.enter_context(Model())
        self.pull = world.reviewed()
        world.git("remote", "set-url", "origin", f"{self.remote.url}/acme/widgets.git")
        api = world.forge.url + world.forge.dialect.API
        world.configure(repos={"127.0.0.1": {"forge": "github", "api_url": api, "token": TOKEN}})

        # From here on the user has the usual folders, and no variable of ours.
        world.env = {name: value for name, value in world.env.items() if not name.startswith("PR_MONITOR_")}
        self.home = world.user / ".local/state/pr-monitor"
        for name, text in {
            ".config/pr-monitor/config.toml": (world.root / "config.toml").read_text(),
            ".claude/skills/fix/SKILL.md": SKILL,
            ".claude/skills/pr-review/SKILL.md": SKILL.replace("fix", "pr-review"),
            ".ssh/config": "Host forge\n  UseKeychain yes\n  User from-the-config\n",
        }.items():
            (world.user / name).parent.mkdir(parents=True)
            (world.user / name).write_text(text)
        (self.project / ".env").write_text(
            f"PRM_BASE_IMAGE=localhost/base\nPRM_REDIS_PORT=6379\nANTHROPIC_BASE_URL={self.model.url}\n"
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1\nCLAUDE_CODE_MAX_RETRIES=0\n"
        )
        world.program("docker", "exit 0")
        self.checkout = world.checkout
        output("chown", "-R", f"{UID}:{UID}", world.user, world.root / "my code", self.project)
        self.new_container()

    def new_container(self):
        options = ["--pull-never", "--add-host=redis:127.0.0.1"]
        self.container = output(*buildah(self.scratch, "from", *options, "pr-monitor"))

    def on_host(self, *command, cwd=None, **env):
        as_user = {"user": UID, "group": UID, "extra_groups": []}
        return output(*command, cwd=cwd or self.checkout, env=self.world.env | env, **as_user)

    def make_docker(self):
        set_up = [self.scratch / "venv/bin/python", "-P", "-m", "worker.setup.compose", self.world.root / "my code"]
        self.on_host(*set_up, cwd=self.project, CLAUDE_CODE_OAUTH_TOKEN=LOGIN)
        resolved = output(need("docker-compose"), "config", "--format=json", cwd=self.project, env={})
        self.services = json.loads(resolved.replace("$$", "$"))["services"]
        assert self.services["worker"]["build"]["args"] == BUILD_ARGUMENTS
        credentials = self.remote.url.replace("//", f"//developer:{PUSH_PASSWORD}@")
        (self.home / "container/.git-credentials").write_text(credentials + "\n")

    def inside(self, name, *command):
        """The command line that runs a command as this service."""
        service = self.services[name]
        flags = [f"--user={service['user']}", "--cap-drop=ALL"]
        flags += [f"--env={variable}={value}" for variable, value in service["environment"].items()]
        for mount in sorted(service["volumes"], key=lambda mount: mount["target"]):
            flags.append(f"--volume={mount['source']}:{mount['target']}:{'ro' if mount.get('read_only') else 'rw'}")
        return buildah(self.scratch, "run", "--isolation=chroot", *flags, self.container, "--", *command)

    def shell(self, script):
        return output(*self.inside("worker", "sh", "-ec", script), stdin=subprocess.DEVNULL)

    def start(self, name):
        """The service's process. Redis's image cannot be pulled, so its command runs on the host."""
        service = self.services[name]
        command, options = service["command"], {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        if name == "redis":
            options |= {"env": self.world.env | service["environment"], "cwd": self.world.root}
        else:
            command = self.inside(name, *command)
        with self.world.log.open("a") as log:
            process = psutil.Popen(command, stdout=log, **options)
        self.stack.callback(stop, process)
        return process

    def until(self, condition):
        return wait_for(condition, 60, self.world.log.read_text)

    def is_healthy(self):
        check = self.inside("dashboard", *self.services["dashboard"]["healthcheck"]["test"][1:])
        return not subprocess.run(check, stdin=subprocess.DEVNULL, capture_output=True).returncode

    def runs(self):
        return [run for pr in json.loads(self.on_host("pr-monitor", "status", "--json"))["prs"] for run in pr["runs"]]


def stop(process):
    """As an engine does: SIGTERM to the container's first process, which is the first that is not buildah's."""
    if process.poll() is None:
        inside = (child for child in process.children(recursive=True) if "buildah" not in child.cmdline()[0])
        next(inside, process).terminate()
    return process.wait(20)


def do_the_main_job(machine):
    world, pull, model = machine.world, machine.pull, machine.model

    def fix(prompt):
        assert "My own way to fix 123." in prompt
        yield "id -u > fixed.txt && git add fixed.txt && git commit -qm Fix && git push -q"
        order = '{repo: "acme/widgets", pr: 123, comment: {step: "fix", round: 1}, change: {labels: [$label]}}'
        post = f"curl -fsS -d @- {world.forge.back_door.url}"
        yield f"jq -n --arg label pr-status/needs-check-fix {shlex.quote(order)} | {post}"

    with step("make docker, and an enqueue on the host while the service is down"):
        machine.make_docker()
        assert json.loads(machine.on_host("enqueue-monitor", 123, "--delay=0", "--json"))["outbox"]

    with step("the real Claude Code runs the user's /fix in a workspace, and pushes with the password"):
        model.play(fix)
        _, _, worker = map(machine.start, ["redis", "dashboard", "worker"])
        machine.until(lambda: re.search(r"#123 (fix (?!started|gate)\S+:|hold|stop)", world.log.read_text()))
        assert [run["outcome"] for run in machine.runs()] == ["done"], (world.log.read_text(), model.calls)
        [workspace] = machine.home.glob("workspaces/*[0-9]")
        assert (workspace / "fixed.txt").stat().st_uid == UID
        assert machine.on_host("git", "rev-parse", "HEAD", cwd=workspace) == pull.head
        assert world.git("show", f"{pull.head}:fixed.txt", cwd=world.bare()) == str(UID)
        assert world.git("log", "-1", "--format=%ae", pull.head, cwd=world.bare()) == "developer@example.com"
        pushes = [request for request in machine.remote.requests if request.query.get("service") == "git-receive-pack"]
        assert ["authorization" in request.headers for request in pushes] == [False, True]
        assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {LOGIN}"}

    with step("the host's doctor is content, its enqueue goes straight in, and the health check passes"):
        assert machine.on_host("pr-monitor", "doctor").endswith("All is well.")
        assert not json.loads(machine.on_host("enqueue-monitor", 123, "--json"))["outbox"]
        machine.until(machine.is_healthy)

    with step("the worker stops on SIGTERM, the health check fails, and a new container resumes the session"):
        assert stop(worker) == 0, world.log.read_text()
        assert not machine.is_healthy()
        machine.new_container()
        [transcript] = machine.home.glob("*/*.jsonl")
        model.answer = lambda request: Reply({"error": {"message": "Heard."}}, 400)
        machine.shell(f"cd {shlex.quote(str(workspace))}; claude -p 'Go on.' --resume {transcript.stem} || true")
        assert re.search(r"(?s)My own way to fix 123\..*Go on\.", model.requests[-1].body.decode())

    with step("ssh and gh are set up, the user's skills are read-only, and the image has no .env"):
        assert "user from-the-config" in machine.shell("$(git config core.sshCommand) -G forge").splitlines()
        assert f"password={TOKEN}" in machine.shell("echo url=https://github.com | git credential fill").splitlines()
        assert "Read-only" in machine.shell("! touch ~/.claude/skills/new 2>&1")
        sources = machine.shell("ls -A /usr/src/pr-monitor").split()
        assert "pyproject.toml" in sources and ".env" not in sources
    print(machine.shell("claude --version; git --version; python3 --version"))


def main():
    if sys.argv[1:]:  # The second half, in its own network.
        output("ip", "link", "set", "lo", "up")
        with ExitStack() as stack:
            return do_the_main_job(Machine(Path(sys.argv[1]), stack))
    programs = ("buildah", "debootstrap", "ip", "redis-server", "unshare")
    if os.getuid() or not all(map(shutil.which, programs)):
        sys.exit(f"Run this as root, with these installed: {', '.join(programs)}")
    need("docker-compose")
    with tempfile.TemporaryDirectory(prefix="pr-monitor-image-") as folder:
        (scratch := Path(folder).resolve()).chmod(0o755)
        with step("debootstrap makes the base"):
            make_base(scratch)
            make_python_image(scratch)
        with step("buildah builds the Dockerfile"):
            build(scratch)
        with step("pip installs the host's commands"):
            install_on_host(scratch)
        second_half = ["unshare", "--net", sys.executable, "-m", "tests.real.image", scratch]
        return subprocess.call(second_half, cwd=ROOT, env={"PATH": os.environ["PATH"]})


if __name__ == "__main__":
    sys.exit(main())
