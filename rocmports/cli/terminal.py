"""The terminal: styled lines and tables, with credentials hidden."""

import os

from rich.console import Console, RenderableType
from rich.text import Text

from rocmports import text

STYLES = {
    "passed": "green",
    "done": "",
    "reused": "dim",
    "flaky": "yellow",
    "expected-failure": "yellow",
    "emulated": "blue",
    "rehearsed": "magenta",
    "not-run": "cyan",
    "unsupported": "dim",
}


def styled_outcome(name: str) -> Text:
    return Text(name, STYLES.get(name, "bold red"))


def _safe(words: str) -> str:
    return text.printable(text.hide_credentials(words))


class Terminal:
    """Prints to standard output or, where that is kept for JSON, to standard error."""

    def __init__(self, *, json: bool = False, verbose: bool = False) -> None:
        self.verbose = verbose
        self.console = Console(markup=False, highlight=False, emoji=False, stderr=json)
        if not self.console.is_terminal and "COLUMNS" not in os.environ:
            self.console.width = 160

    def say(self, line: str, style: str = "") -> None:
        """Print one line. It is never folded, so that paths and commands can be copied."""
        self.say_pieces((line, style))

    def say_pieces(self, *pieces: tuple[str, str]) -> None:
        """Print one line whose pieces each have a style."""
        line = Text.assemble(*((_safe(words), style) for words, style in pieces))
        self.console.print(line, soft_wrap=True)

    def say_table(self, table: RenderableType) -> None:
        """Print a table, without the spaces that would pad its lines."""
        for segments in self.console.render_lines(table, pad=False):
            line = Text.assemble(*((piece.text, piece.style or "") for piece in segments))
            line.rstrip()
            self.console.print(line, soft_wrap=True)

    def warn(self, line: str) -> None:
        self.say(f"Warning: {line}", "yellow")
