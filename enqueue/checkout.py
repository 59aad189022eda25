"""Which pull request a folder and a command-line argument name."""

import re

from enqueue.config import Config
from enqueue.errors import Problem
from enqueue.programs import ProgramFailed, ask_git, git
from enqueue.remotes import identify
from enqueue.targets import Checkout, Target
from enqueue.urls import parse_url

MADE_FROM = "pr-monitor.checkout"  # In a workspace's git config.
_NUMBER = r"([1-9][0-9]{0,8})"
_NAME = re.compile(rf"(?:([^#:]+)#|#?){_NUMBER}")
_URL = re.compile(rf"(?i)(https?://.+?)(?:/-)?/(?:pulls?|merge_requests|pullrequest)/{_NUMBER}(?:[/?#].*)?")


class NoCheckout(Problem):
    pass


def find_target(pr: str, folder: str, remote: str | None, config: Config) -> Target:
    number, repo = parse_pr(pr)
    checkout = find_checkout(folder, remote, config)
    if repo and not checkout.repo.is_called(repo):
        raise Problem(
            f"{repo} is not this checkout's repository, {checkout.repo.name}; choose another with -C or --remote"
        )
    return Target(checkout=checkout, pr=number)


def parse_pr(text: str) -> tuple[int, str | None]:
    """The PR's number, and its repository if `text` names one."""
    if (match := _URL.fullmatch(text.strip())) and (location := parse_url(match[1])):
        return int(match[2]), location.address
    if match := _NAME.fullmatch(text.strip()):
        return int(match[2]), match[1]
    raise Problem(f"{text[:200]!r} is not a pull request; give its number, like 123, or acme/widgets#123, or its URL")


def find_checkout(folder: str, remote: str | None, config: Config) -> Checkout:
    git_dir, worktree = _locate(folder)
    entries = (
        ask_git(folder, "config", "-z", "--get-regexp", rf"^(remote\..*\.url|branch\..*\.remote|{MADE_FROM})$") or ""
    )
    values = dict(entry.partition("\n")[::2] for entry in reversed(entries.split("\0")))
    if MADE_FROM in values:  # What is typed in a workspace is about the checkout that it was made from.
        return Checkout.model_validate_json(values[MADE_FROM])
    urls = {key[len("remote.") : -len(".url")]: url for key, url in values.items() if key.startswith("remote.")}

    def at(name: str) -> Checkout:
        if name not in urls or name.startswith("-"):
            choice = f"choose from {', '.join(sorted(urls))} with --remote" if urls else "add one with git"
            raise Problem(f"this checkout has no remote {name!r}; {choice}")
        repo = identify([git(folder, "ls-remote", "--get-url", name), urls[name]], config)
        return Checkout(repo=repo, git_dir=git_dir, remote=name, box=config.settings.box, worktree=worktree)

    if chosen := remote or config.settings.remote:
        return at(chosen)
    if len(urls) == 1:
        usual = at(*urls)
    else:
        upstream = values.get(f"branch.{git(folder, 'branch', '--show-current')}.remote", "")
        usual = at(upstream if upstream in urls else "origin")
    chosen = config.for_repo(usual.repo.address).remote
    return at(chosen) if chosen else usual


def _locate(folder: str) -> tuple[str, str]:
    """The git folder, and the top of the working tree, if there is one."""
    try:
        found = git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel")
    except ProgramFailed as failure:
        if not (found := failure.output):  # In a bare repository, git gives the first answer and then fails.
            raise NoCheckout(f"no git checkout here; run this inside one, or give -C DIR ({failure})") from None
    git_dir, _, worktree = found.partition("\n")
    if re.search(r"[\x00-\x1f\ud800-\udfff]", git_dir + worktree):
        raise Problem(f"the path {git_dir} has control characters, or is not UTF-8; rename the folder")
    return git_dir, worktree
