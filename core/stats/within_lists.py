"""Two groups compared within the lists that they share, with Mantel and Haenszel's weights and the list as the unit.

Observed against expected over all lists would dilute a gap wherever lists are made up mostly of one group.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from .design import Design
from .intervals import Estimate, divide, student, wilson_or_exact
from .means import Means

_POSITION_STEP, _LENGTH_STEP = 1.12, 1.3  # Bins of the order shown, and of a list's length, grow by these factors.


class _Sums(NamedTuple):
    """By stratum and group."""

    people: np.ndarray
    weight: np.ndarray
    squared_weight: np.ndarray
    total: np.ndarray
    squared_total: np.ndarray


@dataclass(frozen=True, eq=False)
class SharedLists:
    """Each array is by segment, group and rival, and is about that group in the lists that the two share.

    `value` is its weighted mean there, and `spread` the variance of both groups' rows. `draws` is the effective number
    of `lists`, and `size` that of the group's rows. `clustered` is the gap's variance over lists. Its variance is also
    at least `floor` times that of independent rows, and `added` times that joins it.
    """

    value: np.ndarray
    spread: np.ndarray
    people: np.ndarray
    weight: np.ndarray
    size: np.ndarray
    lists: np.ndarray
    draws: np.ndarray
    clustered: np.ndarray
    floor: np.ndarray
    added: np.ndarray
    inflation: np.ndarray

    def sides(self, name: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """A field for the `first` cells and for the `second`. A cell is `segment * groups + group`."""
        figures = getattr(self, name)
        rows, groups = figures.reshape(-1, figures.shape[-1]), figures.shape[-1]
        return np.array([rows[first, second % groups], rows[second, first % groups]])

    def _design_effect(self, first: np.ndarray, second: np.ndarray, independent: np.ndarray, z: float) -> np.ndarray:
        clustered, draws, floor, added, inflation = (
            self.sides(name, first, second)[0] for name in ("clustered", "draws", "floor", "added", "inflation")
        )
        by_list = divide(clustered * (student(z, draws - 1) / z) ** 2, independent)
        return np.asarray((np.fmax(by_list, floor) + added) * inflation)

    def effective(self, first: np.ndarray, second: np.ndarray, z: float) -> np.ndarray:
        """For rates: the independent rows that each side is worth in the gap."""
        rates, size = np.clip(self.sides("value", first, second), 0, 1), self.sides("size", first, second)
        independent = divide(rates * (1 - rates), size).sum(0)
        return np.asarray(
            np.fmax(divide(size, self._design_effect(first, second, independent, z)), np.minimum(size, 1))
        )

    def rates(self, first: np.ndarray, second: np.ndarray, z: float, growth: Any = 1) -> list[Estimate]:
        """Each side's rate, with limits that can be combined as if the two were independent."""
        sides = zip(np.clip(self.sides("value", first, second), 0, 1), self.effective(first, second, z), strict=True)
        return [wilson_or_exact(rate, size * growth, z) for rate, size in sides]

    def gap(self, first: np.ndarray, second: np.ndarray, z: float) -> Estimate:
        """Student's interval for the gap in a mean between -1 and 1. Half a row more is taken to differ."""
        values, size = self.sides("value", first, second), self.sides("size", first, second)
        independent = (divide(self.sides("spread", first, second), size) + divide(0.5, size**2)).sum(0)
        variance = independent * self._design_effect(first, second, independent, z)
        value, half = values[0] - values[1], student(z, size.sum(0) - 2) * np.sqrt(variance)
        return Estimate(*np.clip([value, value - half, value + half], -2, 2))


@dataclass(frozen=True, eq=False)
class Lists:
    """Each row's list, group and segment, where -1 is not known. `shape` has the numbers of segments and of groups.

    `length` is that of each row's whole list, and `shown` its place in the order in which the list was shown.
    """

    codes: np.ndarray
    length: np.ndarray
    groups: np.ndarray
    segments: np.ndarray | None
    shape: tuple[int, int]
    design: Design
    shown: np.ndarray | None = None
    _latest: dict[str, Any] = field(default_factory=dict, init=False)

    @cached_property
    def _strata(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's stratum, which is a list within a segment; and each stratum's segment and list."""
        count = int(self.codes.max()) + 1
        if self.segments is None:
            return self.codes, np.zeros(count, int), np.arange(count)
        keys, stratum = np.unique(np.maximum(self.segments, 0).astype(int) * count + self.codes, return_inverse=True)
        return stratum, *np.divmod(keys, count)

    @cached_property
    def _cells(self) -> np.ndarray:
        """Each row's place among the strata's groups, from 1. It is 0 for a row that has none."""
        is_known = self.groups >= 0 if self.segments is None else (self.groups >= 0) & (self.segments >= 0)
        cells = self._strata[0] * self.shape[1]
        cells += self.groups
        cells += 1
        cells[~is_known] = 0
        return np.asarray(cells)

    @property
    def _segment_cells(self) -> np.ndarray:
        segments = 0 if self.segments is None else self.segments
        return np.where(self._cells > 0, segments * self.shape[1] + self.groups, -1)

    def _sums(self, values: np.ndarray, portion: np.ndarray | None) -> _Sums:
        """NaN leaves a row out, and `portion` is how much of each counts. The same are often asked for again."""
        latest = self._latest.get("sums")
        if not (latest and latest[0] is values and latest[1] is portion):
            latest = self._latest["sums"] = values, portion, self._summed(values, portion)
        return latest[2]

    @cached_property
    def people(self) -> np.ndarray:
        """By stratum and group."""
        shape, people = (len(self._strata[1]), self.shape[1]), self.design.weight if self.design.frequency else None
        return np.bincount(self._cells, people, shape[0] * shape[1] + 1)[1:].reshape(shape).astype(float)

    def _summed(self, values: np.ndarray, portion: np.ndarray | None) -> _Sums:
        cells, shape, design = self._cells, (len(self._strata[1]), self.shape[1]), self.design
        if (is_blank := np.isnan(values)).any():
            cells, values = cells * ~is_blank, np.where(is_blank, 0, values)

        def summed(terms: np.ndarray | None) -> np.ndarray:
            return np.bincount(cells, terms, shape[0] * shape[1] + 1)[1:].reshape(shape).astype(float)

        if design.weights is None and portion is None:
            people = self.people if cells is self._cells else summed(None)
            return _Sums(people, people, people, summed(values), summed(values * values))
        part = 1.0 if portion is None else portion
        weight = design.weight * part
        counts = design.people * part, weight, weight * design.weight / design.people
        return _Sums(*map(summed, (*counts, weight * values, weight * values * values)))

    def _by_segment(self, terms: np.ndarray) -> np.ndarray:
        if self.segments is None:
            return np.asarray(terms.sum(0, keepdims=True))
        segment = self._strata[1]
        ones = np.ones(len(segment)), (segment, np.arange(len(segment)))
        return np.asarray(scipy.sparse.csr_array(ones, (self.shape[0], len(segment))) @ terms)

    def means(self, values: np.ndarray, portion: np.ndarray | None = None) -> Means:
        """Each cell's plain mean, with the list as the unit, or the design's unit if that gives wider intervals."""
        sums, (_, segment, lists) = self._sums(values, portion), self._strata
        stratum, group = np.nonzero(sums.weight)
        weight, count = sums.weight[stratum, group], self.shape[0] * self.shape[1]
        cell, design = segment[stratum] * self.shape[1] + group, Design(weight, unit=lists[stratum])
        means = Means.of(lambda: [(cell, sums.total[stratum, group] / weight, design)], count)
        people, weight, squares, _, second = (self._by_segment(part).ravel() for part in sums)
        size, spread = np.nan_to_num(divide(weight**2, squares)), divide(second, weight) - means.value[:, 0] ** 2
        draws = np.where(means.units > 1, means.draws, size)  # Within a sole list, the rows are the draws.
        means = replace(means, people=people, size=size, spread=np.maximum(spread, 0)[:, None], draws=draws)
        if self.design.unit is None:
            return means
        by_unit = self._by_unit(values, portion)
        is_wider = by_unit.variances.sum() > means.variances.sum()
        return replace(by_unit if is_wider else means, people=people, units=by_unit.units)

    def _by_unit(self, values: np.ndarray, portion: np.ndarray | None) -> Means:
        design = self.design if portion is None else replace(self.design, weight=self.design.weight * portion)
        cells = np.where(design.weight > 0, self._segment_cells, -1)
        return Means.of(lambda: [(cells, values, design)], self.shape[0] * self.shape[1])

    def above_chance(self, values: np.ndarray, portion: np.ndarray | None = None) -> np.ndarray:
        """Each cell's mean, less what its own lists would give it by chance."""
        sums = self._sums(values, portion)
        expected = sums.weight * np.nan_to_num(divide(sums.total.sum(1), sums.weight.sum(1)))[:, None]
        return divide(self._by_segment(sums.total - expected), self._by_segment(sums.weight)).ravel()

    def compared(self, values: np.ndarray, portion: np.ndarray | None = None) -> SharedLists:
        """Every two groups' means of `values` in the lists that they share, net of the order shown if that is known."""
        plain = self._sums(values, portion)
        adjusted, inflation = self._without_order(values, portion)
        sums = plain if self.shown is None else self._sums(adjusted, portion)
        means = np.nan_to_num(divide(sums.total, sums.weight))
        firsts, seconds = (np.nan_to_num(divide(part, sums.weight)) for part in plain[3:])
        inverse_size = np.nan_to_num(divide(sums.squared_weight, sums.weight**2))
        # The places in a list are fixed, so one row's gain is another's loss.
        rivalry = np.ones(len(sums.weight))
        rivalry[self._strata[0]] = self.length / np.maximum(self.length - 1, 1)
        segment, fields = self._strata[1], []
        for group in range(self.shape[1]):
            weight = sums.weight[:, [group]]
            share = weight * sums.weight / np.maximum(weight + sums.weight, 1e-300)
            share[:, group], is_shared = 0, share > 0
            is_shared[:, group] = False
            share /= np.maximum(self._by_segment(share), 1e-300)[segment]
            squared, gaps = share * share, means[:, [group]] - means
            residuals = gaps - self._by_segment(share * gaps)[segment]
            terms = {
                "value": share * means[:, [group]],
                "first": share * (firsts[:, [group]] + firsts) / 2,
                "second": share * (seconds[:, [group]] + seconds) / 2,
                "people": is_shared * sums.people[:, [group]],
                "weight": is_shared * weight,
                "size": squared * inverse_size[:, [group]],
                "lists": is_shared.astype(float),
                "draws": squared,
                "clustered": squared * residuals * residuals / np.maximum(1 - share, 1e-9),
                "floor": share * rivalry[:, None],
            }
            fields.append({name: self._by_segment(part) for name, part in terms.items()})
        paired = {name: np.stack([of_group[name] for of_group in fields], 1) for name in fields[0]}
        paired |= {name: np.nan_to_num(divide(1, paired[name])) for name in ("size", "draws")}
        paired["spread"] = np.maximum(paired.pop("second") - paired.pop("first") ** 2, 0)
        paired["value"] = np.where(paired["lists"] > 0, paired["value"], np.nan)
        paired["clustered"] *= paired["lists"] > 1
        return SharedLists(**paired, added=self._added_by_units(values, portion, plain), inflation=inflation)

    def _added_by_units(self, values: np.ndarray, portion: np.ndarray | None, sums: _Sums) -> np.ndarray:
        """What people who are in several lists add to a gap's design effect (Cameron, Gelbach and Miller)."""
        added = np.zeros((*self.shape, self.shape[1]))
        if self.design.unit is None:
            return added
        by_list = np.nan_to_num(divide(sums.total.sum(1), sums.weight.sum(1)))
        means = self._by_unit(values - by_list[self._strata[0]], portion)
        for segment, cells in enumerate(np.arange(added[..., 0].size).reshape(self.shape)):
            independent = _of_gaps(np.diag(means.scatter[cells, 0, 0]))
            added[segment] = np.fmax(divide(_of_gaps(means.covariance(cells)[:, 0, :, 0]), independent) - 1, 0)
        return added

    def _without_order(self, values: np.ndarray, portion: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The values less the effect of the order shown, and how many times that multiplies each gap's variance."""
        inflation = np.ones((*self.shape, self.shape[1]))
        if self.shown is None:
            return values, inflation
        weight = self.design.weight * (1.0 if portion is None else portion)
        cells = np.where(np.isnan(values) | (weight <= 0), -1, self._segment_cells)
        positions = np.floor(np.log(self.shown) / np.log(_POSITION_STEP)).astype(int)
        levels = np.floor(np.log(self.length) / np.log(_LENGTH_STEP)).astype(int) * (positions.max() + 1) + positions
        adjusted, order = values.copy(), np.argsort(cells // self.shape[1], kind="stable")
        starts = np.searchsorted(cells[order] // self.shape[1], np.arange(self.shape[0] + 1))
        for segment, rows in enumerate(np.split(order, starts)[1:-1]):
            if len(rows):
                columns = self.codes[rows], self.groups[rows], levels[rows]
                effect, inflation[segment] = _order_effect(values[rows], weight[rows], *columns, self.shape[1])
                adjusted[rows] -= effect
        return adjusted, inflation


def _of_gaps(covariance: np.ndarray) -> np.ndarray:
    """The variance of the difference of each two estimates."""
    return np.asarray(np.add.outer(*[np.diag(covariance)] * 2) - 2 * covariance)


def _order_effect(
    values: np.ndarray, weight: np.ndarray, lists: np.ndarray, groups: np.ndarray, levels: np.ndarray, n_groups: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's part that is due to its level, by least squares with fixed effects for lists and for groups.

    The variance inflation of each gap comes with it. That is huge where the order cannot be told from the group.
    """
    lists, levels = (np.unique(codes, return_inverse=True)[1] for codes in (lists, levels))
    rows, weight = np.arange(len(values)), weight / weight.mean()
    dummies = scipy.sparse.csr_array((np.ones(2 * len(rows)), (np.r_[rows, rows], np.r_[groups, n_groups + levels])))
    members, totals = scipy.sparse.csr_array((weight, (lists, rows))), np.bincount(lists, weight)
    by_list = members @ dummies
    gram = (dummies.T @ dummies.multiply(weight[:, None]) - by_list.T @ by_list.multiply(1 / totals[:, None])).toarray()
    moments = dummies.T @ (weight * (values - (members @ values / totals)[lists]))
    of_groups = scipy.linalg.pinvh(gram[:n_groups, :n_groups], atol=1e-9 * len(rows))
    tied = of_groups @ gram[:n_groups, n_groups:]
    rest = gram[n_groups:, n_groups:] - gram[n_groups:, :n_groups] @ tied
    inverse = np.linalg.inv(rest + 1e-9 * len(rows) * np.eye(len(rest)))
    effect = (inverse @ (moments[n_groups:] - tied.T @ moments[:n_groups]))[levels]
    inflation = 1 + np.fmax(divide(_of_gaps(tied @ inverse @ tied.T), _of_gaps(of_groups)), 0)
    return effect - (members @ effect / totals)[lists], inflation
