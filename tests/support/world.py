"""A developer's machine, built from nothing: the installed commands, real git, real Redis, and stand-ins."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from unittest import mock

import psutil
import tomlkit
from redis import RedisError

from enqueue.checkout import find_target
from enqueue.config import Config
from enqueue.home import private_folder
from enqueue.ledger import storage
from enqueue.ledger.connection import connect
from enqueue.ledger.orders import Order
from enqueue.ledger.store import Ledger
from enqueue.process_table import UNREADABLE, all_processes
from enqueue.settings import Settings
from enqueue.targets import Checkout, Repo, Target
from tests.support.builders import Pull
from tests.support.forge import TOKEN, StandIn
from tests.support.in_process import run_command, work_off_due_jobs
from tests.support.witness import Witness, set_tripwires
from worker.service.private_store import server_command

SCRIPTS = Path(sysconfig.get_path("scripts"))
_NEEDED = ["git", "redis-server", "valkey-server", "sh", "bash", "ssh", "cat", "env", "sleep"]
_NEEDED += ["basename", "chmod", "dirname", "grep", "head", "mkdir", "rm", "sed", "seq", "tr", "uname"]
PROGRAMS = {name: path for name in _NEEDED if (path := shutil.which(name))}


def wait_for(condition, timeout=40, what="", every=0.05):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what or condition}"
        time.sleep(every)
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def signal_all(processes, number=signal.SIGKILL):
    """Some may end by themselves first."""
    for process in filter(None, processes):
        with suppress(psutil.Error):
            process.send_signal(number)


class World:
    def __init__(self, root, dialect="github", forge=None, scripts=SCRIPTS):
        self.root, self.forge, self.started = root, forge or StandIn(dialect), []
        self.home, self.bin, self.agent, self.user = (root / name for name in ("state", "bin", "agent", "user"))
        self.code = root / "my code"  # All that is the person's.
        self.witness = Witness(self.code, root / "git-trace.jsonl")
        for folder in (self.bin, self.agent, self.user):
            folder.mkdir(parents=True)
        for name, path in (PROGRAMS | {n: scripts / n for n in ("pr-monitor", "enqueue-monitor")}).items():
            (self.bin / name).symlink_to(path)
        agent = shlex.join([sys.executable, "-S", "-B", str(Path(__file__).with_name("agent.py"))])
        self.program("claude", f'exec {agent} "$@"')
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(self.user),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PR_MONITOR_HOME": str(self.home),
            "PR_MONITOR_CONFIG": str(root / "config.toml"),
            "AGENT_DIR": str(self.agent),
            self.forge.dialect.VARIABLE: TOKEN,
            # Whatever would leave loopback meets a closed port.
            "https_proxy": "http://127.0.0.1:1",
            "http_proxy": "http://127.0.0.1:1",
            "no_proxy": "127.0.0.1,localhost",
        }
        (self.user / ".gitconfig").write_text(
            "[user]\nname = Developer\nemail = developer@example.com\n[init]\ndefaultBranch = main\n"
            "[gc]\nauto = 0\n[maintenance]\nauto = false\n"
        )
        api = {"api_url": self.forge.url + self.forge.dialect.API}
        self.config = {"dashboard": "off", "forge_lag": 0, "repos": {self.forge.dialect.HOST: api}}
        self.configure()
        self.script()
        self.checkouts, self.service, self.log = {}, None, root / "service.log"
        self.works_in_process = False

    def close(self):
        for process in reversed(self.started):
            process.terminate()
            try:
                process.communicate(timeout=20)
            except subprocess.TimeoutExpired:
                process.kill()
        signal_all(self.processes())  # Only a failing test leaves any.
        self.forge.close()
        assert not self.forge.writes
        self.witness.check()

    # Settings and programs

    def configure(self, **settings):
        self.config |= settings
        self.witness.is_on &= self.config.get("isolate", True)
        draft = self.root / "config.draft"
        draft.write_text(tomlkit.dumps(self.config))
        draft.replace(self.root / "config.toml")

    def reload_config(self):
        """After `init` has written to it."""
        self.config = tomlkit.parse((self.root / "config.toml").read_text()).unwrap()

    def program(self, name, shell):
        path = self.bin / name
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\n{shell}\n")
        path.chmod(0o755)

    def run(self, *command, cwd=None, env=None, stdin="", check=True, in_process=False):
        words, cwd = list(map(str, command)), cwd or self.checkout
        environment = self._env_for(words) | (env or {})
        if words[0] == "enqueue-monitor" or words[:2] == ["pr-monitor", "retry"]:
            self.witness.start()
        with nullcontext() if self._is_product(words) else self.witness.person_acts():
            if in_process:
                done = run_command(environment, cwd, words)
            else:
                options = {"capture_output": True, "text": True, "timeout": 100}
                done = subprocess.run(words, cwd=cwd, env=environment, input=stdin, **options)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def call(self, *command, **options):
        """One of our commands, in the test's own process, unless the world gives it other code or another clock."""
        return self.run(*command, in_process=self.env.keys().isdisjoint({"PYTHONPATH", "LD_PRELOAD"}), **options)

    def spawn(self, *command, cwd=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        words = list(map(str, command))
        process = subprocess.Popen(words, cwd=cwd or self.checkout, env=self._env_for(words), **options)
        self.started.append(process)
        return process

    def _is_product(self, words):
        """`init` is the person's own act: it is there to change their checkout."""
        return words[0] in ("pr-monitor", "enqueue-monitor") and words[1:2] != ["init"]

    def _env_for(self, words):
        return self.env | (self.witness.environment if self._is_product(words) else {})

    def error(self, *command, **options):
        """The one line that a command must fail with."""
        done = self.run(*command, check=False, **options)
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1), done
        return done.stderr

    # Git

    def git(self, *arguments, cwd=None):
        return self.run("git", *arguments, cwd=cwd).stdout.strip()

    def commit(self, folder, name="work.txt", text=None):
        with self.witness.person_acts():
            (folder / name).write_text(text or f"{time.time_ns()}\n")
        self.git("add", "--", name, cwd=folder)
        self.git("commit", "-qm", f"Change {name}", cwd=folder)
        return self.git("rev-parse", "HEAD", cwd=folder)

    @property
    def checkout(self):
        return self.checkout_of("acme/widgets")

    def bare(self, repo="acme/widgets"):
        return self.root / "remotes" / f"{repo}.git"

    def url(self, repo="acme/widgets"):
        host = self.forge.dialect.HOST
        path = "org/" + repo.replace("/", "/_git/").replace(" ", "%20") if host == "dev.azure.com" else f"{repo}.git"
        return f"https://{host}/{path}"

    def checkout_of(self, repo):
        """A checkout whose remote has the forge's URL, which `insteadOf` turns into a bare repository."""
        if repo not in self.checkouts:
            folder = self.checkouts[repo] = self.code / repo
            self.git("init", "-q", "--bare", self.bare(repo), cwd=self.root)
            self.git("config", "--global", f"url.{self.bare(repo)}.insteadOf", self.url(repo), cwd=self.root)
            self.git("init", "-q", folder, cwd=self.root)
            self.git("remote", "add", "origin", self.url(repo), cwd=folder)
            self.commit(folder, "README.md")
            self.git("push", "-qu", "origin", "main", cwd=folder)
            with self.witness.person_acts():
                set_tripwires(folder / ".git")
        return self.checkouts[repo]

    def open_pr(self, number=123, branch=None, repo="acme/widgets", start="main", **fields):
        """A pushed branch, in a linked worktree at `pull.worktree`, with its PR and no comment yet."""
        checkout, branch = self.checkout_of(repo), branch or f"topic-{number}"
        worktree = checkout.with_name(f"{checkout.name} {number}")
        self.git("worktree", "add", "-q", "--detach", worktree, start, cwd=checkout)
        self.git("update-ref", f"refs/heads/{branch}", "HEAD", cwd=worktree)
        self.git("symbolic-ref", "HEAD", f"refs/heads/{branch}", cwd=worktree)
        self.commit(worktree)
        self.git("push", "-qu", "origin", f"refs/heads/{branch}", cwd=worktree)
        pull = self.forge.add(Pull(number, repo, branch=branch, bare=self.bare(repo), **fields))
        pull.worktree = worktree
        return pull

    def reviewed(self, number=123, **options):
        """A PR that passes the gate."""
        return self.open_pr(number, **options).step("ship").step("review")

    def move_to_main_tree(self, pull):
        """As after a `/ship` that made the branch in the main working tree."""
        self.git("worktree", "remove", pull.worktree)
        self.git("switch", "-q", pull.branch)
        return self.checkout

    def on_remote(self, *arguments):
        return self.git(f"--git-dir={self.bare()}", *arguments, cwd=self.root)

    def remote_refs(self):
        return self.on_remote("for-each-ref").splitlines()

    def push_from_elsewhere(self, branch, name="theirs.txt", text=None):
        other = self.root / f"elsewhere-{time.time_ns()}"
        self.git("clone", "-q", f"--branch={branch}", self.url(), other)
        head = self.commit(other, name, text)
        self.git("push", "-q", cwd=other)
        return head

    # The service

    def up(self, wait=True):
        with self.log.open("a") as log:
            self.service = self.spawn("pr-monitor", "up", cwd=self.root, stdout=log)
        if wait:
            self.until(lambda: self.ledger.pulse("ticks") and self.ledger.pulse("runs"))
        return self.service

    def up_in_process(self):
        """Only the store is started. The jobs that are due run in this process, whenever the test waits."""
        with mock.patch.dict(os.environ, self.env):
            self.spawn(*server_command(private_folder(self.home)), cwd=self.root)
        self.until(self.ledger.redis.ping)
        self.works_in_process = True
        return self

    def down(self):
        self.service.terminate()
        assert self.service.wait(20) == 0

    def part(self, name):
        """The process of `ticks`, `runs`, `web` or `store`, if the supervisor has one."""
        with suppress(*UNREADABLE):
            for child in psutil.Process(self.service.pid).children():
                words = child.cmdline()
                if words and (words[-1] == name or (name == "store" and "-server" in words[0])):
                    return child
        return None

    def processes(self):
        """Every live process that this world started, however far removed."""
        found = []
        for process in all_processes():
            with suppress(*UNREADABLE):
                ours = process.environ().get("AGENT_DIR") == str(self.agent) or process.cwd().startswith(
                    f"{self.root}/"
                )
                if ours and process.pid != os.getpid() and is_alive(process.pid):
                    found.append(process)
        return found

    @property
    def ledger(self):
        settings = Settings.model_construct(home=self.home, redis_url=self.config.get("redis_url"))
        if getattr(self, "_settings", None) != settings:
            self._settings, self._redis = settings, connect(settings)
        return Ledger(self._redis, self.config.get("box", "default"))

    @property
    def dashboard(self):
        return self.until(lambda: re.findall(r"dashboard is at (\S+)/", self.log.read_text()))[-1]

    def until(self, condition, timeout=40, every=0.05):
        """Wait for a condition, which may meet a store that is not up yet."""

        def holds():
            with suppress(RedisError):
                if self.works_in_process:
                    work_off_due_jobs(self._env_for(["pr-monitor"]))
                return condition()

        return wait_for(
            holds, timeout, lambda: f"{condition}; the log:\n{self.log.exists() and self.log.read_text()}", every
        )

    def enqueue(self, number=123, *flags, delay="0", repo="acme/widgets"):
        return self.call("enqueue-monitor", number, "--delay", delay, *flags, cwd=self.checkout_of(repo))

    def records(self):
        return list(self.ledger.records(self.ledger.all_keys()))

    def record(self, number=123):
        keys = [key for key in self.ledger.all_keys() if key.endswith(f"#{number}")]
        with suppress(storage.UnreadableRecord):
            return self.ledger.find(keys[0]) if keys else None

    def order(self, target, delay=0, **fields):
        """What `enqueue-monitor` does once it knows the target, with no call of git."""
        self.witness.start()
        order = Order(kind="enqueue", target=target, delay=delay, at=time.time(), **fields)
        return self.ledger.apply(target.key, order, Settings.model_construct())

    def on_other_hosts(self, forge, hosts, repos, prs):
        """The targets of so many PRs in each of so many repositories, all of which `forge` serves."""
        targets = []
        for host in (f"forge-{number}.example" for number in range(hosts)):
            self.config["repos"][host] = {"forge": "github", "api_url": f"{forge.url}/{host}", "token": TOKEN}
            for slug in (f"other/repo-{number}" for number in range(repos)):
                repo = Repo(address=f"{host}/{slug}", forge="github", site=f"https://{host}", slug=slug)
                checkout = Checkout(repo=repo, git_dir=str(self.checkout / ".git"), remote="origin", box="default")
                targets += [Target(checkout=checkout, pr=1000 + number) for number in range(prs)]
        self.configure()
        return targets

    def overwrite(self, record):
        """Put a record in the store as it is, for a state that would take long to reach."""
        with self.ledger.redis.pipeline() as pipe:
            pipe.multi()
            storage.write(pipe, self.ledger.queues, [self.ledger.find(record.key)], record, time.time(), None)
            pipe.execute()

    def reaches(self, state, number=123):
        """The PR's record, once its action and reason are `state`, and for a stop once its last run has ended.

        A tick can see the label `ready` while the agent that set it is still there.
        """

        def record_in_state():
            record = self.record(number)
            is_in_state = record and f"{record.action} {record.reason}" == state
            return is_in_state and not (record.action == "stop" and record.launch) and record

        return self.until(record_in_state)

    def outcome(self, number=123, count=1):
        """The PR's `count`th run, once it has an outcome."""
        return self.until(lambda: [r for r in getattr(self.record(number), "runs", []) if r.outcome][count - 1 :])[0]

    def tick(self, number=123, *flags, timeout=40, repo="acme/widgets"):
        """Tick now, and give the record once the tick and any run of it are over."""
        since, role = time.time(), "review" if "review" in flags else "fix"
        folder = flags[flags.index("-C") + 1] if "-C" in flags else self.checkout_of(repo)
        with mock.patch.dict(os.environ, self.env, clear=True):
            target = find_target(str(number), str(folder), None, Config())
        self.until(lambda: self.order(target, role=role, once="--once" in flags))
        record = self.until(
            lambda: (r := self.record(number)) and r.ticked_at.get(role, 0) > since and not r.launch and r, timeout
        )
        self.witness.stop()
        return record

    def hurry(self, number=123):
        """Make the PR's next tick due now, as if the time had passed."""
        self.witness.start()
        record = self.record(number)
        record.ticks["fix"] = record.ticks["fix"].model_copy(update={"id": os.urandom(8).hex(), "due": time.time()})
        self.overwrite(record)

    def status(self):
        return {pr["pr"]: pr for pr in json.loads(self.call("pr-monitor", "status", "--json").stdout)["prs"]}

    def explain(self, number=123, *flags, **options):
        return json.loads(self.call("pr-monitor", "explain", number, "--json", *flags, **options).stdout)

    # The scripted agent

    def script(self, **steps):
        """For one PR's agent alone, name it like `fix_123`."""
        script = {name.replace("_", " "): value for name, value in steps.items()}
        (self.agent / "script.draft").write_text(json.dumps({"back_door": self.forge.back_door.url, **script}))
        (self.agent / "script.draft").replace(self.agent / "script.json")

    def agent_events(self, event="start"):
        path = self.agent / "record.jsonl"
        entries = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
        return [entry for entry in entries if entry["event"] == event]

    def paused(self, name, count=1):
        return self.until(lambda: [e for e in self.agent_events("paused") if e["name"] == name][count - 1 :])[0]

    def release(self, name):
        (self.agent / name).touch()
