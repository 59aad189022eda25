"""The commands of `pr-monitor`, and their arguments."""

from typing import Protocol

from enqueue.arguments import Parser

_EXAMPLES = """examples:
  pr-monitor up            run the service
  enqueue-monitor 123      look at PR 123 in 15 minutes, and follow it
  pr-monitor status        what moved, what is stuck, and what to type
  pr-monitor explain 123   what a tick would do now, and why
  pr-monitor logs 123 -f   follow its agent"""


class AddCommand(Protocol):
    def __call__(self, name: str, summary: str, *examples: str) -> Parser: ...


def make_parser() -> Parser:
    parser = Parser(
        prog="pr-monitor",
        description="Follows your pull requests, and starts the agents that review, fix and repair them.",
        epilog=_EXAMPLES,
    )
    parser.add_version()
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")

    def command(name: str, summary: str, *examples: str) -> Parser:
        epilog = "examples:" + "".join(f"\n  pr-monitor {name} {example}".rstrip() for example in examples)
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description, epilog=epilog)

    for add in (_add_setting_up, _add_looking, _add_steering, _add_for_skills):
        add(command)
    return parser


def _add_setting_up(command: AddCommand) -> None:
    command("up", "run the service until Ctrl-C", "")

    service = command("service", "run the service in the background, from each login on", "install", "restart")
    service.add_argument("action", metavar="ACTION", choices=["install", "restart", "uninstall"], help="%(choices)s")

    command("doctor", "check the service, this checkout, the token and the agent", "").add_checkout()

    init = command("init", "set this checkout up: hooks, skills and dependencies", "", "--autopilot")
    init.add_checkout()
    init.add_argument("--auto-review", action="store_true", help="have pr-monitor start the reviews too")
    init.add_argument(
        "--autopilot", action="store_true", help="follow each PR that you open, review it, and repair what blocks it"
    )


def _add_looking(command: AddCommand) -> None:
    status = command("status", "show every PR, a repository's, or one's timeline", "", "acme/widgets", "123", "--watch")
    status.add_argument("pr", metavar="PR|REPO", nargs="?", help="a PR; or acme/widgets, or . for this checkout's")
    status.add_checkout()
    status.add_argument("--watch", action="store_true", help="keep it live")
    status.add_argument("--all", action="store_true", help="include PRs that stopped over three days ago")
    status.add_json()

    explain = command("explain", "show what a tick would do, changing nothing", "123", "123 --role review")
    explain.add_pr()
    explain.add_role()
    explain.add_json()

    logs = command("logs", "show what a run's agent said and did", "123", "123 -f", "123 --run 2")
    logs.add_pr()
    logs.add_run("the latest")
    logs.add_argument("-f", "--follow", action="store_true", help="keep reading until the run ends")
    logs.add_argument("--raw", action="store_true", help="the agent's JSON lines")

    diff = command("diff", "show what a run pushed", "123", "123 --run 2")
    diff.add_pr()
    diff.add_run("the latest that pushed")

    spend = command("spend", "show the cost by day, repository and PR", "", "--since 30d")
    spend.add_argument("--since", metavar="TIME", default="7d", help="in whole days, with today (default: 7d)")
    spend.add_json()

    command("open", "open the pages, with the key that enables their buttons", "", "123").add_pr(optional=True)


def _add_steering(command: AddCommand) -> None:
    pause = command("pause", "start no new agent or merge", "", "--for 2h", "--here")
    pause.add_argument("--for", dest="duration", metavar="TIME", help="like 90m or 2d (default: until resume)")
    resume = command("resume", "end every pause", "", "--here")
    for each in (pause, resume):
        each.add_argument("--here", action="store_true", help="only for this checkout's repository")
        each.add_checkout()

    command("cancel", "end a PR's run, and stop following it", "123").add_pr()

    retry = command("retry", "clear a PR's claims and run counts, and tick now", "123")
    retry.add_pr()
    retry.add_role(default=None)

    undo = command("undo", "push a revert of a run, and stop following the PR", "123", "123 --run 2")
    undo.add_pr()
    undo.add_run("the latest that pushed")


def _add_for_skills(command: AddCommand) -> None:
    block = command(
        "block",
        "print a canonical block, for a skill to post",
        "ship 123",
        'fix 123 --findings \'{"total": 2, "fixed": 2}\'',
        "pr-review 123 --verdict approved --head SHA --comment 'Looks right.'",
    )
    block.add_argument("kind", metavar="KIND", choices=["ship", "fix", "pr-review", "ci", "oos"], help="%(choices)s")
    block.add_pr()
    block.add_argument("--verdict", help="for pr-review and ci")
    block.add_argument("--phase", help="review or check (default: by the verdict, else by the PR's round)")
    block.add_argument("--head", metavar="SHA", help="the commit that was worked on; refuse if the PR has moved")
    block.add_argument("--findings", metavar="JSON", default="{}", help="counts; those left out are 0")
    block.add_argument("--ci", metavar="JSON", default="null", help="the facts of a ci block")
    block.add_argument("--oos", metavar="JSON", default="null", help="the facts of an oos block")
    block.add_argument("--name", help="NAME in NAME-pr-meta (default: the repository's name)")
    block.add_argument("--tool", choices=["claude-code", "codex"], default="claude-code")
    block.add_argument("--session", help="recorded in the block")
    block.add_argument("--worktree", help="recorded in the block")
    block.add_argument("--comment", metavar="TEXT", help="print a whole comment with this text; - reads it")

    findings = command("findings", "print what is open on a PR, for a skill to read", "123", "123 --json")
    findings.add_pr()
    findings.add_json()

    post = command(
        "post",
        "push, comment, reply and label as a skill's report says",
        "fix 123 --report report.json",
        "ship --report - < report.json",
    )
    post.add_argument("kind", metavar="KIND", choices=["ship", "fix", "pr-review", "repair"], help="%(choices)s")
    post.add_pr(optional=True)
    post.add_argument("--report", metavar="FILE", required=True, help="the report, as JSON; - is standard input")
