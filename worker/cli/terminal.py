"""Lines for a terminal. All text goes through `plain`, and none of it is read as markup."""

import textwrap

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.style import Style

from enqueue.text import plain
from worker.view import Tone, message_lines

console = Console()
COLOURS: dict[Tone, str] = {"trouble": "red", "working": "cyan", "ready": "green", "waiting": "none", "over": "dim"}
_styled = console.is_terminal and not console.no_color and not console.is_dumb_terminal


def paint(text: str, style: str = "none") -> str:
    return Style.parse(style).render(plain(text)) if _styled else plain(text)


def fit(text: str, width: int) -> str:
    return set_cell_size(text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…", width)


def mark(ok: bool) -> str:
    return paint("✓", "green") if ok else paint("✗", "bold red")


def paragraph(message: str, indent: int = 0, style: str = "none") -> list[str]:
    """The message wrapped, with each command whole so that it can be copied."""
    margin, width, lines = " " * indent, max(min(console.width, 120) - indent, 20), []
    for words, command in message_lines(plain(message)):
        *full, last = textwrap.wrap(words, width, break_long_words=False, break_on_hyphens=False) or [""]
        lines += [margin + paint(line, style) for line in full]
        gap = " " if len(last) + 1 + len(command) <= width else f"\n{margin}  "
        lines.append(margin + paint(last, style) + (gap + paint(command, "bold") if command else ""))
    return lines
