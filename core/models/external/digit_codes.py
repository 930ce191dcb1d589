"""Categories in digits, for a model that does not show its levels: 2134, '2134' or '02134'? Trial inputs tell.

A model takes a spelling that it does not know for an unknown category, and mostly answers without complaint.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from ...data.values import TEXT, TRUTH
from ..versions import by_hash
from .distances import TOLERANCE
from .schema import Spelling, WholeNumbers, as_text

Trial = Callable[[pd.DataFrame, Spelling | None], np.ndarray | None]
"""The model's answers to some rows with one column in this spelling, or None if it fails on them."""

TRIAL_ROWS, _MAX_ROWS, _UNSEEN = 24, 256, 987_654_321
_GAIN = 4
"""Another spelling must be known in this many more rows for each that it loses, as noise may hide a few."""
_WORDS = ("missing", "Missing", "MISSING", "unknown", "Unknown", "UNKNOWN")
_FILLERS = ("", "nan", "None", "<NA>", "NA", "N/A", "NaN", *_WORDS, "-1", "-999", "0")


def code_digits(column: pd.Series) -> pd.Series | None:
    """The digits of each distinct value, by that value, if the column holds nothing but whole numbers from 0 up."""
    if column.dtype.kind in "bmM" or not column.count():
        return None
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        return None
    digits = pd.Series(as_text(column).values, dtype=object).str.replace(r"\.0+$", "", regex=True)
    return digits if digits.str.fullmatch("[0-9]{1,15}").all() else None


def text_spellings(column: pd.Series, may_lack_zeros: bool) -> list[Spelling]:
    """Its digits; with leading zeros restored or dropped; and last, as pandas writes it once it is a float."""
    if set(map(str.lower, as_text(column).values.values())) == {"true", "false"}:  # CatBoost spells them 1 and 0.
        return [as_text(column), as_text(column, lambda text: TRUTH[text.lower()])]
    if (digits := code_digits(column)) is None:
        return [as_text(column)]
    longest = int(digits.str.len().max())
    widths = [longest, longest + 1, longest + 2, 0] if may_lack_zeros else []
    written = [
        digits,
        *(digits.map(int).map(str).str.zfill(width) for width in widths),
        digits.map(int).map("{}.0".format),
    ]
    return [Spelling(TEXT, texts.to_dict()) for texts in written]


def trial_rows(rows: pd.DataFrame, size: int) -> pd.DataFrame:
    """A sample without blanks, if there are enough such rows, since a model may refuse a blank."""
    complete = rows.dropna()
    pool = complete if len(complete) >= min(TRIAL_ROWS, len(rows) / 2) else rows
    return pool.iloc[np.random.default_rng(0).integers(len(pool), size=size)].reset_index(drop=True)


def known_spelling(
    trial: Trial,
    rows: pd.DataFrame,
    name: str,
    spellings: Sequence[Spelling | None],
    may_lack_zeros: bool,
    tolerance: float,
) -> tuple[Spelling | None, bool]:
    """The first of the `spellings` that the model accepts, unless it knows more values in another.

    With it comes whether the trials showed the model to respond to the column at all.
    """
    if (values := rows[name].dropna().drop_duplicates()).empty:
        return spellings[0], True
    sample = trial_rows(rows, int(np.clip(8 * len(values), TRIAL_ROWS, _MAX_ROWS)))
    positions = np.resize(np.random.default_rng(0).permutation(len(values)), len(sample))
    sample[name] = values.iloc[positions].reset_index(drop=True)

    def known_in(spelling: Spelling | None, answers: np.ndarray) -> np.ndarray | None:
        """The rows whose answer is not that to an unseen value, or None if the model refuses such a value."""
        cells = spelling(sample[name]) if spelling else sample[name]
        unseen = str(_UNSEEN) if isinstance(cells.iloc[0], str) else _UNSEEN
        baseline = trial(sample, Spelling(cells.dtype, dict.fromkeys(values, unseen)))
        return None if baseline is None else differ(answers, baseline, tolerance)

    head = sample[:TRIAL_ROWS]
    swapped = head.assign(**{name: head[name].iloc[np.roll(head.index, 1)].reset_index(drop=True)})
    probed = pd.concat([head, swapped], ignore_index=True)
    if not (accepted := next(_answers_by_spelling(trial, probed, name, spellings), None)):
        return spellings[0], False
    first, answers = accepted
    responds = bool(differ(answers[:TRIAL_ROWS], answers[TRIAL_ROWS:], tolerance).any())
    others = _answers_by_spelling(trial, sample, name, spellings[spellings.index(first) :])
    results = [] if responds else list(islice(others, 1))
    if results:
        probed, (first, answers) = sample, results[0]
        responds = (known := known_in(first, answers)) is not None and bool(known.any())
    if responds:
        digits = code_digits(rows[name])
        is_plain = digits is None or (digits.str.len().nunique() == 1 and not digits.str.match("0.").any())
        is_boxed = isinstance(first, WholeNumbers) and first.dtype is object
        is_number = isinstance(first, WholeNumbers) or (first is None and rows[name].dtype.kind in "iu")
        if is_boxed or (is_number and may_lack_zeros and not is_plain):
            floats = trial(probed, Spelling(float))
            if floats is not None and not differ(answers, floats, tolerance).any():  # It reads them as numbers.
                return None if is_boxed else first, True
        if is_plain or not may_lack_zeros:  # The model knows all of the values in a spelling, or none.
            return first, True
    results += others
    if not any(differ(results[0][1], answers, tolerance).any() for _, answers in results):
        return first, responds
    best, best_known = first, None
    for spelling, answers in results:
        if (known := known_in(spelling, answers)) is None:  # It checks its input.
            known = np.ones(len(sample), dtype=bool)
        if best_known is None or (known & ~best_known).sum() > _GAIN * (best_known & ~known).sum():
            best, best_known = spelling, known
    return best, True


def _answers_by_spelling(
    trial: Trial, sample: pd.DataFrame, name: str, spellings: Sequence[Spelling | None]
) -> Iterator[tuple[Spelling | None, np.ndarray]]:
    """Each spelling that the model accepts, with its answers. One that repeats earlier cells is skipped."""
    columns = (spelling(sample[name]) if spelling else sample[name] for spelling in spellings)
    cells = [repr((column.dtype, column.tolist())) for column in columns]
    distinct = [spelling for i, spelling in enumerate(spellings) if cells[i] not in cells[:i]]
    return ((spelling, answers) for spelling in distinct if (answers := trial(sample, spelling)) is not None)


def known_blank(trial: Trial, rows: pd.DataFrame, name: str, spelling: Spelling) -> str | None:
    """For a model that takes no blank category: the usual stand-in for one that it was trained on, if any."""
    blanks = by_hash(rows[rows[name].isna()])[:_MAX_ROWS]
    baseline = trial(blanks, replace(spelling, blank=str(_UNSEEN)))
    for filler in _FILLERS:
        if filler not in spelling.values.values():
            answers = trial(blanks, replace(spelling, blank=filler))
            if answers is not None and (baseline is None or differ(answers, baseline, 0).any()):
                return filler
    return None


def noise_tolerance(first: np.ndarray, again: np.ndarray) -> float:
    """The tolerance for noise: four times the largest difference between two answers to the same input."""
    return max(TOLERANCE, 4 * float(np.nan_to_num(_abs_differences(first, again, np.nan)).max()))


def differ(first: np.ndarray, second: np.ndarray, tolerance: float) -> np.ndarray:
    """For each row, whether two answers differ by more than `tolerance`. A missing answer differs from a given one."""
    return np.asarray((_abs_differences(first, second, -1) > tolerance).any(1))


def _abs_differences(first: np.ndarray, second: np.ndarray, unanswered: float) -> np.ndarray:
    width = min(first.shape[1], second.shape[1])  # A trial with no answers at all shows no classes.
    first, second = (np.nan_to_num(answers[:, :width], nan=unanswered) for answers in (first, second))
    return np.asarray(np.abs(first - second))
