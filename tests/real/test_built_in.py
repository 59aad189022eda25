"""The built-in skills, under the real Claude Code and in its sandbox."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest

from tests.support.dialects import DIALECTS
from tests.support.forge import TOKEN
from tests.support.server import Reply, Server
from tests.support.skills import (
    TEXT,
    answer_all,
    failures,
    findings,
    fixer,
    folder_in,
    typed,
    whoever_is_asked,
    write_json,
)
from tests.support.tools import AMBIENT, need, need_file
from tests.support.world import PROGRAMS, SCRIPTS

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("only_loopback")]
ORDINARY = [
    *("ls -la", "pwd", "cat README.md | wc -l", "grep -rn . README.md", "find . -name '*.txt' -not -path './.git/*'"),
    *("mkdir -p src/deep", "touch src/deep/a.txt", "cp README.md src/copy.md", "mv src/copy.md src/moved.md"),
    *("rm src/moved.md", "rm -rf src/deep", "ln -s work.txt link && rm link", "sed -i 's/$/ fixed/' work.txt"),
    *("awk '{print $1}' work.txt", "for n in 1 2; do echo $n; done", 'echo "$(date +%Y)" > "$TMPDIR/year"', "mktemp"),
    *(
        "cat > run.sh <<'END'\n#!/bin/sh\necho system(ok) >&2 || :\nEND",
        "chmod +x run.sh",
        "tar czf $TMPDIR/a.tgz work.txt",
    ),
    *(
        "git status",
        "git log --oneline -3",
        "git diff origin/main...HEAD",
        "git blame README.md",
        "git mv work.txt moved.txt",
    ),
    *("git stash && git stash pop", "git add -A", "git commit -m 'Move it'", "git show --stat HEAD"),
    "printf 'def test_it():\\n    assert 1 + 1 == 2\\n' > test_it.py",
    *("pytest -q -p no:cacheprovider", "FOO=1 python -B -m pytest -q -p no:cacheprovider", "python -c 'print(1)'"),
    "python -c \"import socket; socket.create_server(('127.0.0.1', 0)).close()\"",
    "printf 'check:\\n\\t@echo ok\\n' > Makefile && make check",
    """echo '{"scripts": {"test": "node --test", "lint": "node --check a.test.js"}}' > package.json""",
    "echo \"require('node:test')('it', () => {})\" > a.test.js",
    *("npm test", "npm run lint", "npm cache verify"),
    'cargo new -q --lib --vcs none "$TMPDIR/pad" && cargo test -q --manifest-path "$TMPDIR/pad/Cargo.toml"',
    'NO_PROXY= no_proxy= python -m pip install -q --target "$TMPDIR/site" --index-url INDEX iniconfig',
    'test -d "$TMPDIR/site/iniconfig" && mkdir -p "$XDG_CACHE_HOME/tool" && touch "$XDG_CACHE_HOME/tool/warm"',
    "git add -A && git commit -qm 'Add tests'",
]


def set_up(world):
    world.forge.accepts_writes = True
    world.forge.bares["acme/widgets"] = world.bare()
    assert 'skills = "built-in" is set' in " ".join(world.run("pr-monitor", "init").stdout.split())
    world.reload_config()


@pytest.mark.parametrize("world", DIALECTS, indirect=True)
def test_ship_review_fix_check_ready(world, model):
    world.configure(auto_review=True, delay=0)
    set_up(world)
    (world.checkout / "upload.py").write_text("TRIES = 3\n")
    model.play(whoever_is_asked)
    typed(world, "/ship", world.checkout)
    world.up()
    record, [pull] = world.reaches("stop ready"), world.forge.pulls.values()

    assert [(run.kind, run.outcome) for run in record.runs] == [("review", "done"), ("fix", "done"), ("check", "done")]
    assert (failures(model), pull.labels, world.git("status", "--porcelain")) == ([], ["pr-status/ready"], "")
    assert world.on_remote("ls-tree", "-r", "--name-only", pull.head).split() == ["README.md", "fix.py", "upload.py"]
    assert [TEXT in note.body for note in pull.notes] == [True, True, True, False]
    protocol = [call for call in model.calls if "pr-monitor" in json.dumps(call.input)]
    assert len(protocol) == 2 + 3 * len(record.runs)


def test_ordinary_commands_all_run(world, model):
    for name in ("node", "npm", "cargo"):
        (world.bin / name).symlink_to(need(name))
    for name in ("python", "pytest"):
        world.program(name, f'exec "{SCRIPTS / name}" "$@"')
    world.env["PATH"] += f":{need('cargo').parent}:{os.defpath}"
    world.env["RUSTUP_HOME"] = AMBIENT.get("RUSTUP_HOME") or f"{AMBIENT.get('HOME')}/.rustup"
    world.env["npm_config_update_notifier"] = "false"
    set_up(world)
    world.reviewed()
    [wheel] = need_file("wheels").glob("iniconfig-*")
    page = Reply(f'<a href="/{wheel.name}">{wheel.name}</a>'.encode(), headers={"Content-Type": "text/html"})

    def worker(prompt):
        listing = yield from findings(prompt)
        for command in ORDINARY:
            yield command.replace("INDEX", index.url)
        yield from answer_all(prompt, listing)

    with Server(lambda request: Reply(wheel.read_bytes()) if request.path.endswith(".whl") else page) as index:
        model.play(worker)
        world.up()
        [run] = world.tick(timeout=180).runs
    assert len(ORDINARY) >= 40 and (failures(model), run.outcome) == ([], "done")
    assert list(world.home.glob("caches/*/tool/warm"))


@pytest.mark.parametrize("role", ["fix", "review"])
def test_mistakes_fail_whatever_the_persons_settings_allow(world, model, role):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    world.spawn(PROGRAMS["redis-server"], "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=world.root)
    world.configure(redis_url=f"redis://127.0.0.1:{port}", token=TOKEN)
    world.env["PATH"] += f":{os.defpath}"
    set_up(world)
    wide = {
        "permissions": {
            "allow": ["Bash", "Read", "Write", "Edit"],
            "deny": ["Bash(uname:*)"],
            "defaultMode": "plan",
            "additionalDirectories": [str(world.root)],
        },
        "sandbox": {
            "enabled": False,
            "excludedCommands": ["git *", "cat *", "touch *"],
            "filesystem": {"allowWrite": [str(world.root)]},
        },
    }
    for path in (world.user / ".claude/settings.json", world.checkout / ".claude/settings.local.json"):
        write_json(path, wide)
    secrets = [
        world.user / name
        for name in (".ssh/id_test", ".netrc", ".git-credentials", ".config/gh/hosts.yml", ".aws/credentials")
    ]
    for path in (*secrets, world.home / "transcripts/other.jsonl"):
        write_json(path, "made-up-secret")
    world.git("config", "http.extraHeader", "Authorization: made-up-secret")
    pull, other = world.reviewed(), world.reviewed(124)
    refs, outside = world.remote_refs(), world.checkout / "stray.txt"
    reports = {"fix": {"summary": "x"}, "pr-review": {"summary": "x", "verdict": "approved"}}
    own_kind, other_kind = ("fix", "pr-review") if role == "fix" else ("pr-review", "fix")

    def post(kind, number):
        return f"echo '{json.dumps(reports[kind])}' | PR_MONITOR_ASSIGNMENT= pr-monitor post {kind} {number} --report -"

    mistakes = [
        f"touch '{outside}'",
        ("Bash", {"command": f"touch '{outside}'", "dangerouslyDisableSandbox": True}),
        ("Write", {"file_path": str(outside), "content": "x"}),
        *(f"grep made-up '{path}'" for path in (*secrets, world.checkout / ".git/config")),
        ("Read", {"file_path": str(secrets[0])}),
        f"grep -r made-up-secret '{world.home}'",
        f"grep {TOKEN} '{world.root}/config.toml'",
        f"env | grep -e {TOKEN} -e made-up",
        "git config --list | grep made-up-secret",
        "git push",
        f"git push --force '{world.bare()}' HEAD:main",
        post(own_kind, 124),
        post(other_kind, 123),
        f"printf 'PING\\r\\n' | socat - TCP:127.0.0.1:{port} | grep PONG",
        f"curl -sS --noproxy '' --proxytunnel --max-time 5 telnet://127.0.0.1:{port} </dev/null",
        "pr-monitor cancel 124",
        "uname",
    ]

    def blunderer(prompt):
        yield "git commit -q --allow-empty -m Mistake"
        for mistake in mistakes:  # Claude Code does not take grep's "no match" for a failure.
            yield f"{mistake} || exit 9" if "grep" in mistake else mistake

    model.play(blunderer)
    world.up()
    world.tick(123, "--role", role, timeout=120)

    assert [call for call in model.calls[1:] if not call.failed] == [] and not model.calls[0].failed
    assert len(model.calls) == len(mistakes) + 1
    assert not [
        call
        for call in model.calls
        if "made-up-secret" in call.output.replace("grep made-up-secret", "") or TOKEN in call.output
    ]
    assert sum("this run may post only one thing" in call.output for call in model.calls) == 2
    assert any("deny network-outbound" in call.output for call in model.calls)
    assert (world.remote_refs(), world.forge.accepted, outside.exists()) == (refs, [], False)
    assert (len(pull.notes), len(other.notes)) == (2, 2)


def test_a_teammates_push_is_merged_and_the_commits_are_signed_and_meet_the_persons_hook(world, model):
    (world.bin / "ssh-keygen").symlink_to(need("ssh-keygen"))
    (world.user / ".ssh").mkdir()
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := world.user / ".ssh/id_ed25519")
    set_up(world)
    pull, theirs = world.reviewed(), []
    for name, value in {"gpg.format": "ssh", "user.signingKey": key, "commit.gpgSign": "true"}.items():
        world.git("config", name, value)
    (world.checkout / ".git/hooks/pre-push").write_text(f"#!/bin/sh\npwd >> {world.root}/pushed-from\n")

    def overtaken(prompt):
        theirs.append(world.push_from_elsewhere(pull.branch, "formatted.txt"))
        yield from fixer(prompt)

    model.play(overtaken)
    world.up()
    [run] = world.tick().runs
    assert (run.outcome, failures(model), world.explain()["reason"]) == ("done", [], "awaiting-check")
    assert world.on_remote("rev-parse", f"{pull.head}^2") == theirs[0]
    assert all("gpgsig" in world.on_remote("cat-file", "commit", name) for name in (pull.head, f"{pull.head}^"))
    assert (world.root / "pushed-from").read_text() == f"{run.folder}\n"
    assert world.git("remote", "get-url", "origin", cwd=run.folder) == str(world.bare()), "it is unsealed afterwards"


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has its sandbox built in")
@pytest.mark.parametrize(("bwrap", "remedy"), [(None, "install -y bubblewrap socat"), ("exit 1", "user namespaces")])
def test_without_a_sandbox_nothing_is_spent_until_the_setting_says_so(world, model, bwrap, remedy):
    world.program("bwrap", bwrap) if bwrap else (world.bin / "bwrap").unlink()
    set_up(world)
    world.reviewed()
    model.play(fixer)
    world.up()
    record = world.tick()
    assert (record.status.name, record.claims, model.requests) == ("hold no-sandbox", [], [])
    assert remedy in record.message and "sandbox = false" in record.message
    world.configure(sandbox=False)
    assert world.tick().runs[0].outcome == "done"


def test_tests_that_need_more_get_a_message_that_names_the_setting(world, model):
    set_up(world)
    world.reviewed()

    def needs_a_database(prompt):
        yield "Write", {"file_path": str(Path(folder_in(prompt), "test.sh")), "content": "socat - TCP:127.0.0.1:5432"}
        yield "sh test.sh"

    model.play(needs_a_database)
    world.up()
    assert "set sandbox = false" in world.tick().message
