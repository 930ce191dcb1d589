"""Cells to categories and numbers, however they were typed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError

BLANK = frozenset({"", "?"})
# These stand for a missing outcome or number. In a protected column they may be real groups.
NOT_AVAILABLE = frozenset({"na", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "\\n", "-", "--", "—", "–", "."})
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\xad"))
_DASHES_AND_QUOTES = str.maketrans("‐‑–−’‘", "----''")
_PADDED = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,0{1,2})")


def tidy(value: object) -> str:
    """A cell as its user would write it: single spaces, and 1 for 1.0."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).translate(_INVISIBLE).split())
    whole = _PADDED.fullmatch(text)
    return whole[1] if whole else text


def fold(value: object) -> str:
    """The key under which spellings of one value are equal."""
    return unicodedata.normalize("NFKC", tidy(value)).translate(_DASHES_AND_QUOTES).casefold()


def natural_order(name: str) -> list[tuple[float, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.findall(r"^-\d+|\d+|\D+", name.casefold())
    return [(float(part), part) if part[-1].isdecimal() else (np.inf, part) for part in parts]


@dataclass(frozen=True, eq=False)
class Categories:
    """For each row, a position in `names`, or -1 where the value is not known."""

    codes: np.ndarray
    names: tuple[str, ...]

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    def find(self, name: str) -> int | None:
        keys = [fold(own) for own in self.names]
        return keys.index(fold(name)) if fold(name) in keys else None

    def renamed(self, new: Sequence[str | None], order: Sequence[str] | None = None) -> "Categories":
        """Give each category a new name. Equal names merge, and None makes it unknown."""
        names = tuple(sorted({name for name in new if name is not None}, key=natural_order) if order is None else order)
        position: dict[str | None, int] = {name: code for code, name in enumerate(names)}
        lookup = np.array([*(position.get(name, -1) for name in new), -1])
        return Categories(lookup[self.codes], names)

    def take(self, rows: np.ndarray) -> "Categories":
        """These rows only, without the categories that none of them has."""
        part = Categories(self.codes[rows], self.names)
        return part.renamed(self.names, [name for name, size in zip(self.names, part.sizes, strict=True) if size])

    def spelled(self) -> np.ndarray:
        """Each row's name, or None."""
        return np.array([*self.names, None], dtype=object)[self.codes]


def _distinct(column: pd.Series) -> Categories:
    codes, values = pd.factorize(column.map(str, na_action="ignore") if column.dtype == object else column)
    return Categories(codes, tuple(map(tidy, values)))


def categories(column: pd.Series, missing: Collection[str] = ()) -> tuple[Categories, list[list[str]]]:
    """A column as categories, and the sets of spellings that were read as one.

    A category takes its commonest spelling; ties are settled without regard to the order of the rows.
    """
    raw = _distinct(column)
    absent = BLANK | {fold(value) for value in missing}
    keys = [fold(name) for name in raw.names]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name, key, size in zip(raw.names, keys, raw.sizes, strict=True):
        if key not in absent:
            spellings[key][name] += size
    shown = {
        key: min((-size, name.isupper(), name) for name, size in seen.items())[-1] for key, seen in spellings.items()
    }
    merged = sorted(sorted(seen) for seen in spellings.values() if len(seen) > 1)
    return raw.renamed([shown.get(key) for key in keys]), merged


def texts(column: pd.Series) -> np.ndarray:
    """A text column, with "" for a blank."""
    return column.astype("str").fillna("").str.strip().to_numpy(dtype=object)


class NotNumbers(InputError):
    """A column holds something other than numbers. `share` is the part of its filled cells that are numbers."""

    def __init__(self, message: str, share: float = 0.0) -> None:
        super().__init__(message)
        self.share = share


def _pattern(mark: str, grouping: str) -> str:
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:[{grouping} '’][0-9]{{3}})+|[0-9]+)"
    return rf"[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?"


_MARKS = {"point": (".", ","), "comma": (",", ".")}


def numbers(column: pd.Series, decimal: str | None = "point", missing: Collection[str] = ()) -> np.ndarray:
    """A column as floats, NaN where blank.

    The decimal mark is whichever one fits every cell. Where both fit and disagree (1,234), `decimal` settles it.
    """
    absent = BLANK | NOT_AVAILABLE | {"none"} | {fold(value) for value in missing}
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if np.isfinite(values[~np.isnan(values)]).all():
            return np.where(np.isin(values, _plain_numbers(absent)), np.nan, values)
    cells = column.astype("str").str.strip().str.lower()
    filled = (cells.notna() & ~cells.isin(absent)).to_numpy()
    cells = cells[filled].str.replace("[\xa0\u202f]", " ", regex=True).str.replace("−", "-")
    scale = np.where(cells.str.endswith("%"), 100.0, 1.0)
    cells = cells.str.replace(r"[$€£¥]|%$", "", regex=True).str.strip()

    fits = {name: cells.str.fullmatch(_pattern(*marks)).to_numpy(dtype=bool) for name, marks in _MARKS.items()}
    readings = {
        name: cells.str.replace(f"[{grouping} '’]", "", regex=True).str.replace(mark, ".").astype(float).to_numpy()
        for name, (mark, grouping) in _MARKS.items()
        if fits[name].all()
    }

    def cell(where: np.ndarray) -> str:
        position = np.flatnonzero(filled)[where.argmax()]
        return f"The column '{column.name}' has '{str(column.iloc[position])[:60]}' in row {column.index[position]}"

    if not readings:
        best, either = max(fits.values(), key=np.sum), fits["point"] | fits["comma"]
        if either.all():
            raise InputError(f"{cell(~best)}, but other rows use the other decimal mark. Use one mark throughout.")
        raise NotNumbers(
            f"{cell(~either)}, which is not a number. Correct it, or name it as a missing value (--missing).",
            float(either.mean()),
        )
    if len(readings) == 2 and (differ := readings["point"] != readings["comma"]).any():
        if decimal is None:
            raise InputError(f"{cell(differ)}, which can be read in two ways. Name the decimal mark (--decimal).")
        readings = {decimal: readings[decimal]}
    read = next(iter(readings.values()))
    if np.isinf(read).any():
        raise InputError(f"{cell(np.isinf(read))}, which is too large a number. Correct it or leave it blank.")
    values = np.full(len(column), np.nan)
    values[filled] = np.where(np.isin(read, _plain_numbers(absent)), np.nan, read / scale)
    return values


def _plain_numbers(words: Collection[str]) -> list[float]:
    return [float(word) for word in words if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", word)]


def are_numbers(names: Sequence[str]) -> bool:
    return all(re.fullmatch(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?\s?%?", name) for name in names)
