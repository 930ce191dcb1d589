"""What an export keeps of the rows that it was fitted on, so that a later audit does not take them for fresh ones."""

import base64
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from ...data.numbers import numbers
from ...data.privacy import round_significant
from ...data.roles import TableOptions
from ...data.table import Table
from ...data.values import fold, spelled_out, texts
from ...errors import InputError
from ...models.evidence import Evidence
from ...models.retrained import RetrainedModel
from ...stats.sketch import RowSketch

_STORED = np.dtype("<i2")
_DIGITS = 2, 3, 4
_KEPT_APART = 0.99  # Of the rows that occur once, the share that still must after rounding.


def table_signature(probabilities: np.ndarray) -> list[float]:
    """The number of rows, and two moments of a model's answers. A table keeps them when it is sorted or saved anew."""
    top = probabilities[~np.isnan(probabilities[:, 0])].max(1)
    return [len(top), float(top.mean()), float((top**2).mean())] if len(top) else [0, 0, 0]


def stored_sketch(
    table: Table, columns: Sequence[str], rows: np.ndarray, settings: TableOptions
) -> dict[str, Any] | None:
    """A `RowSketch` of these `columns` and `rows`, as JSON can hold it.

    Numbers keep as few significant `digits` as tell the rows apart, so that a file with rounded ones is still known.
    """
    if not all(columns):
        return None
    digests = cache(partial(_digests, table, columns, rows, settings.decimal, settings.missing))
    fewest = _KEPT_APART * _count_single(digests(None))
    digits = next((digits for digits in _DIGITS if _count_single(digests(digits)) >= fewest), None)
    if not (sketch := RowSketch.of(digests(digits))):
        return None
    sums = base64.b64encode(sketch.sums.astype(_STORED).tobytes()).decode()
    return {"sums": sums, "chance": sketch.chance, "salt": sketch.salt, "digits": digits}


def _count_single(digests: np.ndarray) -> int:
    return int((np.unique(digests, return_counts=True)[1] == 1).sum())


def is_same_table(model: RetrainedModel, evidence: Evidence, probabilities: np.ndarray) -> bool:
    """Whether this is the file that the export was fitted on, or has exactly the rows that were used of that."""
    if model.about.get("data_sha256") == evidence.table.sha256:
        return True
    rows, stored = evidence.as_read, model.about.get("data_signature", [])
    parts = [probabilities, probabilities[rows.kept]]
    parts += [] if rows.label is None else [probabilities[rows.kept][rows.label >= 0]]
    return bool(stored) and any(np.allclose(table_signature(part), stored, rtol=0, atol=1e-6) for part in parts)


def repeats_fitted_rows(model: RetrainedModel, evidence: Evidence) -> bool | None:
    """None where the export's inputs are too alike for it to tell."""
    if not (stored := model.about.get("data_sketch")):
        return None
    sums = np.frombuffer(base64.b64decode(stored["sums"]), _STORED).astype(float)
    sketch = RowSketch(sums, stored["chance"], stored["salt"])
    rows, settings = np.flatnonzero(evidence.as_read.kept), evidence.settings
    missing = (*model.settings.missing, *settings.missing)
    if sketch.recurs_in(_digests(evidence.table, model.columns, rows, settings.decimal, missing, stored.get("digits"))):
        return True
    return False if sketch.is_sharp else None


def _digests(
    table: Table,
    columns: Sequence[str],
    rows: np.ndarray,
    decimal: str | None,
    missing: Sequence[str],
    digits: int | None,
) -> np.ndarray:
    """The same for a row in every file format, and whatever its letter case."""
    digests = np.zeros(len(rows), np.uint64)
    for name in columns:
        codes, distinct = pd.factorize(spelled_out(table.column(name).iloc[rows]), use_na_sentinel=False)
        try:
            values = numbers(pd.Series(distinct, name=name), decimal or table.decimal, missing).astype(np.float32)
            values = round_significant(values.astype(float), digits).astype(np.float32) if digits else values
            values = np.nan_to_num(values, nan=np.inf) + np.float32(0)  # One NaN, and one zero.
        except InputError:
            values = np.array([fold(text) for text in texts(pd.Series(distinct))], object)
        digests = pd.util.hash_array(digests + pd.util.hash_array(values)[codes])
    return digests
