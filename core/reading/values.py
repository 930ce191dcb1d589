"""Cells to categories and numbers, however they were typed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import disk, limits
from ..errors import InputError, listing

BLANK = frozenset({"", "?"})
# These stand for a missing outcome or number. In a protected column they may be real groups.
NOT_AVAILABLE = frozenset({"na", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "\\n", "-", "--", "—", "–", "."})
NOT_AVAILABLE |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\u200e\u200f\u2060\ufeff\xad"))
_DASHES_AND_QUOTES = str.maketrans("‐‑–−’‘", "----''")
_PADDED = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,0{1,2})")
_EXPONENT = re.compile(r"-?[0-9]\.[0-9]+[eE]\+(?:0[0-9]|1[0-4])")


def tidy(value: object) -> str:
    """A cell as its user would write it: single spaces, and 1 for 1.0."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).translate(_INVISIBLE).split())
    if _EXPONENT.fullmatch(text) and float(text).is_integer():  # As numpy.savetxt writes 0 and 1.
        return str(int(float(text)))
    whole = _PADDED.fullmatch(text)
    return text if not whole else "0" if whole[1] == "-0" else whole[1]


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
        return np.asarray(
            disk.summed(lambda codes: np.bincount(codes + 1, minlength=len(self.names) + 1), self.codes)[1:]
        )

    def find(self, name: str) -> int | None:
        keys = [fold(own) for own in self.names]
        return keys.index(fold(name)) if fold(name) in keys else None

    def renamed(self, new: Sequence[str | None], order: Sequence[str] | None = None) -> "Categories":
        """Give each category a new name. Equal names merge, and None makes it unknown."""
        names = tuple(sorted({name for name in new if name is not None}, key=natural_order) if order is None else order)
        position: dict[str | None, int] = {name: code for code, name in enumerate(names)}
        lookup = np.array([*(position.get(name, -1) for name in new), -1])
        unchanged = self.codes.dtype == lookup.dtype and (lookup[:-1] == np.arange(len(new))).all()
        return Categories(self.codes if unchanged else disk.mapped(lookup.take, self.codes), names)

    def take(self, rows: np.ndarray) -> "Categories":
        """These rows only, without the categories that none of them has."""
        part = Categories(disk.chosen(self.codes, rows) if rows.dtype == bool else self.codes[rows], self.names)
        return part.renamed(self.names, [name for name, size in zip(self.names, part.sizes, strict=True) if size])

    def spelled(self) -> np.ndarray:
        """Each row's name, or None."""
        return np.array([*self.names, None], dtype=object)[self.codes]


def spelled_out(column: pd.Series) -> pd.Series:
    """Cells of any kind, such as bytes, lists or a mix of types, as text. Plain numbers and text stay as they are."""
    if column.dtype.kind in "biufmM" or isinstance(column.dtype, pd.StringDtype):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = spelled_out(as_printed(pd.Series(column.cat.categories))).astype("str").array
        return pd.Series(names.take(column.cat.codes.to_numpy(), allow_fill=True), column.index, name=column.name)
    cells = [cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell) for cell in column]
    return pd.Series(cells, column.index, "str", column.name).mask(column.isna())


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


def _occurring(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """The codes that occur in a categorical column, and their values."""
    values = column.cat.categories
    codes = column.array.codes
    sizes = disk.summed(lambda part: np.bincount(part.astype(int) + 1, minlength=len(values) + 1), codes)
    return (present := np.flatnonzero(sizes[1:])), pd.Series(values[present])


def _distinct(column: pd.Series) -> Categories:
    if isinstance(column.dtype, pd.CategoricalDtype):
        present, values = _occurring(column)
        own, lookup = _distinct(values), np.full(len(column.cat.categories) + 1, -1)
        lookup[present] = own.codes
        return Categories(disk.mapped(lookup.take, column.array.codes), own.names)
    codes, values = pd.factorize(spelled_out(as_printed(column)))
    return Categories(codes, tuple(map(tidy, values.astype(str) if values.dtype.kind == "M" else values)))


def refuse_crowded(column: pd.Series, limit: int, what: str, remedies: tuple[str, str]) -> None:
    """Refuse far too many values without spelling each out. The remedies are for text and for numbers."""
    column = _occurring(column)[1] if isinstance(column.dtype, pd.CategoricalDtype) else column
    values = spelled_out(as_printed(column)).dropna().unique()
    if len(values) > 20 * limit:
        numeric = are_numbers([name for name in map(fold, values[:100]) if name not in BLANK | NOT_AVAILABLE])
        limits.check(len(values), limit, what, remedies[numeric])


def categories(column: pd.Series, missing: Collection[str] = ()) -> tuple[Categories, list[list[str]]]:
    """A column as categories, and the sets of spellings that were read as one.

    A category takes its commonest spelling; ties are settled without regard to the order of the rows.
    """
    raw = _distinct(column)
    absent = BLANK | {fold(value) for value in missing}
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
    notices = [f"In '{name}', {listing(spellings)} were read as one {noun}." for spellings in merged[:10]]
    rest = f"In '{name}', spellings were joined in the same way for {len(merged) - 10:,} more."
    return notices + [rest] * (len(merged) > 10)


def texts(column: pd.Series) -> np.ndarray:
    """A text column, with "" for a blank."""
    return spelled_out(column).astype("str").fillna("").str.strip().to_numpy(dtype=object)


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
        self._places: list[range] = []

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
                self._places.append(range(self._values.rows, self._values.rows + len(column)))
        spools = [self._values, self._by_comma][: 1 + (len(readings) == 2 and bool(differ.any()))]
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
        cells = spelled_out(column).astype("str")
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
        """Go on with what was read from the file `source`."""
        self._first = {kind: f"{cell} of {source}" for kind, cell in other._first.items()} | self._first
        self._counts.update(other._counts)
        self._places += [range(own.start + self._values.rows, own.stop + self._values.rows) for own in other._places]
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
        for place in self._places if marks[0] == "comma" else ():
            values[place.start : place.stop], by_comma = by_comma[: len(place)], by_comma[len(place) :]
            disk.release()
        return values


def _floats(cells: pd.Series, mark: str, grouping: str) -> np.ndarray:
    plain = (
        cells.str.replace(f"[{grouping} '’]", "", regex=True) if cells.str.contains(f"[{grouping} '’]").any() else cells
    )
    return np.asarray(pa.array(plain if mark == "." else plain.str.replace(mark, ".")).cast(pa.float64()))


def _plain_numbers(words: Collection[str]) -> list[float]:
    return [float(word) for word in words if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", word)]


def are_numbers(names: Sequence[str]) -> bool:
    return all(re.fullmatch(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?\s?%?", name) for name in names)
