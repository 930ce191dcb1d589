"""One column to classes, and the refusal of ids, shares, scores and amounts that are given as classes."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from . import disk, limits
from .numbers import numbers
from .roles import TableOptions
from .table import Table
from .values import (
    NOT_AVAILABLE,
    TRUTH,
    Capacity,
    Categories,
    are_numbers,
    categories,
    fold,
    named_for,
    spelling_notices,
    words_of,
)

_MANY = 20
_UNDECIDED = re.compile(
    r"\b(withdr[ae]w\w*|pending|incomplete\w*|in (progress|process|review)|under review|on hold|no show|undecided"
    r"|no decision|cancell?ed|abandoned|duplicate|lapsed|awaiting|not accepted|offer (declined|rejected)"
    r"|(declined|rejected) (the )?offer)\b"
)
REMEDIES = (
    "Choose a column with the class of each row.",
    "It looks like a score or an amount: give it as one (--score and --threshold, or --amount). If it is an id, choose "
    "another column, and if it is a label that is a share, cut it in two (--label-threshold).",
)


def read_classes(table: Table, name: str, settings: TableOptions, notices: list[str]) -> Categories:
    capacity = Capacity(limits.CLASSES, f"classes in '{name}'", REMEDIES)
    column, merged = categories(table.column(name), settings.missing, capacity)
    notices += spelling_notices(name, merged, "class")
    column, absent = without_absent(column, named_for(name, settings.not_missing))
    if absent:
        notices.append(f"In '{name}', {listing(absent)} was read as blank.")
    if not column.names:
        raise InputError(
            f"The column '{name}' is blank in every row. Choose another or, if it holds formulas, "
            "save the workbook in a spreadsheet program to store their results."
        )
    return column


def is_undecided(value: str) -> bool:
    """Whether a value says that a case ended, or stands, without a plain yes or no."""
    return bool(_UNDECIDED.search(" ".join(words_of(value))))


def without_absent(column: Categories, real: Collection[str]) -> tuple[Categories, list[str]]:
    """The column with words such as N/A made unknown, unless they are `real`, and the list of those words."""
    absent = [value for value in column.names if fold(value) in NOT_AVAILABLE]
    rest = [value for value in column.names if value not in absent and fold(value) != "none"]
    if "-" in absent and "+" in rest:
        absent.remove("-")
    if rest and all(fold(value) in TRUTH for value in rest):  # Elsewhere, None can be a class: none, mild, severe.
        absent += [value for value in column.names if fold(value) == "none"]
    absent = [value for value in absent if fold(value) not in real]
    return column.renamed([None if value in absent else value for value in column.names]), absent


def refuse_ids_and_shares(columns: dict[str, Categories], named: dict[str, str | None], settings: TableOptions) -> None:
    label, prediction = columns.get("label"), columns.get("prediction")
    if prediction and not (
        settings.frequency_weights or _is_fractional(prediction) or (label and len(label.names) > _MANY)
    ):
        count, rows = len(prediction.names), int(prediction.sizes.sum())
        if count > _MANY and count >= 0.9 * rows and not _are_amounts(prediction, label):
            every = "nearly every" if count < rows else "every"
            hint = " If it is a score or an amount, give it as one (--score or --amount)."
            raise InputError(
                f"The prediction column '{named['prediction']}' has a new value in {every} "
                f"row ({listing(prediction.names, 3)}), as an id does. {REMEDIES[0]}"
                + (hint if are_numbers(prediction.names) else "")
            )
    if label and len(label.names) > 2 and named["label"] not in settings.categorical and are_numbers(label.names):
        shares = numbers(pd.Series(label.names), "comma" if any("," in name for name in label.names) else "point")
        if 0 <= shares.min() <= shares.max() <= 1:
            raise InputError(
                f"The label column '{named['label']}' looks like a share ({listing(label.names, 4)}), such as that of "
                "raters who agreed, and not like classes. Give the threshold from which it counts as true, such as "
                "0.5 (--label-threshold)."
            )


def _is_fractional(column: Categories) -> bool:
    return are_numbers(column.names) and not all(name.lstrip("+-").isdecimal() for name in column.names)


def refuse_scores(columns: dict[str, Categories], named: dict[str, str | None], settings: TableOptions) -> None:
    label, prediction = columns.get("label"), columns.get("prediction")
    if prediction and _is_fractional(prediction) and not (label and set(prediction.names) <= set(label.names)):
        raise InputError(
            f"The prediction column '{named['prediction']}' looks like a score ({listing(prediction.names, 3)}). "
            "Give it as the score, with a threshold or without, or as an amount (--score and --threshold, or --amount)."
        )
    if prediction and named["prediction"] not in settings.categorical and _are_amounts(prediction, label):
        raise InputError(
            f"The prediction column '{named['prediction']}' looks like an amount ({listing(prediction.names, 3)}) or "
            "an id, not a decision. Give it as the amount (--amount) or, if its numbers are codes, say so "
            "(--categorical)."
        )
    if label and _is_fractional(label) and len(label.names) > _MANY:
        raise InputError(
            f"The label column '{named['label']}' holds measurements ({listing(label.names, 3)}), not classes. "
            "Choose a column of classes, cut it in two (--label-threshold) or, for true amounts, audit an amount "
            "(--amount)."
        )


def _are_amounts(prediction: Categories, label: Categories | None) -> bool:
    """Whether predictions look like amounts: many, widely spaced and seldom equal to the label, unlike class codes."""
    if len(prediction.names) <= _MANY or not all(re.fullmatch(r"[+-]?[0-9]+", name) for name in prediction.names):
        return False
    values = [int(name) for name in prediction.names]
    if max(values) - min(values) <= 3 * len(values):
        return False
    if label is None:
        return True
    same = np.array([label.names.index(name) if name in label.names else -2 for name in prediction.names] + [-2])
    hits = disk.summed(lambda decided, true: (same[decided] == true).sum(), prediction.codes, label.codes)
    return bool(hits < 0.1 * label.sizes.sum())
