"""Cells to numbers, however they were typed."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from . import disk
from .values import BLANK, NOT_AVAILABLE, TEXT, as_printed, fold, spelled_out


class NotNumbers(InputError):
    """A column holds something other than numbers. `share` is the part of its filled cells that are numbers."""

    def __init__(self, message: str, share: float = 0.0) -> None:
        super().__init__(message)
        self.share = share


def _pattern(mark: str, grouping: str) -> str:
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:[{grouping} '’][0-9]{{3}})+|[0-9]+)"
    return rf"[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?"


_MARKS = {"point": (".", ","), "comma": (",", ".")}


_SIMPLE = r"-?[0-9]+(?:\.[0-9]+)?(?:e[+-]?[0-9]+)?"


def numbers(
    column: pd.Series, decimal: str | None = "point", missing: Collection[str] = (), printed: bool = False
) -> np.ndarray:
    """A column as floats, NaN where blank. With `printed`, narrow floats go by their digits, as in `as_printed`.

    The decimal mark is whichever one fits every cell. Where both fit and disagree (1,234), `decimal` settles it.
    """
    reader = NumberReader(missing, printed, str(column.name))
    for span in disk.spans(len(column)):
        reader.add(column.iloc[span])
    return reader.finish(decimal)


class NumberReader:
    """Reads a column part by part, and notes the first cell of each kind that bears on the column as a whole."""

    def __init__(self, missing: Collection[str], printed: bool = False, name: str = "") -> None:
        self.name, self._printed = name, printed
        self._absent = BLANK | NOT_AVAILABLE | {"none"} | {fold(value) for value in missing}
        self._first: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        # A part that can be read in two ways has its reading with a comma set aside, with its place in `_values`.
        self._values, self._by_comma = disk.Spool(), disk.Spool()
        self._ambiguous_spans: list[range] = []

    def add(self, column: pd.Series) -> None:
        column = as_printed(column) if self._printed else column
        if column.dtype.kind in "biuf":
            values = column.to_numpy(dtype=float, na_value=np.nan)
            if not np.isinf(values).any():
                self._values.append(self._known(values))
                return
        filled, cells, percent = self._cleaned(column)

        def note(kind: str, where: np.ndarray) -> None:
            if kind not in self._first and where.any():
                position = np.flatnonzero(filled)[where.argmax()]
                self._first[kind] = f"'{str(column.iloc[position])[:60]}' in row {column.index[position]}"

        fits = {name: cells.str.fullmatch(_pattern(*marks)).to_numpy(dtype=bool) for name, marks in _MARKS.items()}
        for name, fitting in (fits | {"either": fits["point"] | fits["comma"]}).items():
            self._counts[name] += int(fitting.sum())
            note(f"not {name}", ~fitting)
        self._counts["filled"] += len(cells)
        note("percent", percent)
        readings = {name: _floats(cells, *marks) for name, marks in _MARKS.items() if fits[name].all()}
        if len(readings) == 2:
            note("two ways", differ := readings["point"] != readings["comma"])
            if differ.any():
                self._ambiguous_spans.append(range(self._values.rows, self._values.rows + len(column)))
        spools = [self._values, self._by_comma] if len(readings) == 2 and differ.any() else [self._values]
        for name, read in readings.items():
            note(f"infinite {name}", np.isinf(read))
            read = self._known(read)
            note(f"bare {name}", ~percent & (np.abs(read) > 1))
            read[percent] = np.round(read[percent] / 100, 14)  # Unrounded, 0.7% would fall short of 0.007.
            if spools:
                values = np.full(len(column), np.nan)
                values[filled] = read
                spools.pop(0).append(values)

    def _known(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isin(values, _plain_numbers(self._absent)), np.nan, values)

    def _cleaned(self, column: pd.Series) -> tuple[np.ndarray, pd.Series, np.ndarray]:
        """Which cells are filled, those cells without their signs of unit, and which of them had a % sign."""
        cells = spelled_out(column).astype(TEXT)
        simple = bool(cells.str.fullmatch(f"(?:{_SIMPLE})?").all())
        cells = cells if simple else cells.str.strip().str.lower()
        filled = (cells.notna() & ~cells.isin(self._absent)).to_numpy()
        cells = cells[filled]
        if simple:
            return filled, cells, np.zeros(len(cells), dtype=bool)
        cells = cells.str.replace("[\xa0\u202f]", " ", regex=True).str.replace("−", "-")
        percent = cells.str.endswith("%").to_numpy(dtype=bool)
        return filled, cells.str.replace(r"^([+-]?)[$€£¥]|[$€£¥%]$", r"\1", regex=True).str.strip(), percent

    def extend(self, other: "NumberReader", source: str) -> None:
        """Append what `other` read from the file `source`."""
        self._first = {kind: f"{cell} of {source}" for kind, cell in other._first.items()} | self._first
        self._counts.update(other._counts)
        self._ambiguous_spans += [
            range(span.start + self._values.rows, span.stop + self._values.rows) for span in other._ambiguous_spans
        ]
        for ours, theirs in ((self._values, other._values), (self._by_comma, other._by_comma)):
            for (part,) in disk.blocks(theirs.array()):
                ours.append(part.copy())

    def finish(self, decimal: str | None) -> np.ndarray:
        cell = {kind: f"The column '{self.name}' has {where}" for kind, where in self._first.items()}
        if not (marks := [name for name in _MARKS if f"not {name}" not in cell]):
            if "not either" not in cell:
                odd = cell[f"not {max(_MARKS, key=self._counts.__getitem__)}"]
                raise InputError(f"{odd}, but other rows use the other decimal mark. Use one mark throughout.")
            raise NotNumbers(
                f"{cell['not either']}, which is not a number. Correct it, or name it as a missing value (--missing).",
                self._counts["either"] / self._counts["filled"],
            )
        if len(marks) == 2 and "two ways" in cell:
            if decimal is None:
                raise InputError(
                    f"{cell['two ways']}, which can be read in two ways. Name the decimal mark (--decimal)."
                )
            marks = [decimal]
        if infinite := cell.get(f"infinite {marks[0]}"):
            raise InputError(f"{infinite}, which is too large a number. Correct it or leave it blank.")
        if "percent" in cell and (bare := cell.get(f"bare {marks[0]}")):
            raise InputError(f"{bare}, while other rows have a % sign. Use it in every row or in none.")
        values, by_comma = self._values.array(), self._by_comma.array()
        for span in self._ambiguous_spans if marks[0] == "comma" else ():
            values[span.start : span.stop], by_comma = by_comma[: len(span)], by_comma[len(span) :]
            disk.release()
        return values


def _floats(cells: pd.Series, mark: str, grouping: str) -> np.ndarray:
    plain = (
        cells.str.replace(f"[{grouping} '’]", "", regex=True) if cells.str.contains(f"[{grouping} '’]").any() else cells
    )
    return np.asarray(pa.array(plain if mark == "." else plain.str.replace(mark, ".")).cast(pa.float64()))


def _plain_numbers(words: Collection[str]) -> list[float]:
    return [float(word) for word in words if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", word)]
