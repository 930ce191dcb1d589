"""A column as the conditions that a rule may put on it."""

from itertools import combinations

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE, once_each, public_cuts
from ...data.values import TEXT
from ...results.figures import shortened
from ...stats.subgroup_discovery import BinnedColumn

_BINS, _MOST_VALUES, _FEW_NUMBERS = 20, 60, 12


def conditions(
    column: pd.Series, notices: list[str], person: np.ndarray | None = None
) -> tuple[BinnedColumn, list[str]]:
    """The column's bins and the conditions on them, and the text of each condition.

    They do not depend on the outcome, and none names a rare value. A blank is a value of its own.
    """
    name, seen = shortened(column.name), once_each(column, person)
    if isinstance(column.dtype, pd.CategoricalDtype):
        sizes = seen.value_counts(sort=False).loc[lambda size: size > 0].sort_values(ascending=False, kind="stable")
        if len(sizes) > _MOST_VALUES:
            notices.append(f"Of the {len(sizes):,} values of '{name}', the {_MOST_VALUES} commonest were searched.")
        values = sizes[sizes >= FEWEST_PEOPLE].index[:_MOST_VALUES].astype(TEXT)
        count = len(values) + 1
        bins = np.r_[values.get_indexer(column.cat.categories) % count, count][column.cat.codes]
        plain = {f"{name} = {shortened(value)}": np.arange(count) == index for index, value in enumerate(values)}
        others = {
            f"{name} ≠ {shortened(value)}": np.arange(count) != index for index, value in enumerate(values) if count > 3
        }
    else:
        cuts = _cuts(seen.to_numpy())
        count, texts = len(cuts) + 1, [f"{cut:.12g}" for cut in cuts]
        bins, order = np.where(column.isna(), count, np.searchsorted(cuts, column)), np.arange(count)
        plain, others = {}, {}
        if seen.nunique() <= _FEW_NUMBERS:
            frequencies = seen.value_counts().sort_index()
            if (frequencies >= FEWEST_PEOPLE).all():
                plain |= {f"{name} = {value:.12g}": order == index for index, value in enumerate(frequencies.index)}
        for index, text in enumerate(texts):
            plain |= {f"{name} ≤ {text}": order <= index, f"{name} > {text}": order > index}
        for low, high in combinations(range(len(cuts)), 2):
            others[f"{texts[low]} < {name} ≤ {texts[high]}"] = (order > low) & (order <= high)
    allowed = {text: (*mask, False) for text, mask in plain.items()}
    allowed |= {f"{name} is blank": (*[False] * count, True)} if column.isna().any() else {}
    n_simple = len(set(allowed.values()))
    worded: dict[tuple[bool, ...], str] = {}
    for text, mask in (allowed | {text: (*mask, False) for text, mask in others.items()}).items():
        worded.setdefault(mask, text)
    masks = np.array(list(worded), dtype=bool).reshape(-1, count + 1)
    return BinnedColumn(bins.astype(np.intp), masks, n_simple), list(worded.values())


def _cuts(values: np.ndarray) -> np.ndarray:
    """Each value but the highest, if they are few. Otherwise quantiles, rounded to suit their spacing."""
    distinct = np.unique(values)
    if len(distinct) <= _BINS:
        return public_cuts(distinct[:-1], values) if len(distinct) > 1 else distinct[:0]
    cuts = np.unique(np.quantile(values, np.r_[0.02, np.arange(1, _BINS) / _BINS, 0.98], method="inverted_cdf"))
    if len(cuts) > 1:
        cuts = np.unique(cuts.round(int(np.ceil(-np.log10(np.median(np.diff(cuts)) / 3)))))
    else:
        cuts = public_cuts(cuts, values)
    return np.asarray(cuts[cuts < distinct[-1]])
