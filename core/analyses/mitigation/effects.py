"""What else a fix does, on test rows: who gains and who loses, which gaps move, and what it leans on."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...data.privacy import common_values, once_each, public_cuts
from ...data.values import Categories
from ...results.result import stacked
from ...stats.counts import Counts
from ...stats.intervals import Estimate, critical, divide
from ...stats.paired import Mean
from .candidates import Candidate
from .measures import PARTS, Tried
from .problem import FEWEST_HELD_OUT

GAPS = PARTS | {"equal_opportunity": ("tpr",), "precision": ("precision",)}
SHUFFLED = 2_000
_FEWEST, _FEW_VALUES, _ENDS = 30, 12, 3


class Effects:
    """Each is against the model `before`."""

    def __init__(self, before: Tried) -> None:
        self.before, self.problem = before, before.problem
        self.attributes = {
            name: Categories(own.codes[before.rows], own.names) for name, own in self.problem.attributes.items()
        }
        self._gaps = dict(self._widest(before))

    def tables(self, one: Candidate, test: Tried) -> dict[str, pd.DataFrame]:
        tables = {"sweep_changes": self._changes(test), "sweep_people": self._people(test)}
        return {name: own for name, own in (tables | {"sweep_leans": self._leans(one)}).items() if len(own)}

    def _changes(self, test: Tried) -> pd.DataFrame:
        """Each model's gap is between its own two extremes, which the interval takes as given."""
        records = []
        for (attribute, metric), (after, sides) in self._widest(test):
            if known := self._gaps.get((attribute, metric)):
                before, turned = known[0], known[1] == (*sides[:2], *sides[:1:-1])
                record = {"attribute": attribute, "metric": metric, "before": before.value, "after": after.value}
                is_reversed = turned and min(before.estimate().low, after.estimate().low) > 0
                records.append(record | (after - before).estimate().floats() | {"reversed": bool(is_reversed)})
        return pd.DataFrame(records)

    def _widest(self, tried: Tried) -> Iterator[tuple[tuple[str, str], tuple[Mean, tuple[Any, ...]]]]:
        """By attribute and criterion: the gap, and its rate, class, higher group and lower group."""
        for attribute, groups in self.attributes.items():
            shape = len(groups.names), len(self.problem.classes)
            counts = Counts.of(groups.codes, tried.decided, tried.label, tried.design, shape)
            for name, metrics in GAPS.items():
                ends = []
                for metric, class_ in ((metric, class_) for metric in metrics for class_ in tried.of.classes):
                    rate = counts.rate(metric, class_)
                    if len(large := np.flatnonzero(rate.rows >= FEWEST_HELD_OUT)) > 1:
                        low, *_, high = large[np.argsort(rate.value[large], kind="stable")]
                        ends.append((rate.value[high] - rate.value[low], metric, class_, high, low))
                if ends:
                    _, metric, class_, *pair = max(ends)
                    higher, lower = (_rate(tried, metric, class_, groups.codes == own) for own in pair)
                    yield (attribute, name), (higher - lower, (metric, class_, *pair))

    @cached_property
    def _segments(self) -> dict[str, Categories]:
        """The test rows by each feature's values, or by its quartiles."""
        features = self.problem.features
        if features is None:
            return {}
        features = features.drop(columns=list(self.attributes), errors="ignore").iloc[self.before.rows]
        person = self.problem.inputs.person
        person = None if person is None else person[self.before.rows]
        return {str(name): _banded(column, person) for name, column in features.items() if column.notna().any()}

    def _people(self, test: Tried) -> pd.DataFrame:
        """Every protected group, and the few values of features whose rows most surely gain or lose.

        The rate is that of the positive decision or, where no class is positive, of a right one.
        """
        if self.problem.positive is None and not self.problem.labelled:
            return pd.DataFrame()
        searched = sum(len(own.names) for own in self._segments.values())
        parts = [self._moved(test, name, own, 1) | {"kind": "group"} for name, own in self.attributes.items()]
        parts += [self._moved(test, name, own, searched) | {"kind": "feature"} for name, own in self._segments.items()]
        rows = stacked(parts)
        values = rows[(rows.kind == "feature") & (rows.n >= _FEWEST)]
        ends = values[values.low > 0].nlargest(_ENDS, "low"), values[values.high < 0].nsmallest(_ENDS, "high")
        return rows.loc[[*rows.index[(rows.kind == "group") & (rows.n > 0)], *ends[0].index, *ends[1].index]]

    def _moved(self, test: Tried, attribute: str, groups: Categories, searched: int) -> dict[str, Any]:
        positive, weight = self.problem.positive, test.design.weight
        wanted = test.label if positive is None else positive
        then, now = (own.decided == wanted for own in (self.before, test))
        codes, step = np.where(np.asarray(wanted) >= 0, groups.codes, -1) + 1, now.astype(float) - then

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(codes, values, len(groups.names) + 1)[1:]

        size = total(weight)
        before, after = (divide(total(weight * own), size) for own in (then, now))
        change = after - before
        squares = total((weight * (step - np.r_[0, np.nan_to_num(change)][codes])) ** 2)
        half = critical(searched) * np.sqrt(divide(squares, size**2) + divide(total(weight**2), size**2) ** 2 / 2)
        sign = -1 if self.problem.settings.adverse else 1
        counts = {"n": total(None), "gain": total(sign * step > 0), "lose": total(sign * step < 0)}
        return {
            "attribute": attribute,
            "group": groups.names,
            **{key: own.astype(int) for key, own in counts.items()},
        } | {"before": before, "after": after, **Estimate(change, change - half, change + half).columns()}

    def _leans(self, one: Candidate) -> pd.DataFrame:
        """The share of decisions that change when a feature is shuffled. A correction keeps the user's score."""
        if not (one.model and one.model.code):
            return pd.DataFrame()
        rng, group = np.random.default_rng(self.problem.settings.seed), self.problem.groups.codes
        rows = rng.permutation(self.before.rows)[:SHUFFLED]
        x, design, records, start = one.x[rows], self.problem.design[rows], [], 0
        decided, other = one.answers(rows, group).decided, np.roll(x, 1, axis=0)
        for column in one.model.code.columns:
            own, mixed = slice(start, start := start + column.width), x.copy()
            mixed[:, own] = other[:, own]
            changed = design.share(one.answers(rows, group, mixed).decided != decided)
            records.append({"feature": column.name, "n": len(rows), **changed.floats()})
        return pd.DataFrame(records)


def _rate(tried: Tried, metric: str, class_: int, members: np.ndarray) -> Mean:
    decided, true, known = tried.decided == class_, tried.label == class_, tried.label >= 0
    among: dict[str, Any] = {"selection_rate": True, "tpr": true, "fpr": known & ~true, "precision": known & decided}
    return Mean.of(true if metric == "precision" else decided, tried.design, members & among[metric])


def _banded(column: pd.Series, person: np.ndarray | None) -> Categories:
    """A report names these, so a value of only a few people is in none."""
    if column.dtype == float and column.nunique() > _FEW_VALUES:
        known = column.dropna().to_numpy()
        cuts = public_cuts(np.quantile(known, [0.25, 0.5, 0.75], method="lower"), once_each(column, person).to_numpy())
        inner = (f"{low:g} to {high:g}" for low, high in pairwise(cuts))
        codes = np.where(column.isna(), -1, np.digitize(column, cuts, right=True))
        return Categories(codes, (f"≤ {cuts[0]:g}", *inner, f"> {cuts[-1]:g}"))
    codes, values = pd.factorize(column.where(column.isin(common_values(column, person))))
    return Categories(codes, tuple(f"{own:g}" if column.dtype == float else str(own) for own in values))
