"""A fix's side effects on test rows: who gains and who loses, which gaps move, and permutation importance."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, product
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
from .evaluation import GAP_RATES, Evaluation, lowest_ratio
from .problem import FEWEST_HELD_OUT

GAPS = GAP_RATES | {"equal_opportunity": ("tpr",), "precision": ("precision",)}
SHUFFLED = 2_000
_MIN_ROWS, _FEW_VALUES, _TOP_N = 30, 12, 3


class Effects:
    """Tables that compare a candidate with the baseline `before`, on the same test rows."""

    def __init__(self, before: Evaluation) -> None:
        self.before, self.problem = before, before.problem
        self.attributes = {
            name: Categories(column.codes[before.rows], column.names)
            for name, column in self.problem.attributes.items()
        }
        self._gaps = dict(self._widest(before))

    def tables(self, candidate: Candidate, test: Evaluation) -> dict[str, pd.DataFrame]:
        tables = {"sweep_ratios": self._other_ratios(test)}
        if test is not self.before:
            tables |= {"sweep_changes": self._changes(test), "sweep_people": self._people(test)}
            tables["sweep_leans"] = self._importances(candidate)
        return {name: table for name, table in tables.items() if len(table)}

    def _counts(self, evaluation: Evaluation, groups: Categories) -> Counts:
        shape = len(groups.names), len(self.problem.classes)
        return Counts.of(groups.codes, evaluation.decided, evaluation.label, evaluation.design, shape)

    def _other_ratios(self, test: Evaluation) -> pd.DataFrame:
        """The lowest impact ratio by each attribute but the one that is fixed."""
        records = []
        for name, groups in self.attributes.items():
            if name != self.problem.attribute:
                by_group = replace(
                    test.by_group, attribute=name, groups=groups.names, counts=self._counts(test, groups)
                )
                records.append({"attribute": name, **lowest_ratio(by_group, FEWEST_HELD_OUT).floats()})
        return pd.DataFrame(records)

    def _changes(self, test: Evaluation) -> pd.DataFrame:
        """The paired change in each gap. The interval takes each model's highest and lowest group as fixed."""
        records = []
        for (attribute, metric), (after, sides) in self._widest(test):
            if baseline := self._gaps.get((attribute, metric)):
                before, swapped = baseline[0], baseline[1] == (*sides[:2], *sides[:1:-1])
                record = {"attribute": attribute, "metric": metric, "before": before.value, "after": after.value}
                is_reversed = swapped and min(before.estimate().low, after.estimate().low) > 0
                records.append(record | (after - before).estimate().floats() | {"reversed": bool(is_reversed)})
        return pd.DataFrame(records)

    def _widest(self, evaluation: Evaluation) -> Iterator[tuple[tuple[str, str], tuple[Mean, tuple[Any, ...]]]]:
        """By attribute and criterion: the gap, and its rate, class, higher group and lower group."""
        for attribute, groups in self.attributes.items():
            counts = self._counts(evaluation, groups)
            for name, metrics in GAPS.items():
                ends = []
                for metric, class_ in product(metrics, evaluation.by_group.classes):
                    rate = counts.rate(metric, class_)
                    if len(large := np.flatnonzero(rate.rows >= FEWEST_HELD_OUT)) > 1:
                        low, *_, high = large[np.argsort(rate.value[large], kind="stable")]
                        ends.append((rate.value[high] - rate.value[low], metric, class_, high, low))
                if ends:
                    _, metric, class_, *pair = max(ends)
                    higher, lower = (_rate(evaluation, metric, class_, groups.codes == group) for group in pair)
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

    def _people(self, test: Evaluation) -> pd.DataFrame:
        """Every protected group, and the few values of features whose rows most surely gain or lose.

        The rate is that of the positive decision or, where no class is positive, of a right one.
        """
        if self.problem.positive is None and not self.problem.labelled:
            return pd.DataFrame()
        n_segments = sum(len(groups.names) for groups in self._segments.values())
        n_groups = sum(int((groups.sizes > 0).sum()) for groups in self.attributes.values())
        parts = [
            self._rate_change(test, name, groups, n_groups) | {"kind": "group"}
            for name, groups in self.attributes.items()
        ]
        parts += [
            self._rate_change(test, name, groups, n_segments) | {"kind": "feature"}
            for name, groups in self._segments.items()
        ]
        rows = stacked(parts)
        values = rows[(rows.kind == "feature") & (rows.n >= _MIN_ROWS)]
        ends = (values[values.low > 0].nlargest(_TOP_N, "low"), values[values.high < 0].nsmallest(_TOP_N, "high"))
        return rows.loc[[*rows.index[(rows.kind == "group") & (rows.n > 0)], *ends[0].index, *ends[1].index]]

    def _rate_change(self, test: Evaluation, attribute: str, groups: Categories, n_comparisons: int) -> dict[str, Any]:
        """Each group's change in rate, with a paired interval, Bonferroni-corrected for `n_comparisons`."""
        positive, weight = self.problem.positive, test.design.weight
        target = test.label if positive is None else positive
        hit_before, hit_after = (evaluation.decided == target for evaluation in (self.before, test))
        codes = np.where(np.asarray(target) >= 0, groups.codes, -1) + 1
        difference = hit_after.astype(float) - hit_before

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(codes, values, len(groups.names) + 1)[1:]

        size = total(weight)
        before, after = (divide(total(weight * hits), size) for hits in (hit_before, hit_after))
        change = after - before
        squares = total((weight * (difference - np.r_[0, np.nan_to_num(change)][codes])) ** 2)
        half = critical(n_comparisons) * np.sqrt(divide(squares, size**2) + divide(total(weight**2), size**2) ** 2 / 2)
        if test.design.unit is not None:  # Cluster-robust, where that is wider.
            for code in np.flatnonzero(size):
                clustered = Mean.of(difference, test.design, codes == code + 1).estimate(critical(n_comparisons))
                half[code] = np.fmax(half[code], clustered.high - clustered.value)
        sign = -1 if self.problem.settings.adverse else 1
        counts = {"n": total(None), "gain": total(sign * difference > 0), "lose": total(sign * difference < 0)}
        return {
            "attribute": attribute,
            "group": groups.names,
            **{key: count.astype(int) for key, count in counts.items()},
        } | {"before": before, "after": after, **Estimate(change, change - half, change + half).columns()}

    def _importances(self, candidate: Candidate) -> pd.DataFrame:
        """Permutation importance: the share of decisions that change. A correction's base score is held fixed."""
        if not (candidate.model and candidate.model.code):
            return pd.DataFrame()
        rng, group = np.random.default_rng(self.problem.settings.seed), self.problem.groups.codes
        rows = rng.permutation(self.before.rows)[:SHUFFLED]
        x, design, records, start = candidate.x[rows], self.problem.design[rows], [], 0
        decided, other = candidate.answers(rows, group).decided, np.roll(x, 1, axis=0)
        for column in candidate.model.code.columns:
            span, permuted = slice(start, start := start + column.width), x.copy()
            permuted[:, span] = other[:, span]
            changed = design.share(candidate.answers(rows, group, permuted).decided != decided)
            records.append({"feature": column.name, "n": len(rows), **changed.floats()})
        return pd.DataFrame(records)


def _rate(evaluation: Evaluation, metric: str, class_: int, members: np.ndarray) -> Mean:
    decided, true, known = evaluation.decided == class_, evaluation.label == class_, evaluation.label >= 0
    among: dict[str, Any] = {"selection_rate": True, "tpr": true, "fpr": known & ~true, "precision": known & decided}
    return Mean.of(true if metric == "precision" else decided, evaluation.design, members & among[metric])


def _banded(column: pd.Series, person: np.ndarray | None) -> Categories:
    """Quartile bands, or the common values. Reports name these, so a value that few people have is left out."""
    if column.dtype == float and column.nunique() > _FEW_VALUES:
        known = column.dropna().to_numpy()
        cuts = public_cuts(np.quantile(known, [0.25, 0.5, 0.75], method="lower"), once_each(column, person).to_numpy())
        inner = (f"{low:g} to {high:g}" for low, high in pairwise(cuts))
        codes = np.where(column.isna(), -1, np.digitize(column, cuts, right=True))
        return Categories(codes, (f"≤ {cuts[0]:g}", *inner, f"> {cuts[-1]:g}"))
    codes, values = pd.factorize(column.where(column.isin(common_values(column, person))))
    return Categories(codes, tuple(f"{value:g}" if column.dtype == float else str(value) for value in values))
