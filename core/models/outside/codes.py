"""Categories in digits, for a model that does not show its levels: 2134, '2134' or '02134'? Trial inputs tell.

A model takes a spelling that it does not know for an unknown category, and mostly answers without complaint.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ...data.values import TRUTH
from .asking import SAME
from .schema import Spelling, as_text

Trial = Callable[[pd.DataFrame, Spelling | None], np.ndarray | None]
"""The model's answers to some rows with one column in this spelling, or None if it fails on them."""

_FEW_ROWS, _MOST_ROWS, _UNSEEN = 24, 256, 987_654_321
_WORDS = ("missing", "Missing", "MISSING", "unknown", "Unknown", "UNKNOWN")
_FILLERS = ("", "nan", "None", "<NA>", "NA", "N/A", "NaN", *_WORDS, "-1", "-999", "0")


def code_digits(column: pd.Series) -> pd.Series | None:
    """The digits of each distinct value, by that value, if the column holds nothing but whole numbers from 0 up."""
    if column.dtype.kind in "bmM" or not column.count():
        return None
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        return None
    digits = pd.Series(as_text(column).values, dtype=object)
    return digits if digits.str.fullmatch("[0-9]{1,15}").all() else None


def text_spellings(column: pd.Series, may_lack_zeros: bool) -> list[Spelling]:
    """As it is written; with leading zeros restored or dropped; and last, as pandas writes it once it is a float."""
    if set(map(str.lower, as_text(column).values.values())) == {"true", "false"}:  # CatBoost spells them 1 and 0.
        return [as_text(column), as_text(column, lambda text: TRUTH[text.lower()])]
    if (digits := code_digits(column)) is None:
        return [as_text(column)]
    longest = int(digits.str.len().max())
    widths = [longest, longest + 1, longest + 2, 0] if may_lack_zeros else []
    padded = [as_text(column, partial(_padded, width=width)) for width in widths]
    return [as_text(column), *padded, as_text(column, lambda text: f"{int(text)}.0")]


def _padded(digits: str, width: int) -> str:
    return str(int(digits)).zfill(width)


def known_spelling(
    trial: Trial, rows: pd.DataFrame, name: str, spellings: Sequence[Spelling | None], may_lack_zeros: bool
) -> Spelling | None:
    """The first of the `spellings` of a column, unless the model knows all the same values in another, and more."""
    rng, column = np.random.default_rng(0), rows[name]
    if (values := column.dropna().drop_duplicates()).empty:
        return spellings[0]
    if len(complete := rows.dropna()) < _FEW_ROWS:
        complete = rows
    size = int(np.clip(8 * len(values), _FEW_ROWS, _MOST_ROWS))
    sample = complete.iloc[rng.integers(len(complete), size=size)].reset_index(drop=True)
    sample[name] = values.iloc[np.resize(rng.permutation(len(values)), size)].reset_index(drop=True)
    digits = code_digits(column)
    is_plain = digits is None or (digits.str.len().nunique() == 1 and not digits.str.match("0.").any())
    if is_plain or not may_lack_zeros:  # The model knows all of the values in a spelling, or none.
        few = sample[:_FEW_ROWS]
        swapped = few.assign(**{name: few[name].iloc[np.roll(few.index, 1)].reset_index(drop=True)})
        both = trial(pd.concat([few, swapped], ignore_index=True), spellings[0])
        if both is not None and _differ(both[: len(few)], both[len(few) :]).any():
            return spellings[0]
    tried = _answers_by_spelling(trial, sample, name, spellings)
    if not any(_differ(tried[0][1], answers).any() for _, answers in tried):
        return tried[0][0] if tried else spellings[0]
    best, most = None, None
    for spelling, answers in tried:
        cells = spelling(sample[name]) if spelling else sample[name]
        unseen = str(_UNSEEN) if isinstance(cells.iloc[0], str) else _UNSEEN
        baseline = trial(sample, Spelling(cells.dtype, dict.fromkeys(values, unseen)))
        known = np.ones(size, dtype=bool) if baseline is None else _differ(answers, baseline)  # It checks its input.
        if most is None or ((known >= most).all() and known.sum() > most.sum()):
            best, most = spelling, known
    return best


def _answers_by_spelling(
    trial: Trial, sample: pd.DataFrame, name: str, spellings: Sequence[Spelling | None]
) -> list[tuple[Spelling | None, np.ndarray]]:
    """For each that gives other cells than those before it, and that the model accepts."""
    columns = (spelling(sample[name]) if spelling else sample[name] for spelling in spellings)
    cells = [repr((column.dtype, column.tolist())) for column in columns]
    distinct = [spelling for at, spelling in enumerate(spellings) if cells[at] not in cells[:at]]
    return [(spelling, answers) for spelling in distinct if (answers := trial(sample, spelling)) is not None]


def known_blank(trial: Trial, rows: pd.DataFrame, name: str, spelling: Spelling) -> str | None:
    """For a model that takes no blank category: the usual stand-in for one that it was trained on, if any."""
    blanks = rows[rows[name].isna()][:_MOST_ROWS]
    baseline = trial(blanks, replace(spelling, blank=str(_UNSEEN)))
    for filler in _FILLERS:
        if filler not in spelling.values.values():
            answers = trial(blanks, replace(spelling, blank=filler))
            if answers is not None and (baseline is None or _differ(answers, baseline, 0).any()):
                return filler
    return None


def _differ(first: np.ndarray, second: np.ndarray, tolerance: float = SAME) -> np.ndarray:
    """For each row. No answer differs from any answer."""
    return np.asarray((np.abs(np.nan_to_num(first, nan=-1) - np.nan_to_num(second, nan=-1)) > tolerance).any(1))
