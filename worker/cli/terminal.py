"""Lines for a terminal. All text goes through `plain`, and none of it is read as markup."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.style import Style

from enqueue.ledger.reports import Report
from enqueue.text import plain
from worker.view.row import Tone

console = Console()
COLOURS: dict[Tone, str] = {"trouble": "red", "working": "cyan", "ready": "green", "waiting": "none", "over": "dim"}
IS_STYLED = console.is_terminal and not console.no_color and not console.is_dumb_terminal


def paint(text: str, style: str = "none") -> str:
    return Style.parse(style).render(plain(text)) if IS_STYLED else plain(text)


def fit(text: str, width: int) -> str:
    return set_cell_size(text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…", width)


def mark(ok: bool) -> str:
    return paint("✓", "green") if ok else paint("✗", "bold red")


def paragraph(words: str, indent: int = 0, style: str = "none", command: str = "") -> list[str]:
    """The words wrapped. A command that ends them stays whole, so that it can be copied."""
    margin, width = " " * indent, max(min(console.width, 120) - indent, 20)
    *full, last = textwrap.wrap(plain(words), width, break_long_words=False, break_on_hyphens=False) or [""]
    gap = " " if len(last) + 1 + len(command) <= width else f"\n{margin}  "
    ending = gap + paint(command, "bold") if command else ""
    return [*(margin + paint(line, style) for line in full), margin + paint(last, style) + ending]


def report_lines(report: Report, indent: int = 0, style: str = "none") -> Iterator[str]:
    for words in filter(None, [report.text, *report.details]):
        yield from paragraph(words, indent, style)
    for remedy in report.remedies:
        yield from paragraph(f"{remedy.intro}:", indent, style, remedy.command)
