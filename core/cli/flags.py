"""Command-line flags, made from the fields of `Settings`."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from ..data.options import names_in
from ..errors import InputError, flag_of, listing
from ..settings import Settings


def _bands(given: tuple[str, ...]) -> dict[str, list[str]]:
    if not all("=" in spec for spec in given):
        raise InputError("Bands are a column and its cut points, as in --bands age=25,45.")
    return {column: cuts.split(",") for column, _, cuts in (spec.rpartition("=") for spec in given)}


def _merges(given: tuple[tuple[str, str, str], ...]) -> dict[str, dict[str, str]]:
    return {column: {old: new for name, old, new in given if name == column} for column, _, _ in given}


def _once(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> str | None:
    if len(set(given)) > 1:
        raise InputError(f"{option.opts[0]} takes one column, and was given {listing(given)}. Run an audit for each.")
    return next(iter(given), None)


_KINDS: dict[str, dict[str, Any]] = {
    "flag": {"is_flag": True},
    "repeated": {"multiple": True},
    "some": {"multiple": True},
    "list": {"multiple": True},
    "sets": {"multiple": True},
    "pairs": {"multiple": True},
    "numbers": {"multiple": True},
    "bands": {"multiple": True},
    "merge": {"multiple": True, "nargs": 3},
}
_PARSERS: dict[str, Callable[[Any], Any]] = {"bands": _bands, "merge": _merges}
_PARSERS |= dict.fromkeys(["list", "pairs", "numbers"], names_in)


class Flag(click.Option):
    """An option that `--help` lists under a heading."""

    def __init__(self, *names: Any, section: str, **details: Any) -> None:
        super().__init__(*names, **details)
        self.section = section


class Sectioned(click.Command):
    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for option in self.get_params(context):
            if isinstance(option, click.Option) and (line := option.get_help_record(context)):
                sections[getattr(option, "section", "Outputs and the rest")].append(line)
        for title, lines in sections.items():
            with formatter.section(title):
                formatter.write_dl(lines)


def setting_options(command: Callable[..., None]) -> Callable[..., None]:
    """One flag for each field of `Settings`."""
    for item in reversed(fields(Settings)):
        kind, details = item.metadata["kind"], {name: item.metadata[name] for name in ("section", "metavar", "help")}
        extra = {"type": click.Choice(kind, case_sensitive=False)} if isinstance(kind, tuple) else _KINDS.get(kind, {})
        extra = {"multiple": True, "callback": _once} if item.metadata.get("once") else extra
        if type(item.default) in (str, float, int):
            details["help"] += f" Default: {item.default}."
        command = click.option(flag_of(item.name), cls=Flag, **details, **extra)(command)
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Only the flags that were typed, so that the others leave a config file's values alone."""
    kinds = {item.name: str(item.metadata["kind"]) for item in fields(Settings)}
    typed = {name: options[name] for name in kinds if options.get(name)}
    return {name: _PARSERS.get(kinds[name], lambda same: same)(value) for name, value in typed.items()}
