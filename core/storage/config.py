"""Settings written down: as a TOML file, and as the command that repeats an audit."""

import csv
import io
import shlex
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

import tomli_w

from ..analyses.mitigation.options import RETRAIN_ONLY
from ..errors import InputError
from ..settings import Settings


def read_config(path: str | Path) -> dict[str, Any]:
    """The keywords in a TOML file. A key may be spelled as its flag is, with hyphens."""
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"The config file {path} cannot be opened: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise InputError(f"The config file {path} is not valid UTF-8 TOML: {error}. Correct it there.") from None
    return {name.replace("-", "_"): value for name, value in values.items()}


def as_toml(settings: Settings) -> str:
    """The chosen settings. Tolerances are always written, since a gate depends on them."""
    tolerances = {name: value for name, value in settings.as_dict().items() if name.endswith("_tolerance")}
    return tomli_w.dumps(settings.chosen() | tolerances)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_command(file: str, settings: Settings) -> str:
    """The command for these settings, quoted for a POSIX shell."""
    kinds = {item.name: item.metadata["kind"] for item in fields(Settings)}
    chosen, verb = settings.chosen(), "audit"
    if RETRAIN_ONLY.keys() <= chosen.keys():
        chosen, verb = {name: value for name, value in chosen.items() if name not in RETRAIN_ONLY}, "retrain"
    words = ["evenhand", verb, f"./{file}" if file.startswith("-") else file]
    for name, value in chosen.items():
        for arguments in _arguments(kinds[name], value):
            words += [flag_of(name), *arguments]
    return shlex.join(words)


def _arguments(kind: object, value: Any) -> list[list[str]]:
    """What follows the flag, once for each time that the flag is given."""
    match kind:
        case "flag":
            return [[]]
        case "repeated":
            return [[item] for item in value]
        case "list":
            line = io.StringIO()
            csv.writer(line, lineterminator="").writerow(value)
            return [[line.getvalue()]]
        case "numbers":
            return [[",".join(f"{number:.15g}" for number in value)]]
        case "bands":
            return [[f"{column}={','.join(f'{cut:.15g}' for cut in cuts)}"] for column, cuts in value.items()]
        case "merge":
            return [[column, old, new] for column, pairs in value.items() for old, new in pairs.items()]
        case _:
            return [[str(value)]]
