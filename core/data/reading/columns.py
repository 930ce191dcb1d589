"""Where a reader puts its rows, part by part: every column as it is, or just those with a role, held compactly."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError, Questions, gathered
from .. import disk, limits
from ..dates import days
from ..id_names import id_columns
from ..numbers import NumberReader
from ..roles import TableOptions
from ..table import Table, matching
from ..values import TEXT, as_printed, fold, from_arrow, spelled_out

_ROWS_IN_A_PART, _BYTES_IN_A_PART = 2**17, 2**23
NO_ROWS = "The table has a header but no rows. Choose a table with at least one row for each group."


def title_of(heading: object) -> str:
    return " ".join(str(heading).split())


def fingerprints(column: pd.Series) -> bytes:
    """A hash of each cell. Text is hashed once for each distinct value."""
    cells, codes = spelled_out(column), slice(None)
    if isinstance(cells.dtype, pd.StringDtype):
        codes, cells = pd.factorize(cells, use_na_sentinel=False)
    return bytes(pd.util.hash_pandas_object(cells, index=False).to_numpy()[codes].tobytes())


def _is_blank(column: pd.Series) -> bool:
    return bool((column.astype(TEXT).str.strip() == "").all())


def _names(
    titles: list[str], is_blank: Callable[[int], bool], content: Callable[[int], bytes]
) -> tuple[dict[str, int], list[str]]:
    """A unique name for each column, mapped to its position, and notices. Identical repeats become one column."""
    uses = Counter(titles)
    copies: Counter[str] = Counter()
    kept: dict[str, int] = {}
    contents, notices = set(), []
    for position, title in enumerate(titles):
        if not title and is_blank(position):
            continue
        if title and uses[title] > 1:
            if (key := (title, content(position))) in contents:
                continue
            contents.add(key)
        name = first = title or f"column {position + 1}"
        while name in kept or (name != title and name in uses):
            copies[first] += 1
            name = f"{first} ({copies[first] + 1})"
        kept[name] = position
        if title and name != title:
            notices.append(f"Two different columns are called '{title}'. The later one is offered as '{name}'.")
    return kept, notices


def named(table: Table) -> Table:
    frame = table.frame
    if frame.empty:
        raise InputError(NO_ROWS)
    kept, notices = _names(
        list(map(title_of, frame.columns)),
        lambda position: _is_blank(frame.iloc[:, position]),
        lambda position: hashlib.sha256(fingerprints(frame.iloc[:, position])).digest(),
    )
    frame = frame.iloc[:, list(kept.values())].set_axis(list(kept), axis=1)
    return replace(table, frame=frame, notices=(*table.notices, *notices))


class AllColumns:
    """Keeps every column. A reader calls `start` again if it has to begin afresh."""

    def check(self, rows: int, columns: int) -> None:
        limits.check_shape(rows, columns)
        limits.check_rows(rows)

    def start(self, header: Sequence[str]) -> Collection[int]:
        """Gives the positions of the columns that `add` must be given."""
        self._header = list(header)
        self._parts: list[pa.Table] = []
        self._lines: list[np.ndarray] = []
        return range(len(header))

    def add(self, cells: Any, lines: np.ndarray) -> None:
        positions = range(len(self._header))
        self._parts.append(pa.table([cells[position] for position in positions], names=list(map(str, positions))))
        self._lines.append(lines)

    def frame(self) -> pd.DataFrame:
        if not self._parts:
            return pd.DataFrame()
        frame = from_arrow(pa.concat_tables(self._parts))
        frame.columns, frame.index = self._header, _index(np.concatenate(self._lines))
        return frame


def _index(lines: np.ndarray) -> pd.Index:
    unbroken = lines[-1] - lines[0] + 1 == len(lines)
    return pd.RangeIndex(lines[0], lines[-1] + 1) if unbroken else pd.Index(lines, copy=False)


class _Plain:
    """Cells as they are."""

    def __init__(self) -> None:
        self._parts: list[pd.Series] = []
        self._size = 0

    def add(self, column: pd.Series) -> None:
        self._size += int(column.memory_usage(index=False))
        limits.check_size(self._size)
        self._parts.append(column.reset_index(drop=True))

    def extend(self, other: "_Plain", _: str) -> None:
        for part in other._parts:
            self.add(part)

    def finish(self, _: str | None) -> Any:
        parts = self._parts
        if len({part.dtype for part in parts}) > 1:  # Widened beside another type, a 32-bit 0.7 would change.
            parts = list(map(as_printed, parts))
        return pd.concat(parts, ignore_index=True).array


class _Coded:
    """Each part's distinct cells, and for each row a position among them."""

    def __init__(self) -> None:
        self._values, self._codes, self._count = _Plain(), disk.Spool(), 0

    def add(self, column: pd.Series) -> None:
        codes, values = pd.factorize(spelled_out(column), use_na_sentinel=False)
        self._values.add(pd.Series(values))
        self._codes.append((codes + self._count).astype(np.int32))
        self._count += len(values)

    def extend(self, other: "_Coded", source: str) -> None:
        self._values.extend(other._values, source)
        for (codes,) in disk.blocks(other._codes.array()):
            self._codes.append(codes + self._count)
        self._count += other._count

    def finish(self, _: str | None) -> pd.Categorical:
        codes, values = pd.factorize(spelled_out(as_printed(pd.Series(self._values.finish(None)))))
        merged = pd.Categorical.from_codes(codes, values)
        return pd.Categorical.from_codes(
            disk.mapped(merged.codes.take, self._codes.array()), dtype=merged.dtype, validate=False
        )


class _Dated(_Coded):
    """Moments are nearly all distinct, and their days are few."""

    def add(self, column: pd.Series) -> None:
        super().add(days(column).astype(TEXT))


class _Ids:
    """A column with no role that may prove to be the unit. It is let go once it is too large to check."""

    def __init__(self) -> None:
        self._cells: _Plain | None = _Plain()
        self.rows = self._bytes = 0

    def _has_room(self, rows: int, size: int) -> bool:
        self.rows, self._bytes = self.rows + rows, self._bytes + size
        return self.rows <= limits.ID_ROWS and self._bytes <= limits.ID_MEGABYTES * 10**6

    def add(self, column: pd.Series) -> None:
        if self._cells and self._has_room(len(column), int(column.memory_usage(index=False))):
            self._cells.add(column)
        else:
            self._cells = None

    def extend(self, other: "_Ids", source: str) -> None:
        if self._cells and other._cells and self._has_room(other.rows, other._bytes):
            self._cells.extend(other._cells, source)
        else:
            self._cells = None

    def is_whole(self, rows: int) -> bool:
        return self._cells is not None and self.rows == rows

    def finish(self, decimal: str | None) -> Any:
        return self._cells and self._cells.finish(decimal)


class _ScoresOrClasses:
    """Read in both ways, until there are too many values for classes."""

    def __init__(self, scores: NumberReader) -> None:
        self._scores = scores
        self._classes: _Coded | None = _Coded()

    def add(self, column: pd.Series) -> None:
        self._scores.add(column)
        self._classes = self._classes if column.nunique() <= limits.CLASSES else None
        if self._classes:
            self._classes.add(column)

    def extend(self, other: "_ScoresOrClasses", source: str) -> None:
        self._scores.extend(other._scores, source)
        if self._classes and other._classes:
            self._classes.extend(other._classes, source)
        else:
            self._classes = None

    @property
    def scores(self) -> NumberReader | None:
        """None while the column may hold classes."""
        return None if self._classes else self._scores

    def finish(self, decimal: str | None) -> Any:
        return self._classes and self._classes.finish(decimal)


@dataclass(frozen=True)
class Roles:
    """The columns to keep. Those in `measures` and `weights` are read only as numbers.

    With `seeks_unit`, those that are named like ids are kept too. The table need not have an `optional` one.
    """

    columns: tuple[str, ...]
    compact: bool
    measures: frozenset[str]
    weights: frozenset[str]
    missing: tuple[str, ...]
    time: str | None = None
    challenger: str | None = None
    held_whole: tuple[str, ...] = ()
    seeks_unit: bool = False
    optional: str | None = None

    @classmethod
    def of(cls, settings: TableOptions) -> "Roles":
        """A model reads its columns in many ways, and counts and exclusions come before any number is read.

        Audits with none of these are compact.
        """
        banded = set(map(fold, (name for name, cuts in settings.bands.items() if cuts)))
        is_measured = bool(settings.amount) or settings.label_threshold is not None
        outputs = [settings.amount or settings.score, settings.label if is_measured else None, settings.rank]
        outputs += [settings.shown, *(name for names in settings.group_probabilities.values() for name in names)]
        named = (None if is_measured else settings.label, settings.prediction, settings.segment, settings.unit)
        coded = {fold(name) for name in (*named, settings.list) if name} | (set(map(fold, settings.protected)) - banded)
        measures = banded | {fold(name) for name in outputs if name}
        weights = {fold(settings.weight)} if settings.weight else set()
        return cls(
            tuple(settings.columns),
            not (settings.has_input or settings.selected or settings.exclude),
            frozenset(measures - coded - weights),
            frozenset(weights - coded - measures),
            settings.missing,
            settings.time and fold(settings.time),
            settings.challenger and fold(settings.challenger),
            tuple(settings.held_whole),
            settings.seeks_unit,
            settings.optional_column,
        )

    def holder(self, name: str, like: Any = None) -> Any:
        """An empty holder for a column. `like` is the one that a shard had for it."""
        if isinstance(like, _Ids):
            return _Ids()
        if not self.compact:
            return _Plain()
        name = next(iter(matching(name, self.columns)), name)
        if fold(name) in self.measures | self.weights:
            return NumberReader(self.missing, fold(name) in self.measures, name, keeps_codes=True)
        if fold(name) == self.challenger:
            return _ScoresOrClasses(NumberReader(self.missing, True, name, keeps_codes=True))
        return _Dated() if fold(name) == self.time else _Coded()


@dataclass(frozen=True, eq=False)
class StreamedColumns:
    """A file's columns with a role, before their numbers are settled. `about` is its table without the cells."""

    about: Table
    columns: dict[str, Any]
    lines: disk.Spool

    def table(self, decimal: str | None) -> Table:
        if not self.lines.rows:
            raise InputError(NO_ROWS)
        index, mark = _index(self.lines.array()), decimal or self.about.decimal
        cells, refusals = {}, {}
        for name, holder in self.columns.items():
            scores = holder.scores if isinstance(holder, _ScoresOrClasses) else holder
            asked: list[InputError] = []
            if isinstance(scores, NumberReader):
                scores.name = name
                with gathered(asked):
                    scores.refuse_words()
                with gathered(asked):
                    cells[name] = pd.Series(scores.values(mark), index, copy=False)
                    scores.check(decimal)
            elif not isinstance(holder, _Ids) or holder.is_whole(self.lines.rows):
                cells[name] = pd.Series(holder.finish(mark), index, copy=False)
            if asked:
                refusals[name] = Questions(*asked) if len(asked) > 1 else asked[0]
        frame, header = pd.DataFrame(cells, index, copy=False), self.about.header or (*self.columns,)
        return replace(self.about, frame=frame, header=header, refusals=refusals)


class RoleColumns:
    """Keeps the columns with a role, and any that may be the unit. Of the others it notes only enough to name them."""

    def __init__(self, roles: Roles, constants: Mapping[str, str] | None = None) -> None:
        """`constants` are columns with one value, unless the file has its own of that name."""
        self.roles, self._constants = roles, constants or {}
        self.wanted = [name for name in roles.columns if fold(name) not in map(fold, self._constants)]

    def check(self, rows: int, columns: int) -> None:
        limits.check_shape(1, columns)
        limits.check_rows(rows, self.roles.held_whole)

    def start(self, header: Sequence[str]) -> Collection[int]:
        added = [name for name in self._constants if fold(name) not in map(fold, header)]
        self._added = {position: self._constants[name] for position, name in enumerate(added, len(header))}
        self._titles = titles = list(map(title_of, [*header, *added]))
        uses, self._lines = Counter(titles), disk.Spool()
        self._blank = {position for position, title in enumerate(titles) if not title}
        self._digests = {
            position: hashlib.sha256() for position, title in enumerate(titles) if title and uses[title] > 1
        }
        # Which of two columns with one title is "title (2)" is known only at the end, so both are kept for it.
        self._holders = {
            (position, fold(name)): self.roles.holder(name)
            for position, title in enumerate(titles)
            for name in self.roles.columns
            if fold(title or f"column {position + 1}") in (fold(name), fold(re.sub(r"\s\(\d+\)\s*$", "", name)))
        }
        for name in self.roles.columns:
            for title in matching(name, titles):
                self._holders.setdefault((titles.index(title), fold(title)), self.roles.holder(name))
        taken = {titles[position] for position, _ in self._holders}
        self._ids = id_columns(title for title in uses if title not in taken) if self.roles.seeks_unit else []
        self._holders |= {(titles.index(title), fold(title)): _Ids() for title in self._ids}
        self._needed = sorted({*self._blank, *self._digests, *(position for position, _ in self._holders)})
        self._pending: list[tuple[list[Any], np.ndarray]] = []
        self._rows = self._bytes = 0
        return [position for position in self._needed if position not in self._added]

    def add(self, cells: Any, lines: np.ndarray) -> None:
        columns = [
            pa.chunked_array([pa.repeat(self._added[at], len(lines))]) if at in self._added else cells[at]
            for at in self._needed
        ]
        self._pending.append((columns, lines))
        self._rows, self._bytes = self._rows + len(lines), self._bytes + sum(column.nbytes for column in columns)
        if self._rows >= _ROWS_IN_A_PART or self._bytes >= _BYTES_IN_A_PART:
            self._flush()

    def _flush(self) -> None:
        parts, lines = zip(*self._pending, strict=True)
        self._pending, self._rows, self._bytes = [], 0, 0
        self._lines.append(index := np.concatenate(lines))
        limits.check_rows(self._lines.rows, self.roles.held_whole)
        for position, pieces in zip(self._needed, zip(*parts, strict=True), strict=True):
            column = from_arrow(pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks])).set_axis(index)
            if position in self._blank and not _is_blank(column):
                self._blank.remove(position)
            if position in self._digests:
                self._digests[position].update(fingerprints(column))
            for (place, _), holder in self._holders.items():
                if place == position:
                    holder.add(column)

    def held(self, about: Table) -> StreamedColumns:
        if self._pending:
            self._flush()
        if not self._lines.rows:
            return StreamedColumns(about, {}, self._lines)
        kept, notices = _names(
            self._titles, self._blank.__contains__, lambda position: self._digests[position].digest()
        )
        about = replace(about, header=tuple(kept), notices=(*about.notices, *notices))
        wanted = (name for name in self.roles.columns if name != self.roles.optional or matching(name, kept))
        names = sorted({*map(about.resolve, wanted), *self._ids}, key=kept.__getitem__)
        columns = {name: self._holders[kept[name], fold(name)] for name in names}
        for name, holder in columns.items():
            holder.name = name
        return StreamedColumns(about, columns, self._lines)


Store = AllColumns | RoleColumns
