"""Cells to categories and texts, however they were typed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import Notice, listing
from . import disk, limits

TEXT = pd.StringDtype("pyarrow_numpy") if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", np.nan)
"""The `str` of pandas 3. Before that, `astype("str")` spells a missing cell "nan"."""
NOT_KNOWN = "?"
"""What a reader puts for an error or a code that is declared missing. Unlike a blank, it can never mean no."""
BLANK = frozenset({"", NOT_KNOWN})
# These stand for a missing outcome or number. In a protected column they may be real groups.
NOT_AVAILABLE = frozenset({"na", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "\\n", "-", "--", "—", "–", "."})
NOT_AVAILABLE |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
NOT_AVAILABLE |= {"(null)", "[null]", "<null>", "(blank)", "(empty)", "(none)", "(missing)"}
OPPOSITES = {"1": "0", "true": "false", "yes": "no", "y": "n", "t": "f"}
TRUTH = dict.fromkeys(OPPOSITES, "1") | dict.fromkeys(OPPOSITES.values(), "0")
_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\u200e\u200f\u2060\ufeff\xad"))
_DASHES_AND_QUOTES = str.maketrans("‐‑–−’‘", "----''")
_PADDED = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,0{1,2})")
_EXPONENT = re.compile(r"-?[0-9]\.[0-9]+[eE]\+(?:0[0-9]|1[0-4])|0E-[0-9]+")


def tidy(value: object) -> str:
    """A cell as its user would write it: single spaces, and 1 for 1.0."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).translate(_INVISIBLE).split())
    if _EXPONENT.fullmatch(text) and float(text).is_integer():  # As NumPy, or a decimal type, writes 0 and 1.
        return str(int(float(text)))
    whole = _PADDED.fullmatch(text)
    return text if not whole else "0" if whole[1] == "-0" else whole[1]


def fold(value: object) -> str:
    """The key under which spellings of one value are equal."""
    return unicodedata.normalize("NFKC", tidy(value)).translate(_DASHES_AND_QUOTES).casefold()


def identifier(name: object) -> str:
    """The key under which `Hire Date`, `HireDate` and `hire_date` are one name. `q1_1` is not `q11`."""
    return re.sub(r"(?<!\d)_|_(?!\d)", "", re.sub(r"[\W_]+", "_", fold(name))) or fold(name)


def named_in(column: object, entries: Collection[str]) -> set[str]:
    """The folded values that a setting names in this column, as VALUE or as COL=VALUE.

    >>> sorted(named_in("Age", ["age=8888", "pay=0", "<=50K"]) & {"8888", "0", "<=50k"})
    ['8888', '<=50k']
    """
    return set(map(fold, entries)) | named_for(column, entries)


def named_for(column: object, entries: Collection[str]) -> set[str]:
    """Those that it names as COL=VALUE."""
    splits = ((entry[:at], entry[at + 1 :]) for entry in entries for at, letter in enumerate(entry) if letter == "=")
    return {fold(value) for name, value in splits if identifier(name) == identifier(column)}


def words_of(name: str) -> list[str]:
    """In lower case: `PatientID` and `patient_id` both give patient and id."""
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def natural_order(name: str) -> list[tuple[float, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.findall(r"^-\d+|\d+|\D+", name.casefold())
    return [(float(part), part) if part[-1].isdecimal() else (np.inf, part) for part in parts]


@dataclass(frozen=True, eq=False)
class Categories:
    """For each row, a position in `names`, or -1 where the value is not known."""

    codes: np.ndarray
    names: tuple[str, ...]

    @classmethod
    def of_marks(cls, marks: np.ndarray, names: tuple[str, str]) -> "Categories":
        """The rows that are marked have the second name."""
        return cls(disk.mapped(lambda part: part.astype(int), marks), names)

    @cached_property
    def sizes(self) -> np.ndarray:
        sizes = disk.summed(lambda codes: np.bincount(codes + 1, minlength=len(self.names) + 1), self.codes)
        return np.asarray(sizes[1:])

    @property
    def unknown(self) -> np.ndarray:
        """Mark the rows whose value is not known."""
        return disk.mapped(lambda codes: codes < 0, self.codes)

    def find(self, name: str) -> int | None:
        keys = [fold(category) for category in self.names]
        return keys.index(fold(name)) if fold(name) in keys else None

    def renamed(self, new: Sequence[str | None], order: Sequence[str] | None = None) -> "Categories":
        """Give each category a new name. Equal names merge, and None makes it unknown."""
        names = tuple(sorted({name for name in new if name is not None}, key=natural_order) if order is None else order)
        position: dict[str | None, int] = {name: code for code, name in enumerate(names)}
        lookup = np.array([*(position.get(name, -1) for name in new), -1])
        unchanged = self.codes.dtype == lookup.dtype and (lookup[:-1] == np.arange(len(new))).all()
        codes = self.codes if unchanged else disk.mapped(lookup.take, self.codes)
        return self if unchanged and names == self.names else Categories(codes, names)

    def take(self, rows: np.ndarray) -> "Categories":
        """These rows only, without the categories that none of them has."""
        codes = disk.chosen(self.codes, rows) if rows.dtype == bool else self.codes[rows]
        part = self if codes is self.codes else Categories(codes, self.names)
        return part.renamed(self.names, [name for name, size in zip(self.names, part.sizes, strict=True) if size])

    def spelled(self) -> np.ndarray:
        """Each row's name, or None."""
        return np.array([*self.names, None], dtype=object)[self.codes]


def from_arrow(cells: pa.Table | pa.ChunkedArray) -> Any:
    """Whole numbers with a null among them stay whole: as floats, long ids would lose their last digits."""
    if isinstance(cells, pa.Table):
        return pd.DataFrame(dict(zip(cells.column_names, map(from_arrow, cells.columns), strict=True)), copy=False)
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    if cells.null_count and pa.types.is_integer(cells.type):
        return (cells if cells.type in whole else cells.cast(pa.int64())).to_pandas(types_mapper=whole.get)
    return cells.to_pandas(types_mapper={pa.string(): TEXT, pa.large_string(): TEXT}.get, integer_object_nulls=True)


def spelled_out(column: pd.Series) -> pd.Series:
    """Cells of any kind, such as bytes, lists or a mix of types, as text. Plain numbers and text stay as they are."""
    if column.dtype.kind in "biufmM" or isinstance(column.dtype, pd.StringDtype):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = spelled_out(as_printed(pd.Series(column.cat.categories))).astype(TEXT).array
        return pd.Series(names.take(column.cat.codes.to_numpy(), allow_fill=True), column.index, name=column.name)
    cells = [cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell) for cell in column]
    return pd.Series(cells, column.index, TEXT, column.name).mask(column.isna())


def as_printed(column: pd.Series) -> pd.Series:
    """A 32-bit 0.7 widens to 0.699999988, which a threshold or a cut at 0.7 would miss. Go by its printed digits."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype.kind != "f" or column.dtype.itemsize >= 8:
        return column
    narrow = column.to_numpy(dtype=f"f{column.dtype.itemsize}", na_value=np.nan)
    if narrow.itemsize == 4:
        wide = pa.array(narrow).cast(pa.string()).cast(pa.float64()).to_numpy()
        return pd.Series(wide, column.index, name=column.name)
    distinct, codes = np.unique(narrow, return_inverse=True)
    return pd.Series(distinct.astype(str).astype(float)[codes], column.index, name=column.name)


def occurring(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """The codes that occur in a categorical column, and their values."""
    values = column.cat.categories
    codes = column.array.codes
    sizes = disk.summed(lambda part: np.bincount(part.astype(int) + 1, minlength=len(values) + 1), codes)
    return (present := np.flatnonzero(sizes[1:])), pd.Series(values[present])


@dataclass(frozen=True)
class Capacity:
    """A column's `limit` of `what` it holds. The `remedies` are for text and for numbers."""

    limit: int
    what: str
    remedies: tuple[str, str]

    def check(self, values: pd.Index) -> None:
        """Refuse far too many distinct values, or a far too long one, before any is spelled out."""
        if len(values) > 20 * self.limit:
            numeric = are_numbers([name for name in map(fold, values.array[:100]) if name not in BLANK | NOT_AVAILABLE])
            limits.check(len(values), self.limit, self.what, self.remedies[numeric])
        longest = max((len(value.strip()) for value in values if isinstance(value, str)), default=0)
        remedy = "Shorten it or, if it has swallowed other rows, check the quotation marks."
        limits.check(longest, limits.NAME_LETTERS, f"letters in one of the {self.what}", remedy)


def distinct(column: pd.Series, capacity: Capacity | None = None) -> Categories:
    """Every value, with no spellings joined and no word taken for a blank."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        present, values = occurring(column)
        coded, lookup = distinct(values, capacity), np.full(len(column.cat.categories) + 1, -1)
        lookup[present] = coded.codes
        return Categories(disk.mapped(lookup.take, column.array.codes), coded.names)
    codes, values = pd.factorize(spelled_out(as_printed(column)))
    if capacity:
        capacity.check(values)
    return Categories(codes, tuple(map(tidy, values.astype(str) if values.dtype.kind == "M" else values)))


def categories(
    column: pd.Series, missing: Collection[str] = (), capacity: Capacity | None = None
) -> tuple[Categories, list[list[str]]]:
    """A column as categories, and the sets of spellings that were read as one.

    A category takes its commonest spelling; ties are settled without regard to the order of the rows.
    """
    raw = distinct(column, capacity)
    absent = BLANK | named_in(column.name, missing)
    keys = [fold(name) for name in raw.names]
    plain = set(keys) - absent
    keys = [key[:-1] if key.endswith(".") and key[:-1] in plain else key for key in keys]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name, key, size in zip(raw.names, keys, raw.sizes, strict=True):
        if key not in absent:
            spellings[key][name] += size
    shown = {
        key: min((-size, name.isupper(), name) for name, size in seen.items())[-1] for key, seen in spellings.items()
    }
    merged = sorted(sorted(seen) for seen in spellings.values() if len(seen) > 1)
    return raw.renamed([shown.get(key) for key in keys]), merged


def spelling_notices(name: str, merged: list[list[str]], noun: str) -> list[str]:
    """A report names each group, class and segment anyway. A mere "value" may be one row's own."""
    unquoted = f"In '{name}', some spellings were read as one value." if noun == "value" else None
    notices: list[str] = [
        Notice(f"In '{name}', {listing(spellings)} were read as one {noun}.", shareable=unquoted)
        for spellings in merged[:10]
    ]
    rest = f"In '{name}', spellings were joined in the same way for {len(merged) - 10:,} more."
    return [*notices, rest] if len(merged) > 10 else notices


def texts(column: pd.Series) -> np.ndarray:
    """A text column, with "" for a blank."""
    return spelled_out(column).astype(TEXT).fillna("").str.strip().to_numpy(dtype=object)


def are_numbers(names: Sequence[str]) -> bool:
    return all(re.fullmatch(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?\s?%?", name) for name in names)
