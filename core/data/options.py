"""How a setting is declared, typed and checked. The same field is a keyword, a TOML key and a flag."""

import csv
import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import Field, dataclass, field, fields, replace
from difflib import get_close_matches
from numbers import Real
from pathlib import PurePath
from typing import Any, Self

from ..errors import InputError, Notice, listing
from .typed_numbers import typed_pair, typed_share

_CREDENTIAL = re.compile(r'(?i)("[^"]*(?:key|token|secret|password|auth)[^"]*"\s*:\s*)"(?!\$input)(?:[^"\\]|\\.)*"')


class Given(str):
    """A name that stands for `content`, which is in hand: nothing is opened, imported or called by the name itself.

    With no content it is only a record, as in a saved audit.
    """

    content: Any

    def __new__(cls, name: str, content: Any = None) -> Self:
        self = super().__new__(cls, name)
        self.content = content
        return self


def is_url(value: Any) -> bool:
    return isinstance(value, str) and value.lower().startswith(("http://", "https://"))


def is_chat_url(value: Any) -> bool:
    url = value.content if isinstance(value, Given) else value
    return is_url(url) and without_secrets(url).rstrip("/").endswith("/chat/completions")


def without_secrets(url: str) -> str:
    """A key is often written into a URL, before the host or after the path."""
    return re.sub(r"(?s)[?#].*", "", re.sub(r"(?<=//)[^/]*@", "", url, count=1))


def section(title: str) -> Callable[..., Any]:
    """Gives the function that declares the fields of one section of `--help`."""

    def option(
        kind: str | tuple[str, ...], metavar: str | None, text: str, default: Any = None, unit: str = "", **marks: bool
    ) -> Any:
        """`kind` names a key of `_READERS`, or lists the choices. A `unit` lets numbers be written as people say them:
        "points" and "ratio" as in `typed_share`, and "pair" as in `typed_pair`.

        The marks are `columns` (it names columns that are read, as any COL does), `of_groups` (it means nothing without
        a protected column), `alone` (it makes an audit without one), `judged` (that audit has verdicts), `outside`
        (it names code, a URL or a file, which a saved audit must not reach for) and `once` (a second flag is refused).
        """
        default = {"flag": False, "repeated": (), "list": (), "pairs": (), "numbers": ()}.get(str(kind), default)
        metadata = {"section": title, "kind": kind, "metavar": metavar, "help": text, "columns": metavar == "COL"}
        metadata["unit"] = unit
        if kind in ("bands", "merge", "sets"):
            return field(default_factory=dict, metadata=metadata | marks)
        return field(default=default, metadata=metadata | marks)

    return option


@dataclass(frozen=True, eq=False, kw_only=True)
class Options:
    """A subclass adds its fields and its `faults`, and inherits those that it builds on."""

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Settings from loosely typed values. None stands for the default."""
        settings = cls.typed(**values)
        if fault := next(settings.faults(), None):
            raise InputError(fault)
        return settings

    @classmethod
    def typed(cls, **values: Any) -> Self:
        """As `of`, without checking that the values make an audit together."""
        kinds = {item.name: item.metadata["kind"] for item in fields(cls)}
        units = cls.units()
        read = {}
        for name, value in values.items():
            if name not in kinds:
                near = get_close_matches(name, kinds, 1)
                raise InputError(f"There is no setting '{name}'." + (f" Did you mean '{near[0]}'?" if near else ""))
            if value is not None:
                read[name] = _read(name, kinds[name], _in_unit(value, units.get(name, "")))
        return cls(**read)

    @classmethod
    def units(cls) -> dict[str, str]:
        """The unit of each setting that has one."""
        return {item.name: item.metadata["unit"] for item in fields(cls) if item.metadata["unit"]}

    def readings(self, given: dict[str, Any]) -> Iterator[Notice]:
        """Yield a notice for each of the `given` tolerances that was read as hundredths, or is a bare 1 in points."""
        for name, unit in self.units().items():
            value, typed = vars(self)[name], given.get(name)
            if unit == "pair" or typed is None:
                continue
            start = f"The {name.replace('_', ' ')} '{typed}' was read as"
            if unit == "points" and _is_number(str(typed).replace(",", "."), 1):
                yield Notice(f"{start} 100 points, which no gap can exceed. For one point, write 1% or 0.01.")
            elif not _is_number(typed, value):
                points = f"{100 * value:g} point{'' if value == 0.01 else 's'}, or {value:g}"
                yield Notice(f"{start} {points if unit == 'points' else f'{value:g}'}.")

    def faults(self) -> Iterator[str]:
        """Yield a message for each way in which these values are invalid together."""
        yield from ()

    def changed(self, **values: Any) -> Self:
        return self.of(**vars(self) | values)

    def marked(self, mark: str) -> dict[str, Any]:
        """The settings that have this mark and are set."""
        values = {item.name: vars(self)[item.name] for item in fields(self) if item.metadata.get(mark)}
        return {
            name: value for name, value in values.items() if not isinstance(value, str | tuple | bool | None) or value
        }

    @property
    def columns(self) -> list[str]:
        """Every column that has a role."""
        return list(dict.fromkeys(name for value in self.marked("columns").values() for name in _texts(value)))

    def as_dict(self) -> dict[str, Any]:
        """Every setting as plain data. An array or a model object is given by its type, in angle brackets."""
        objects = [item.name for item in fields(self) if item.metadata["kind"] == "object"]
        return {name: _written(value) if name in objects else _named(value) for name, value in vars(self).items()}

    def withheld(self) -> Self:
        """A copy in which settings marked `outside` are bare names, so that nothing is opened or called by them."""
        names = self.marked("outside").items()
        inert = {name: Given(value) if isinstance(value, str) else tuple(map(Given, value)) for name, value in names}
        return replace(self, **inert)

    @property
    def objects(self) -> dict[str, str]:
        """The settings that were given as Python objects, with their types."""
        names, written = [item.name for item in fields(self) if item.metadata["kind"] == "object"], self.as_dict()
        return {name: match[1] for name in names if (match := re.fullmatch("<(.*)>", written[name] or ""))}

    def public(self) -> dict[str, Any]:
        """As `as_dict`, for someone else to read: with no address of a cluster, and no key within a request."""
        values = self.as_dict() | {"cluster": None}
        if request := values.get("scorer_request"):
            values["scorer_request"] = _CREDENTIAL.sub(r'\1"…"', request)
        return values

    def portable(self) -> dict[str, Any]:
        """Those of `chosen` that can be written down for someone else: as `public`, and with no object."""
        public, objects = self.public(), self.objects
        return {name: public[name] for name in self.chosen() if name not in objects and public[name] is not None}

    @classmethod
    def without_folders(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Values of these settings for a report, which names a file as it names the table: not by where it lies."""
        paths = {setting.name for setting in fields(cls) if may_name_files(setting)}
        # A folder's bare name would be taken for that of a model on the Hub.
        return {name: file_name(value, "./") if name in paths else value for name, value in values.items()}

    def chosen(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        defaults = type(self)().as_dict()
        return {name: value for name, value in self.as_dict().items() if value != defaults[name]}


def may_name_model(setting: Field[Any]) -> bool:
    return setting.metadata["kind"] == "object" or setting.name == "encoder"


def may_name_files(setting: Field[Any]) -> bool:
    declared = setting.metadata
    return bool(may_name_model(setting) or declared.get("outside") or "FILE" in (declared["metavar"] or ""))


def file_name(value: Any, prefix: str = "") -> Any:
    """The last part of a path that is absolute or starts with "..", after the `prefix`. Other values stay."""
    if isinstance(value, tuple | list):
        return type(value)(file_name(item, prefix) for item in value)
    is_outside = isinstance(value, str) and (os.path.isabs(os.path.expanduser(value)) or value.startswith(os.pardir))
    return prefix + PurePath(value).name if is_outside else value


def _named(value: Any) -> Any:
    return tuple(map(_named, value)) if isinstance(value, tuple) else str(value) if isinstance(value, Given) else value


def _written(value: Any) -> str | None:
    if not isinstance(value, str | None):
        return f"<{type(value).__name__}>"
    return value and (without_secrets(value) if is_url(value) else str(value))


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        raise TypeError
    return value if isinstance(value, Given) else str(value)


def _texts(value: Any) -> tuple[str, ...]:
    single = isinstance(value, str | int | float | os.PathLike)
    return tuple(dict.fromkeys(map(_text, [value] if single else value)))


def _entries(value: Any) -> tuple[str, ...]:
    """A mapping of columns to values is written as COL=VALUE."""
    if isinstance(value, Mapping):
        value = [f"{name}={item}" for name, items in value.items() for item in _texts(items)]
    return _texts(value)


def _text_or_texts(value: Any) -> str | tuple[str, ...] | None:
    """One value stays a string."""
    values = _texts(value if isinstance(value, Collection) and not isinstance(value, str) else [value])
    return values if len(values) > 1 else next(iter(values), None)


def _sets(value: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, dict):
        value = dict(entry.split("=", 1) for entry in _texts(value))
    return {
        str(name).strip(): _texts(names_in([names]) if isinstance(names, str) else names)
        for name, names in value.items()
    }


def names_in(lines: Iterable[str]) -> list[str]:
    """Parted by commas. A name with one is in double quotes."""
    return [name.strip() for cells in csv.reader(lines, skipinitialspace=True) for name in cells if name.strip()]


def names_out(names: Iterable[str]) -> str:
    """The line that `names_in` reads as these names."""
    return ", ".join('"{}"'.format(name.replace('"', '""')) if set(name) & set(',"') else name for name in names)


def _pairs(value: Any) -> tuple[str, ...]:
    if isinstance(value, dict):
        return _texts([f"{old}={new}" for old, new in value.items()])
    return _texts(filter(None, map(str.strip, value.split(","))) if isinstance(value, str) else value)


def _number(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _list_number(value: Any) -> float:
    """A number in a list. One with a leading zero is the end of another, as in 1,000."""
    if isinstance(value, str) and re.match(r"\s*0\d", value):
        raise ValueError
    return _number(value)


def _is_number(typed: Any, number: float) -> bool:
    try:
        return _number(typed) == number
    except (TypeError, ValueError):
        return False


def _in_unit(value: Any, unit: str) -> Any:
    """The value as its unit has it. One that does not fit the unit is left for the reader of its kind to judge."""
    with suppress(InputError):
        if unit == "pair" and isinstance(value, str):
            return typed_pair(value)
        if unit == "pair" and isinstance(value, list) and all(isinstance(item, str) for item in value):
            return typed_pair(",".join(value))  # A flag's value was split at its commas.
        if unit in ("points", "ratio") and isinstance(value, str | Real):
            return typed_share(str(value), unit)
    return value


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError
    return bool(value)


_READERS: dict[str, tuple[str, Any]] = {
    "text": ("a single name or value", _text),
    "repeated": ("a name or a list of names", _entries),
    "some": ("a value or a list of values", _text_or_texts),
    "list": ("a list of names", _texts),
    "sets": ("a name with its columns, such as race=black,white,asian", _sets),
    "pairs": ("pairs such as approved=1", _pairs),
    "number": ("a finite number", _number),
    "numbers": (
        "a list of numbers, with no marks for thousands",
        lambda value: tuple(map(_list_number, [value] if isinstance(value, Real | str) else value)),
    ),
    "integer": ("a whole number", lambda value: int(str(value))),
    "flag": ("true or false", _flag),
    "object": ("a path", lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value),
    "bands": (
        "cut points for each column, with no marks for thousands, such as age = [25, 45]",
        lambda value: {
            str(name): tuple(sorted({_list_number(cut) for cut in _texts(cuts)})) for name, cuts in value.items()
        },
    ),
    "merge": (
        "old and new names for each column, such as race = {Asian = 'Other'}",
        lambda value: {str(name): {_text(a): _text(b) for a, b in pairs.items()} for name, pairs in value.items()},
    ),
}


def _read(name: str, kind: str | tuple[str, ...], value: Any) -> Any:
    if isinstance(kind, tuple):
        if str(value).lower() not in kind:
            raise InputError(f"The setting '{name}' must be one of {listing(kind)}, not '{value}'.")
        return str(value).lower()
    expected, reader = _READERS[kind]
    try:
        return reader(value)
    except (TypeError, ValueError, AttributeError, csv.Error):
        raise InputError(f"The setting '{name}' must be {expected}, not {value!r}.") from None
