"""What makes a report checkable: the account of rows, the methods, and how to repeat the audit."""

import csv
import io
import re
import shlex
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from ..analyses.base import Audited
from ..errors import Notice, flag_of
from ..results.blocks import Blocks, Bullets, Listing, Notices, Text
from ..results.figures import whole
from ..settings import Settings
from .summary import remarks

_NOT_LEGAL = "A verdict compares an interval with a tolerance that the auditor chose. It is not a legal conclusion."
_DRAWS = "The figures describe these {}, taken as independent draws. They carry over only to others like them."
_NO_ARGUMENT = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # No shell can pass these to a program.


def limits(audit: Audited, left_out: list[str]) -> Blocks:
    """`left_out` has the titles of the sections that the auditor dropped."""
    dropped = [f"The auditor left these sections out of the report: {'; '.join(left_out)}."] if left_out else []
    yield Text("part", "Limits")
    yield Bullets(
        [
            *([_NOT_LEGAL] if audit.verdicts else []),
            *(remark.text for remark in remarks(audit, "limit")),
            _DRAWS.format("lists" if audit.outline.lists else "units" if audit.outline.units else "rows"),
            *dropped,
        ]
    )
    yield Notices([text for notice in audit.notices if (text := Notice.of(notice).statement)])


def record(audit: Audited) -> Blocks:
    outline, rows = audit.outline, audit.outline.account
    counts = {"Read": rows["read"], "Used": rows["used"]} | {
        f"Left out: {why}": n for why, n in outline.excluded.items()
    }
    yield Text("section", "Account of rows")
    yield Listing("rows", pd.DataFrame({"Rows": list(counts), "Number": map(whole, counts.values())}))

    yield Text("section", "Methods")
    yield Bullets([remark.text for remark in remarks(audit, "method")])

    yield Text("section", "To reproduce this audit")
    digest = "SHA-256" if outline.from_file else "SHA-256 of its cells"
    facts: dict[str, Any] = {"Data": outline.name, digest: outline.sha256, "Seed": audit.settings.seed}
    facts["Versions"] = ", ".join(f"{name} {number}" for name, number in outline.versions.items())
    runs = [settings.without_folders(settings.portable()) for settings in repeats(audit)]
    common = {name: value for name, value in runs[0].items() if all(run.get(name) == value for run in runs)}
    facts |= {name: value for name, value in common.items() if name != "seed"}
    facts |= {remark.name: remark.text for remark in remarks(audit, "record")}
    shown = [(name, ", ".join(map(str, value)) if isinstance(value, tuple) else value) for name, value in facts.items()]
    caption = "Settings that are not listed here or below have their defaults."
    # A file's name need not be valid Unicode, which a column of strings must be.
    yield Listing("settings", pd.DataFrame(shown, dtype=object), caption=caption)
    yield from repeat_blocks(audit)


def repeats(audit: Audited) -> list[Any]:
    """The settings that repeat an audit: one set, or one for each analysis that ran with options of its own."""
    names = [name for name, spec in audit.analyses.items() if spec.adjustable and getattr(audit.settings, name)]
    runs = [audit.settings_of(name) for name in names] or [audit.settings]
    if all(run.as_dict() == runs[0].as_dict() for run in runs):
        return runs[:1]
    return [
        replace(run, **{other: other == name for other in names} | dict(audit.analyses[name].apart))
        for name, run in zip(names, runs, strict=True)
    ]


def repeat_blocks(audit: Audited) -> Blocks:
    """A command or, where there was no file or there were objects, the call in Python."""
    outline, objects = audit.outline, audit.settings.objects
    for settings in repeats(audit):
        verb, given = "audit", settings.without_folders(settings.portable())
        if audit.judged and given.get(audit.judged):
            verb, given = audit.analyses[audit.judged].command(given)
        if outline.from_file and not objects:
            command = _command(verb, None if settings.templates else outline.name, given)
            if not _NO_ARGUMENT.search(command):
                yield Text("code", command)
                continue
        keywords = [
            f"{name}={list(value) if isinstance(value, tuple) else value!r}" for name, value in given.items()
        ] + [f"{name}={name}" for name in objects]
        table = [] if settings.templates else [repr(outline.name) if outline.from_file else "table"]
        yield Text("code", f"evenhand.{verb}({', '.join([*table, *keywords])})")
    names = [f"'{name}' is your {kind}" for name, kind in objects.items()]
    if names := names if outline.from_file else ["'table' is your DataFrame", *names]:
        yield Text("note", f"This is Python, in which {'; '.join(names)}.")


def _command(verb: str, file: str | None, given: dict[str, Any]) -> str:
    """Quoted for a POSIX shell."""
    kinds = {item.name: item.metadata["kind"] for item in fields(Settings)}
    words = ["evenhand", verb, *([f"./{file}" if file.startswith("-") else file] if file else [])]
    for name, value in given.items():
        for arguments in _arguments(kinds[name], value):
            words += [flag_of(name), *arguments]
    return shlex.join(words)


def _arguments(kind: object, value: Any) -> list[list[str]]:
    """What follows the flag, once for each time that the flag is given."""
    match kind:
        case "flag":
            return [[]]
        case "sets":
            return [[f"{name}={_arguments('list', item)[0][0]}"] for name, item in value.items()]
        case "list" | "pairs":
            line = io.StringIO()
            csv.writer(line).writerow(value)
            return [[line.getvalue().removesuffix("\r\n")]]
        case "numbers":
            return [[",".join(f"{number:.15g}" for number in value)]]
        case "bands":
            return [[f"{column}={','.join(f'{cut:.15g}' for cut in cuts)}"] for column, cuts in value.items()]
        case "merge":
            return [[column, old, new] for column, pairs in value.items() for old, new in pairs.items()]
        case _:
            return [[str(item)] for item in (value if isinstance(value, tuple | list) else [value])]
