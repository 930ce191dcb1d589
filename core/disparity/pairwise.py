"""Every pair of groups: which way round it is taken, its verdict, and whether a finding quotes it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.privacy import FEWEST_PEOPLE
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, divide
from .estimator import Estimator
from .grouping import Grouping
from .metrics import METRICS
from .options import VerdictOptions
from .table import checks, concatenated, taken
from .verdicts import (
    BARRING_ONLY_CLEAR,
    FEW_UNITS,
    SEVERITY,
    TINY,
    Columns,
    fewest,
    gravest,
    is_too_few,
    least_gap,
    min_units,
)

MOST_LISTED = 10_000
_PAIRS_AT_ONCE, _CLUSTERED_PAIRS_AT_ONCE = 50_000, 500


def compare(grouping: Grouping, estimators: Sequence[Estimator], notices: list[str], **labels: object) -> pd.DataFrame:
    """Judge every pair of groups on each estimator, with intervals that hold for all of them at once.

    The result has rows of the table `comparisons`. `labels` are values for other columns, such as `adjustment`. Past
    `MOST_LISTED` pairs, all are still judged, and only those that a reader needs are listed.
    """
    return comparison_table([judged_pairs(grouping, estimators, notices)], grouping.settings, **labels)


def comparison_table(parts: Sequence[Columns], settings: VerdictOptions, **labels: object) -> pd.DataFrame:
    parts = [part for part in parts if part]
    return checks(concatenated(parts) | {"model": model_name(settings)} | labels, settings) if parts else pd.DataFrame()


def judged_pairs(grouping: Grouping, estimators: Sequence[Estimator], notices: list[str]) -> Columns:
    """The pairs of `compare` as columns, so that `comparison_table` can build one table for several attributes."""
    z, parts = grouping.critical(len(estimators)), []
    lists_all = grouping.n_pairs * len(estimators) <= MOST_LISTED
    for estimator in estimators:
        if not (pairs := _judged(grouping, estimator, z)):
            continue
        pairs["quoted"] = _most_severe_by(pairs, pairs["segment"]) if grouping.by else _quoted(pairs, estimator)
        if not lists_all:
            lists_reference = not METRICS[estimator.measure].is_rate or "raw" in pairs
            with_reference = (pairs["second"] == pairs["base"]) & lists_reference
            width = np.nan_to_num(divide(np.abs(pairs["gap"]), pairs["tolerance"]))
            is_widest = np.arange(len(width)) == width.argmax()
            pairs = taken(pairs, pairs["quoted"] | with_reference | is_widest | _has_changed(pairs))
        if estimator.rows_needed:
            unsettled = pairs["quoted"] & (pairs["severity"] == SEVERITY[INCONCLUSIVE])
            pairs["rows_needed"] = np.full(len(unsettled), np.nan)
            if unsettled.any():
                cells = pairs["first"][unsettled], pairs["second"][unsettled]
                pairs["rows_needed"][unsettled] = estimator.rows_needed(*cells, z)
        parts.append(pairs)
    if not parts:
        return {}
    if not lists_all:
        where = f" within '{grouping.by}'" if grouping.by else ""
        notices.append(
            f"Every pair of groups of '{grouping.attribute}' was judged{where}. They are too many for the table "
            "'comparisons', which lists the gravest, the widest, and those that a finding quotes."
        )
    pairs = concatenated(parts)
    if grouping.by:  # Of each family of measures, one pair in a segment is enough to read.
        family = pd.factorize(np.array([METRICS[measure].family for measure in pairs["measure"]]))[0]
        pairs["quoted"] = _most_severe_by(pairs, pairs["segment"] * len(METRICS) + family)
    return _named(grouping, pairs)


def model_name(settings: VerdictOptions) -> str:
    """The audited model, as the column `model` names it."""
    column = settings.prediction or settings.score or settings.amount or settings.rank or settings.stage
    column = column or next(reversed(settings.stages), None)
    return column or ("your model" if settings.has_scorer or settings.model else "the fitted model")


def references(grouping: Grouping, estimator: Estimator) -> tuple[np.ndarray, np.ndarray]:
    """Mark the groups that are compared in each segment, and give the position of each segment's reference."""
    people = (estimator.population or estimator).cells.n.reshape(grouping.shape)
    is_compared = (people > 0) & np.logical_not(grouping.left_out(people))
    base = estimator.default_reference(is_compared)
    if grouping.reference is not None:
        base = np.where(is_compared[:, grouping.reference], grouping.reference, base)
    return is_compared, base


def _pairs(grouping: Grouping, estimator: Estimator) -> Columns:
    """Each pair once. The second is the reference or, in a pair without it, the better off or else the larger group."""
    (is_compared, base), n_groups, cells = references(grouping, estimator), len(grouping.groups), estimator.cells
    left, right = np.triu_indices(n_groups, 1)
    segment, position = np.nonzero(is_compared[:, left] & is_compared[:, right])
    first, second, base = (segment * n_groups + part for part in (left[position], right[position], base[segment]))
    standing = cells.n if estimator.lower_is_better is None else cells.value * (-1 if estimator.lower_is_better else 1)
    is_tied = (standing[first] == standing[second]) | _is_private(estimator, first, second)
    is_better = np.where(is_tied, cells.n[first] > cells.n[second], standing[first] > standing[second])
    is_swapped = (first == base) | ((second != base) & is_better)
    first, second = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
    pairs = {"segment": segment, "first": first, "second": second, "base": base}
    return taken(pairs, np.lexsort((first, second != base, segment)))


def _is_private(estimator: Estimator, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Mark the pairs with a few people's amounts or scores. Their side in many pairs would give those away."""
    has_few = np.minimum(estimator.cells.units[first], estimator.cells.units[second]) < FEWEST_PEOPLE
    return np.asarray(has_few & (not METRICS[estimator.measure].is_rate))


def _judged(grouping: Grouping, estimator: Estimator, z: float) -> Columns:
    """The pairs with their sizes, estimates and severity. It is empty if there are none."""
    pairs, cells, settings = _pairs(grouping, estimator), estimator.cells, grouping.settings
    first, second = pairs["first"], pairs["second"]
    if not (count := len(first)):
        return {}
    pairs |= {"group_value": cells.value[first], "reference_value": cells.value[second]}
    for side, cell in (("", first), ("reference_", second)):
        pairs |= {f"{side}{name}": getattr(cells, name)[cell] for name in ("n", "units", "effective_n")}
    step = _CLUSTERED_PAIRS_AT_ONCE if settings.unit else _PAIRS_AT_ONCE
    spans = (slice(start, start + step) for start in range(0, count, step))
    pairs |= concatenated([estimator.contrast(first[span], second[span], z) for span in spans])
    pairs.setdefault("tolerance", np.full(count, settings.gap_tolerance))
    doubt = np.array(pairs.pop("doubt", [None] * count), object)
    if settings.unit:
        has_few_units = np.minimum(pairs["units"], pairs["reference_units"]) < min_units(settings)
        doubt[has_few_units & ~doubt.astype(bool)] = FEW_UNITS
    doubt[np.isin(doubt, BARRING_ONLY_CLEAR) & (gravest(pairs, settings) != SEVERITY[CLEAR])] = None
    pairs["doubt"] = doubt
    is_lower, has_sides = pairs["gap"] < 0, (np.abs(pairs["gap"]) > 0) & (estimator.lower_is_better is not None)
    severity = gravest(pairs, settings)
    has_sides &= (severity == SEVERITY[FLAGGED]) | ~_is_private(estimator, first, second)
    return pairs | {
        "severity": severity,
        "ahead": has_sides & (is_lower == estimator.lower_is_better),
        "measure": np.full(count, estimator.measure, object),
        "class": np.full(count, estimator.class_, object),
        "concern": np.full(count, METRICS[estimator.measure].concern),
    }


def _rank(pairs: Columns) -> np.ndarray:
    """The severity, with the pairs that are too few to judge after the other inconclusive ones."""
    return np.asarray(2 * pairs["severity"] + is_too_few(pairs, pairs["severity"]))


def _most_severe_by(pairs: Columns, key: np.ndarray) -> np.ndarray:
    """Mark one pair for each value of `key`: the one whose finding would be read first."""
    least = np.nan_to_num(least_gap(pairs), nan=-np.inf)
    people = np.where(pairs["ahead"], pairs["reference_n"], pairs["n"])
    harm, is_aside = np.where(least > 0, np.maximum(least, 0) * people, least), pairs["second"] != pairs["base"]
    order = np.lexsort((-harm, is_aside, pairs["concern"], fewest(pairs) < TINY, least <= 0, _rank(pairs), key))
    marked = np.zeros(len(key), dtype=bool)
    marked[order[np.unique(key[order], return_index=True)[1]]] = True
    return marked


def _quoted(pairs: Columns, estimator: Estimator) -> np.ndarray:
    """Each group against the reference, and the other pairs that those would hide.

    These are the gravest pair of all, and that of each group which is flagged as worse off only against another.
    """
    quoted, is_flagged = pairs["second"] == pairs["base"], pairs["severity"] == SEVERITY[FLAGGED]
    worse_off = np.asarray(np.where(pairs["ahead"], pairs["second"], pairs["first"]))
    sides = [pairs["first"], pairs["second"]] if estimator.lower_is_better is None else [worse_off]
    is_covered = np.isin(sides, worse_off[quoted & is_flagged]).any(0)
    quoted |= is_flagged & ~is_covered & _most_severe_by(pairs, worse_off)
    rank = _rank(pairs)
    return np.asarray(quoted | ((rank < rank[quoted].min()) & _most_severe_by(pairs, pairs["segment"])))


def _has_changed(pairs: Columns) -> np.ndarray | bool:
    return "change" in pairs and (pairs["change_low"] > 0) | (pairs["change_high"] < 0)


def _named(grouping: Grouping, pairs: Columns) -> Columns:
    """With names in place of positions."""
    groups, segments = np.array(grouping.groups, object), np.array(grouping.segments or [None], object)
    sides = {"group": "first", "reference": "second", "base": "base"}
    names = {name: groups[pairs[cell] % len(groups)] for name, cell in sides.items()}
    figures = {name: part for name, part in pairs.items() if name not in ("first", "second", "severity", "concern")}
    names |= {name: np.full(len(pairs["gap"]), getattr(grouping, name), object) for name in ("attribute", "by")}
    return figures | names | {"segment": segments[pairs["segment"]]}
