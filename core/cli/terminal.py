"""What the commands share: a progress bar, and safe printing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import click
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars

from ..errors import Notice
from ..progress import Progress


@contextmanager
def progress_bar(include_rows: bool = False) -> Iterator[Progress]:
    """A notice that quotes a row is shown whole only to a person at a terminal, since a log may be shared."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars = Bars(*columns, console=console, transient=True)
    with bars if console.is_terminal else nullcontext():  # An older rich prints a blank line even when disabled.
        task = bars.add_task("Reading the table", total=1)

        def report(step: str, fraction: float) -> None:
            if isinstance(step, Notice):
                is_whole = include_rows or console.is_terminal or not step.shareable
                console.out(_printable(step if is_whole else str(step.shareable)), highlight=False)
                step = step.splitlines()[0]
            bars.update(task, description=_printable(step), completed=min(fraction, 0.99))

        yield report


def _printable(text: str) -> str:
    """Users' text may hold control characters, which a terminal would obey."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def say(text: str, error: bool = False) -> None:
    encoding = (sys.stderr if error else sys.stdout).encoding or "utf-8"
    click.echo(_printable(text).encode(encoding, "backslashreplace").decode(encoding), err=error)
