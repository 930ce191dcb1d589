"""The `evenhand` command. Exit status: 0 done, 1 the gate failed, 2 bad input, 3 a fault of ours."""

import csv
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars

from .config import flag_of
from .errors import InputError
from .progress import Progress
from .settings import Settings


def _names(lines: tuple[str, ...]) -> list[str]:
    return [name.strip() for cells in csv.reader(lines, skipinitialspace=True) for name in cells if name.strip()]


def _bands(given: tuple[str, ...]) -> dict[str, list[str]]:
    if not all("=" in one for one in given):
        raise InputError("Bands are a column and its cut points, as in --bands age=25,45.")
    return {column: cuts.split(",") for column, _, cuts in (one.rpartition("=") for one in given)}


def _merges(given: tuple[tuple[str, str, str], ...]) -> dict[str, dict[str, str]]:
    return {column: {old: new for own, old, new in given if own == column} for column, _, _ in given}


_KINDS: dict[str, dict[str, Any]] = {
    "flag": {"is_flag": True},
    "repeated": {"multiple": True},
    "list": {"multiple": True},
    "bands": {"multiple": True},
    "merge": {"multiple": True, "nargs": 3},
}
_PARSERS: dict[str, Callable[[Any], Any]] = {"list": _names, "bands": _bands, "merge": _merges}


def _setting_options(command: Callable[..., None]) -> Callable[..., None]:
    """One flag for each field of `Settings`."""
    for item in reversed(fields(Settings)):
        kind, text = item.metadata["kind"], item.metadata["help"]
        extra = {"type": click.Choice(kind, case_sensitive=False)} if isinstance(kind, tuple) else _KINDS.get(kind, {})
        if type(item.default) in (str, float, int):
            text += f" Default: {item.default}."
        command = click.option(flag_of(item.name), metavar=item.metadata["metavar"], help=text, **extra)(command)
    return command


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """Only the flags that were typed, so that the others leave a config file's values alone."""
    kinds = {item.name: str(item.metadata["kind"]) for item in fields(Settings)}
    return {name: _PARSERS.get(kinds[name], lambda same: same)(value) for name, value in options.items() if value}


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Bars(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task("Reading the table", total=1)
        yield lambda step, fraction: bars.update(task, description=_printable(step), completed=min(fraction, 0.99))


def _printable(text: str) -> str:
    """Users' text may hold control characters, which a terminal would obey."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def _say(text: str, error: bool = False) -> None:
    encoding = (sys.stderr if error else sys.stdout).encoding or "utf-8"
    click.echo(_printable(text).encode(encoding, "backslashreplace").decode(encoding), err=error)


@click.group(invoke_without_command=True, context_settings={"max_content_width": 120})
@click.version_option(package_name="evenhand")
@click.pass_context
def command(context: click.Context) -> None:
    """Fairness audits of classifiers. With no command, open the dashboard."""
    if context.invoked_subcommand is None:
        context.invoke(serve)


@command.command()
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="By default, the first free one from 8501.")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="H", help="The address to listen on.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
def serve(port: int | None, host: str, no_browser: bool) -> None:
    """Open the dashboard."""
    from .dashboard.launcher import launch

    launch(host, port, open_browser=not no_browser)


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@_setting_options
@click.option("--config", type=click.Path(path_type=Path), metavar="TOML", help="Read settings; flags override them.")
@click.option(
    "--json", "json_path", type=click.Path(dir_okay=False, path_type=Path), metavar="OUT", help="Write every table."
)
@click.option(
    "--pdf", "pdf_path", type=click.Path(dir_okay=False, path_type=Path), metavar="OUT", help="Write the report."
)
@click.option("--title", metavar="TEXT", help="The report's title.")
@click.option("--auditor", default="", metavar="NAME", help="Who signs the report.")
@click.option("--notes", default="", metavar="TEXT", help="Notes for the report.")
@click.option("--include-rows", is_flag=True, help="Put the rows behind the leading bias pairs in the report.")
def audit(
    file: Path,
    config: Path | None,
    json_path: Path | None,
    pdf_path: Path | None,
    title: str | None,
    auditor: str,
    notes: str,
    include_rows: bool,
    **options: Any,
) -> None:
    """Audit FILE: CSV, TSV, xlsx, Parquet or JSON Lines, gzipped or not."""
    from . import auditing
    from .findings import failing
    from .output import write_files
    from .report.summary import plain_summary

    outputs = [path for path in (json_path, pdf_path) if path]
    _check_outputs(outputs, [file, config])
    with _progress_bar() as progress:
        done = auditing.audit(file, config=config, progress=progress, **_given(options))
        progress("Writing", 0)
        contents = {json_path: done.to_json().encode()} if json_path else {}
        if pdf_path:
            contents[pdf_path] = done.to_pdf(title=title, auditor=auditor, notes=notes, include_rows=include_rows)
    write_files(contents)
    _say(plain_summary(done), error=any(not path.is_file() for path in outputs))
    if (gate := done.settings.fail_on) and len(failed := failing(done.findings, gate)):
        _say(
            f"The gate failed: {', '.join(f'{n} {verdict}' for verdict, n in failed.verdict.value_counts().items())}.",
            True,
        )
        sys.exit(1)


def _check_outputs(outputs: list[Path], inputs: list[Path | None]) -> None:
    """Refuse before the work, not after it."""
    taken = {path.resolve() for path in inputs if path}
    for path in outputs:
        if not path.parent.is_dir():
            raise InputError(f"The folder {path.parent} does not exist. Create it, or write {path.name} elsewhere.")
        if path.resolve() in taken:
            raise InputError(f"Writing {path} would replace an input or another output. Choose another name.")
        taken.add(path.resolve())


def main() -> None:
    try:
        command(prog_name="evenhand")
    except InputError as error:
        _say(f"Error: {error}", error=True)
        sys.exit(2)
    except Exception:  # Python's own status for a crash is 1, which a pipeline would take for a failed gate.
        traceback.print_exc()
        sys.exit(3)
