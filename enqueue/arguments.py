"""The command-line conventions that both commands share."""

import argparse
import sys
from typing import Any, NoReturn

from enqueue.errors import Problem
from enqueue.times import parse_duration


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise Problem(f"{message}; see {self.prog} --help")

    def add_version(self) -> None:
        self.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")

    def add_checkout(self) -> None:
        self.add_argument("-C", dest="folder", default=".", metavar="DIR", help="the checkout (default: here)")
        self.add_argument("--remote", metavar="NAME", help="the git remote (default: the branch's upstream)")

    def add_pr(self, optional: bool = False) -> None:
        self.add_argument("pr", metavar="PR", nargs="?" if optional else None, help="123, acme/widgets#123 or its URL")
        self.add_checkout()

    def add_role(self, default: str | None = "fix") -> None:
        self.add_argument(
            "--role", choices=["fix", "review"], default=default, help="review asks for /pr-review, not /fix"
        )

    def add_run(self, default: str) -> None:
        self.add_argument("--run", type=int, metavar="N", help=f"as status numbers them (default: {default})")

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print JSON")


def duration_of(flag: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise Problem(f"{flag}: {error}") from None


class _Version(argparse.Action):
    """Looks the version up only when it is asked for."""

    def __call__(self, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"pr-monitor {version('pr-monitor')}")
        sys.exit(0)
