"""Write docs/generated/ from the code: every setting and flag, every table's columns, and the Python interface."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import Field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import click

import evenhand
from evenhand.analyses.mitigation.problem import MOST_CELLS
from evenhand.analyses.subgroups.options import MOST_COLUMNS
from evenhand.cli.commands import command
from evenhand.data import limits
from evenhand.errors import flag_of
from evenhand.results.columns import COMPARISON_TABLES, IN_OUTPUTS, SUBJECTS, TableGuide

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "generated"
NOTE = "This page is written from the code by `make reference`. Change the code, and not the page."
FUNCTIONS = ("audit", "correct", "retrain", "predict", "attach", "load", "changes", "compare")
MEMBERS = "objections passes rows at_threshold counterfactuals worksheet include pick models export shown rejudged"
LIMITS = {
    "Megabytes of a CSV or Parquet file given by its path, unpacked": limits.STREAMED_MEGABYTES,
    "Megabytes of any other file, an upload, a file to predict on, or one column in memory": limits.MEGABYTES,
    "Rows, or people in a table of counts": limits.ROWS,
    "Rows, with units, controls, exclusions, subgroups, rankings, stages or probabilities": limits.HELD_ROWS,
    "Columns": limits.COLUMNS,
    "Cells in memory": limits.CELLS,
    "Cells in a sheet": limits.SHEET_CELLS,
    "Groups": limits.GROUPS,
    "Segments or periods": limits.SEGMENTS,
    "Classes": limits.CLASSES,
    "Letters in the name of a group, class or segment": limits.NAME_LETTERS,
    "Groups times classes times segments": limits.GROUP_CLASS_CELLS,
    "Groups times classes, in a fix": MOST_CELLS,
    "Segments times pairs of groups": limits.SEGMENT_PAIRS,
    "Lists times groups times groups": limits.LIST_PAIRS,
    "Stages": limits.STAGES,
    "Columns of probabilities": limits.PROBABILITY_COLUMNS,
    "Controls": limits.CONTROLS,
    "Values of the controls, beside the control with the most": limits.CONTROL_VALUES,
    "That control's values times the others', a measurement counting as 50": limits.CONTROL_CELLS,
    "Columns searched for subgroups": MOST_COLUMNS,
    "Dimensions of the model's input": limits.DIMENSIONS,
    "People, with frequency weights": limits.PEOPLE,
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def code(*names: str) -> str:
    return ", ".join(f"`{name}`" for name in names)


def prose(text: str) -> str:
    """Help is plain text, in which a dollar sign or a star would be taken for markup."""
    return re.sub(r"([$*<])", r"\\\1", text)


def usage(option: click.Option) -> str:
    takes = "|".join(option.type.choices) if isinstance(option.type, click.Choice) else option.metavar
    return code(f"{option.opts[0]} {takes}" if takes and not option.is_flag else option.opts[0])


def options_of(subcommand: click.Command) -> dict[str, click.Option]:
    return {option.opts[0]: option for option in subcommand.params if isinstance(option, click.Option)}


def setting_row(setting: Field[Any], option: click.Option) -> list[str]:
    default = code(str(setting.default)) if type(setting.default) in (str, float, int) else ""
    return [usage(option), code(setting.name), prose(setting.metadata["help"]), default]


def settings_page() -> Iterator[str]:
    yield "# Settings"
    yield NOTE
    yield (
        "The commands `audit`, `correct` and `retrain` take these settings as flags. Each keyword works in Python and "
        "in a [config file](../formats.md#config). Where a flag is repeated, its keyword takes a list."
    )
    flags, sections = options_of(command.commands["audit"]), defaultdict(list)
    for setting in fields(evenhand.Settings):
        sections[setting.metadata["section"]].append(setting_row(setting, flags[flag_of(setting.name)]))
    for title, rows in sections.items():
        yield f"## {title}"
        yield table(["Flag", "Keyword", "Meaning", "Default"], rows)

    yield "## The commands' other flags"
    settings = {flag_of(setting.name) for setting in fields(evenhand.Settings)}
    for name, subcommand in command.commands.items():
        options = options_of(subcommand)
        has_settings = options.keys() >= settings
        listed = set() if not has_settings else settings if name == "audit" else set(flags)
        yield f"### evenhand {name}"
        yield subcommand.get_short_help_str(200) + (" It also takes those of `audit`." if listed > settings else "")
        rows = [[usage(option), prose(option.help or "")] for flag, option in options.items() if flag not in listed]
        yield table(["Flag", "Meaning"], rows)

    yield "## Limits"
    yield table(["What", "Limit"], ([what, f"{limit:,}"] for what, limit in LIMITS.items()))
    yield (
        f"Ids are checked for repeats in up to {limits.ID_ROWS:,} rows and {limits.ID_MEGABYTES:,} MB. Beyond that, a "
        "notice says so."
    )


def table_section(name: str, guide: TableGuide) -> Iterator[str]:
    yield f"### {name}"
    yield guide.about
    yield table(["Column", "Meaning"], ([code(*guide.with_limits(key)), text] for key, text in guide.columns.items()))


def tables_page() -> Iterator[str]:
    yield "# Tables"
    yield NOTE
    yield (
        "Each table is a list of records in the [JSON](../formats.md#json), a sheet of the workbook, and a DataFrame "
        "in Python, as in `audit.groups`. An audit has only the tables and columns that its roles call for. Rates and "
        "their gaps are shares, so 0.05 is five points. An estimate and its 95% interval are `value`, `low` and `high` "
        "or, where a row has several, `x`, `x_low` and `x_high`."
    )
    yield "An output [without rows](../sharing.md#what-an-output-holds) may add these to any table:"
    yield table(["Column", "Meaning"], ([code(name), text] for name, text in IN_OUTPUTS.items()))
    yield table(
        ["Subject", "Tables"],
        ([title, ", ".join(f"[{name}](#{name})" for name in guides)] for title, guides in SUBJECTS.items()),
    )
    for title, guides in (SUBJECTS | {"A comparison of two audits": COMPARISON_TABLES}).items():
        yield f"## {title}"
        for name, guide in guides.items():
            yield from table_section(name, guide)


def described(thing: Any) -> Iterator[str]:
    """A NumPy-style docstring as Markdown, less its examples and the settings, which have a page of their own."""
    opening, *sections = re.split(r"\n+(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing) or "")
    yield opening
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in ("Parameters", "Returns", "Attributes"):
            entries = re.findall(r"^(\S.*)\n((?: .*\n?)+)", body, re.MULTILINE)
            prefix = "audit." if title == "Attributes" else ""
            yield table([title, "Meaning"], ([code(prefix + name), " ".join(text.split())] for name, text in entries))


def call(name: str, member: Any) -> str:
    """As in `save(path, include_rows)`. A property has no brackets."""
    if isinstance(member, property | cached_property):
        return code(name)
    parameters = list(inspect.signature(member).parameters.values())[1:]
    return code(f"{name}({', '.join('**' * (item.kind == item.VAR_KEYWORD) + item.name for item in parameters)})")


def python_page() -> Iterator[str]:
    yield "# Python"
    yield NOTE
    yield "A function's further keywords are the [settings](settings.md)."
    for name in FUNCTIONS:
        yield f"## evenhand.{name}"
        yield from described(getattr(evenhand, name))
    yield "## evenhand.Audit"
    yield from described(evenhand.Audit)
    outputs = [name for name in vars(evenhand.Audit) if name.startswith("to_")]
    members = {name: getattr(evenhand.Audit, name) for name in [*MEMBERS.split(), *outputs, "save"]}
    rows = ([call(f"audit.{name}", member), " ".join(member.__doc__.split())] for name, member in members.items())
    yield table(["Member", "Meaning"], rows)


def pages() -> dict[str, str]:
    parts = {"settings.md": settings_page(), "tables.md": tables_page(), "python.md": python_page()}
    return {name: "\n\n".join(paragraphs) + "\n" for name, paragraphs in parts.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, text in pages().items():
        (FOLDER / file).write_text(text, "utf-8")
