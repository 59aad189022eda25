"""`make docker`: write the `.env` of docker-compose.yml, point the host's commands at its Redis, and start it."""

import os
import re
import secrets
import subprocess
import sys
from contextlib import chdir, suppress
from pathlib import Path
from urllib.parse import urlsplit

from redis import RedisError

from enqueue.arguments import Parser
from enqueue.config import Config
from enqueue.errors import Problem, exit_status
from enqueue.home import private_folder
from enqueue.ledger.connection import connect
from enqueue.programs import ProgramFailed, ask_git, git, output_of
from enqueue.settings import Settings
from worker import dashboard
from worker.agent.claude_settings import claude_home
from worker.setup.config_file import set_setting
from worker.setup.env_file import EnvFile

Values = dict[str, str]

# Not ANTHROPIC_API_KEY: it would be billed in place of a subscription.
_FROM_THE_SHELL = (
    *("CLAUDE_CODE_OAUTH_TOKEN", "GH_TOKEN", "GH_HOST", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "GITLAB_HOST"),
    *("GITEA_TOKEN", "FORGEJO_TOKEN", "AZURE_DEVOPS_EXT_PAT", "PR_MONITOR_BOX", "TZ"),
)


def set_up(project: Path, code: str) -> Values:
    """Write `.env` and `redis_url`, and make the mounts' folders. Every check comes before the first change."""
    config = Config()
    env = EnvFile(project / ".env")
    for name, value in _defaults().items():
        if not env.values.get(name):
            env.set(name, value)
    for name, value in _host_facts(config, code or env.values.get("PRM_CODE", "")).items():
        env.set(name, value)
    values = env.values
    url = _redis_url(values)
    _check_store(config, url)
    if not Path(values["PRM_SSH_DIR"]).is_absolute():
        raise Problem(f"PRM_SSH_DIR in {env.path} is not an absolute path; write it out in full")

    _make_folders(values)
    env.save()
    with suppress(FileNotFoundError):  # A new config file is private from the start.
        config.path.chmod(0o600)
    set_setting(config.path, "redis_url", url)
    dashboard.announce(config.settings.home, f"http://127.0.0.1:{values['PRM_DASHBOARD_PORT']}")
    print(f"Wrote {env.path}, and redis_url in {config.path}.")
    logins = [name for name, value in values.items() if value and name.endswith(("_TOKEN", "_PAT", "_KEY"))]
    print(f"The worker's logins, from .env: {', '.join(logins) or 'none'}.")
    if not config.settings.redis_url and (old := config.settings.home / "store").exists():
        print(f"The PRs and claims in {old} stay there. Run enqueue-monitor again for each PR that is still open.")
    return values


def _defaults() -> Values:
    """What the user may change in `.env`. Each is written only where that has no value."""
    return {
        "CLAUDE_CODE_OAUTH_TOKEN": "",
        "GH_TOKEN": os.environ.get("GITHUB_TOKEN") or _token_of_gh(),
        "TZ": _time_zone(),
        "PRM_BASE_IMAGE": "debian:trixie-slim",
        "PRM_SSH_DIR": str(Path.home() / ".ssh"),
        "PRM_DASHBOARD_PORT": "9181",
        "PRM_REDIS_PORT": "9182",
        "PRM_REDIS_PASSWORD": secrets.token_hex(24),
    } | {name: os.environ[name] for name in _FROM_THE_SHELL if os.environ.get(name)}


def _time_zone() -> str:
    """/etc/localtime links to a path like `…/zoneinfo/Europe/Oslo`, or `…/zoneinfo.default/Europe/Oslo` on a Mac."""
    after_zoneinfo = os.path.realpath("/etc/localtime").partition("zoneinfo")[2]
    return after_zoneinfo.partition("/")[2]


def _token_of_gh() -> str:
    with suppress(ProgramFailed):
        return output_of("gh", "auth", "token", "--hostname", "github.com").strip()
    return ""


def _host_facts(config: Config, code: str) -> Values:
    """What follows from the host, and is written every time."""
    if not code:
        raise Problem("name the folder that holds your checkouts and worktrees, as in: make docker CODE=~/code")
    folder = Path(code).expanduser().absolute()
    if not folder.is_dir():
        raise Problem(f"{folder} is not a folder; give CODE the one that holds your checkouts and worktrees")
    folder = _real_path(folder)  # git records real paths.
    file = config.path.resolve()
    home = config.settings.home
    for what, path in {"CODE": folder, "home": home, "the config file's folder": file.parent}.items():
        if path.is_dir() and _real_path(Path.home()).is_relative_to(_real_path(path)):
            raise Problem(f"{what} is {path}, so agents would see all of {Path.home()}; choose a folder inside that")
    return {
        "PRM_CODE": str(folder),
        "PRM_UID": str(os.getuid()),
        "PRM_GID": str(os.getgid()),
        "PRM_USER_HOME": str(Path.home()),
        "PRM_HOME": str(home),
        "PRM_CONFIG_DIR": str(file.parent),
        "PRM_CONFIG_NAME": file.name,
        "PRM_CLAUDE_DIR": str(claude_home().absolute()),
    }


def _real_path(folder: Path) -> Path:
    """The path in the disk's own letter case. A Mac accepts ~/Code for ~/code, but the container does not."""
    with chdir(folder):
        return Path.cwd()


def _redis_url(values: Values) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", password := values["PRM_REDIS_PASSWORD"]):
        raise Problem("PRM_REDIS_PASSWORD in .env goes into a URL; use only letters, digits, '_', '.' and '-'")
    for name in ("PRM_REDIS_PORT", "PRM_DASHBOARD_PORT"):
        if not re.fullmatch(r"[1-9][0-9]{0,4}", values[name]) or int(values[name]) > 65535:
            raise Problem(f"{name} in .env is not a port; give a number from 1 to 65535")
    return f"redis://:{password}@127.0.0.1:{values['PRM_REDIS_PORT']}/0"


def _check_store(config: Config, url: str) -> None:
    """The store that the host uses now must not be abandoned unawares."""
    if os.environ.get("PR_MONITOR_REDIS_URL"):
        raise Problem("PR_MONITOR_REDIS_URL would keep your commands from the container's Redis; unset it")
    if theirs := config.settings.redis_url:
        if urlsplit(theirs).password != urlsplit(url).password:  # With the same one, only the port was changed.
            raise Problem(f"{config.path} has a redis_url that is not this .env's; to replace it, delete that line")
    elif _is_store_up(config.settings):
        raise Problem(f"pr-monitor up is running on {config.settings.home}; stop it first")


def _is_store_up(settings: Settings) -> bool:
    with suppress(RedisError), connect(settings) as redis:
        return bool(redis.ping())
    return False


def _make_folders(values: Values) -> None:
    """Make the worker's `~`, and the source of each mount, since Docker would make a missing one as root."""
    user = Path(values["PRM_USER_HOME"])
    home = Path(values["PRM_HOME"])
    claude = Path(values["PRM_CLAUDE_DIR"])
    inside = private_folder(private_folder(home) / "container")  # The worker's `~`.
    for folder in (Path(values["PRM_SSH_DIR"]), claude / "skills", claude / "commands"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    targets = [Path(values["PRM_CODE"]), home, user / ".ssh", user / ".claude/skills", user / ".claude/commands"]
    for target in targets:
        if target.is_relative_to(user):
            _link(inside, target.relative_to(user), target)
    _configure_git(inside, user, values["PRM_CODE"])


def _configure_git(inside: Path, user: Path, code: str) -> None:
    (inside / ".git-credentials").touch(mode=0o600)
    # Not the whole of the user's git config: its helpers and signing programs are the host's.
    for key in ("user.name", "user.email"):
        theirs = ask_git(user, "config", key)
        if theirs and not ask_git(inside, "config", "--file=.gitconfig", key):
            git(inside, "config", "--file=.gitconfig", "--", key, theirs)
    # CODE may itself be a checkout, and git refuses one that Docker Desktop reports as root's.
    git(inside, "config", "--file=.gitconfig", "--replace-all", "--fixed-value", "safe.directory", code, code)


def _link(inside: Path, name: Path, target: Path) -> None:
    """Make `~/name` in the container lead to the mount at `target`."""
    link = inside / name
    if any((inside / part).is_symlink() for part in (name, *name.parents)):
        return  # It is linked already. What lies beyond a link is the user's own folder, and not to be touched.
    with suppress(OSError):
        link.rmdir()  # An earlier release mounted the target here.
    if link.exists():
        kept = link.rename(link.with_name(f"{link.name}.{secrets.token_hex(4)}"))
        print(f"{link} was in the way of a link to {target}. It is now {kept}.")
    link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    link.symlink_to(target)


def main() -> int:
    parser = Parser(prog="make docker", description=__doc__)
    parser.add_argument("code", metavar="CODE", nargs="?", default="", help="the folder of your checkouts")
    code = parser.parse_args().code
    project = Path.cwd()
    if not (project / "docker-compose.yml").exists():
        raise Problem("there is no docker-compose.yml here; run this in pr-monitor's own checkout")
    try:
        output_of("docker", "compose", "version")
        output_of("docker", "info")
    except ProgramFailed as failure:
        raise Problem(f"install Docker with its compose plugin, and start it ({failure})") from None

    values = set_up(project, code)
    if not (values["CLAUDE_CODE_OAUTH_TOKEN"] or values.get("ANTHROPIC_API_KEY")):
        print("Claude Code has no login yet: put what claude setup-token prints in .env, and run make docker again.")
    sys.stdout.flush()
    # Compose would prefer the shell's variables to those of .env.
    environment = {name: value for name, value in os.environ.items() if name not in values}
    if subprocess.call(["docker", "compose", "up", "-d", "--build"], env=environment):
        raise Problem("docker compose failed; mend what it says and run make docker again. Enqueues wait meanwhile")
    print(f"The dashboard is at http://127.0.0.1:{values['PRM_DASHBOARD_PORT']}/")
    print("To check the container's logins, run this in a checkout: pr-monitor doctor")
    return 0


if __name__ == "__main__":
    sys.argv[0] = "pr-monitor"
    sys.exit(exit_status(main))
