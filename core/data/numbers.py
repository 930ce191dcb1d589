"""Cells to numbers, however they were typed."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import Answer, InputError, Question, listing
from . import disk
from .values import BLANK, NOT_AVAILABLE, TEXT, as_printed, named_in, spelled_out, tidy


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
CURRENCIES = "$€£¥₹¤"
_MOST_WORDS = 6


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
    """Reads a column part by part, and notes the first cell of each kind that bears on the column as a whole.

    One that `keeps_codes` leaves the numbers that are named as missing in place, for the rows to be counted by them.
    """

    def __init__(
        self, missing: Collection[str], printed: bool = False, name: str = "", keeps_codes: bool = False
    ) -> None:
        self.name, self._printed, self._keeps_codes = name, printed, keeps_codes
        self._absent = BLANK | NOT_AVAILABLE | {"none"} | named_in(name, missing)
        self._codes = numbers_among(self._absent)
        self._first: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._words: list[str] = []
        # A part that can be read in two ways has its reading with a comma set aside, with its place in `_values`.
        self._values, self._by_comma = disk.Spool(), disk.Spool()
        self._ambiguous_spans: list[range] = []

    def add(self, column: pd.Series) -> None:
        column = as_printed(column) if self._printed else column
        if column.dtype.kind in "biuf":
            values = column.to_numpy(dtype=float, na_value=np.nan)
            if not np.isinf(values).any():
                codes = np.array(list(self._codes.values()), "f4" if column.dtype == "f4" else float)
                self._values.append(values if self._keeps_codes else np.where(np.isin(values, codes), np.nan, values))
                return
        unfilled, filled, cells, signs = self._cleaned(column)
        percent = signs.get("%", np.zeros(len(cells), dtype=bool))

        def note(kind: str, where: np.ndarray) -> None:
            if kind not in self._first and where.any():
                position = np.flatnonzero(filled)[where.argmax()]
                self._first[kind] = f"'{str(column.iloc[position])[:60]}' in row {column.index[position]}"

        fits = {name: cells.str.fullmatch(_pattern(*marks)).to_numpy(dtype=bool) for name, marks in _MARKS.items()}
        note("word", is_word := ~(fits["point"] | fits["comma"]))
        self._counts.update(filled=len(cells), word=int(is_word.sum()))
        if is_word.any():  # They are refused in the end. The numbers are read, so that all is asked at once.
            self._add_words(column.iloc[np.flatnonzero(filled)[is_word]].unique()[:_MOST_WORDS])
            filled, cells, percent = filled.copy(), cells[~is_word], percent[~is_word]
            filled[np.flatnonzero(filled)[is_word]] = False
            fits, signs = ({name: where[~is_word] for name, where in marks.items()} for marks in (fits, signs))
        for name, fitting in fits.items():
            self._counts[name] += int(fitting.sum())
            note(f"not {name}", ~fitting)
        for sign, where in signs.items():
            note(sign, where)
        readings = {name: _floats(cells, *marks) for name, marks in _MARKS.items() if fits[name].all()}
        if len(readings) == 2:
            note("two ways", differ := readings["point"] != readings["comma"])
            note("dotted", dotted := readings["point"] < readings["comma"])
            note("undotted", ~differ & (readings["point"] != 0) & ~np.isin(readings["point"], [*self._codes.values()]))
            note("unrounded", dotted & (np.nan_to_num(readings["comma"]) % 10 > 0))
            if differ.any():
                self._ambiguous_spans.append(range(self._values.rows, self._values.rows + len(column)))
        spools = [self._values, self._by_comma] if len(readings) == 2 and differ.any() else [self._values]
        for name, read in readings.items():
            note(f"infinite {name}", np.isinf(read))
            is_real = ~np.isin(read, [*self._codes.values()])
            note(f"bare {name}", is_real & ~percent & (np.abs(read) > 1))
            if spools:
                values, is_share = unfilled.copy(), is_real & percent
                values[filled] = read
                # Unrounded, 0.7% would fall short of 0.007.
                values[np.flatnonzero(filled)[is_share]] = np.round(read[is_share] / 100, 14)
                if not self._keeps_codes:
                    values[np.isin(values, [*self._codes.values()])] = np.nan
                spools.pop(0).append(values)

    def _add_words(self, words: Iterable[object]) -> None:
        self._words = list(dict.fromkeys([*self._words, *map(tidy, words)]))[:_MOST_WORDS]

    def _cleaned(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray, pd.Series, dict[str, np.ndarray]]:
        """Each cell's code or NaN; which cells are filled; those without their signs of unit; and who had each sign."""
        cells = spelled_out(column).astype(TEXT)
        simple = bool(cells.str.fullmatch(f"(?:{_SIMPLE})?").all())
        cells = cells if simple else cells.str.strip().str.lower()
        filled = (cells.notna() & ~cells.isin(self._absent)).to_numpy()
        unfilled = np.full(len(cells), np.nan)
        unfilled[~filled] = cells[~filled].map(self._codes).to_numpy(float, na_value=np.nan) if self._codes else np.nan
        cells = cells[filled]
        if simple:
            return unfilled, filled, cells, {}
        cells = cells.str.replace("[\xa0\u202f]", " ", regex=True).str.replace("−", "-")
        signs = {sign: cells.str.contains(sign, regex=False).to_numpy(dtype=bool) for sign in f"{CURRENCIES}%"}
        bare = cells.str.replace(rf"^([+-]?)[{CURRENCIES}]|[{CURRENCIES}%]$", r"\1", regex=True).str.strip()
        return unfilled, filled, bare, signs

    def extend(self, other: "NumberReader", source: str) -> None:
        """Append what `other` read from the file `source`."""
        self._first = {kind: f"{cell} of {source}" for kind, cell in other._first.items()} | self._first
        self._counts.update(other._counts)
        self._add_words(other._words)
        self._ambiguous_spans += [
            range(span.start + self._values.rows, span.stop + self._values.rows) for span in other._ambiguous_spans
        ]
        for ours, theirs in ((self._values, other._values), (self._by_comma, other._by_comma)):
            for (part,) in disk.blocks(theirs.array()):
                ours.append(part.copy())

    def finish(self, decimal: str | None) -> np.ndarray:
        self.refuse_words()
        return self.values(decimal)

    def refuse_words(self) -> None:
        if not self._words:
            return
        nor = f" Nor is {listing(self._words[1:], _MOST_WORDS)}." if len(self._words) > 1 else ""
        raise NotNumbers(
            f"The column '{self.name}' has {self._first['word']}, which is not a number.{nor} "
            f"Correct {'each' if nor else 'it'}, or name it as a missing value (--missing).",
            1 - self._counts["word"] / self._counts["filled"],
        )

    def values(self, decimal: str | None) -> np.ndarray:
        """With NaN for any word."""
        cell = {kind: f"The column '{self.name}' has {where}" for kind, where in self._first.items()}
        if not (marks := [name for name in _MARKS if f"not {name}" not in cell]):
            odd = cell[f"not {max(_MARKS, key=self._counts.__getitem__)}"]
            raise InputError(f"{odd}, but other rows use the other decimal mark. Use one mark throughout.")
        if len(marks) == 2 and "two ways" in cell:
            if decimal is None:
                raise _which_mark(cell["two ways"])
            marks = [decimal]
        if infinite := cell.get(f"infinite {marks[0]}"):
            raise InputError(f"{infinite}, which is too large a number. Correct it or leave it blank.")
        if "%" in cell and (bare := cell.get(f"bare {marks[0]}")):
            raise InputError(f"{bare}, while other rows have a % sign. Use it in every row or in none.")
        values, by_comma = self._values.array(), self._by_comma.array()
        for span in self._ambiguous_spans if marks[0] == "comma" else ():
            values[span.start : span.stop], by_comma = by_comma[: len(span)], by_comma[len(span) :]
            disk.release()
        return values

    def check(self, decimal: str | None) -> None:
        """Refuse numbers that can be read, but perhaps not rightly. `decimal` is the user's word, and no format's."""
        if len(signs := [sign for sign in CURRENCIES if sign in self._first]) > 1:
            raise InputError(
                f"The column '{self.name}' mixes the currencies {' and '.join(signs)}: "
                f"{listing(map(self._first.get, signs), quote=False)}. Convert them to one or, in an audit, leave out "
                "the rows of the others (--exclude)."
            )
        # 6.125 and 7.250 are rates. Beside 950, with a currency's sign, or all ending in 0, they may be thousands.
        seen = self._first.keys()
        is_open = not decimal and "dotted" in seen and not seen & {"not comma", "not point"}
        if is_open and (signs or "undotted" in seen or "unrounded" not in seen):
            raise _which_mark(f"The column '{self.name}' has {self._first['dotted']}")


def _which_mark(cell: str) -> Question:
    return Question(
        f"{cell}, which can be read in two ways. What is the decimal mark?",
        Answer("a point, as in 1,400.50", "decimal", ("point",)),
        Answer("a comma, as in 1.400,50", "decimal", ("comma",)),
    )


def _floats(cells: pd.Series, mark: str, grouping: str) -> np.ndarray:
    plain = (
        cells.str.replace(f"[{grouping} '’]", "", regex=True) if cells.str.contains(f"[{grouping} '’]").any() else cells
    )
    return np.asarray(pa.array(plain if mark == "." else plain.str.replace(mark, ".")).cast(pa.float64()))


def numbers_among(words: Collection[str]) -> dict[str, float]:
    return {word: float(word) for word in words if re.fullmatch(_SIMPLE, word)}
