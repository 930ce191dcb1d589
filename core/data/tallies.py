"""The decisions for some rows, counted block by block: on the disk, or on a cluster, where the table is large."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..stats.counts import Counts, EstimatedCounts, scored
from ..stats.design import Design
from ..stats.means import Block, Means
from . import cluster, disk
from .external_sort import EmpiricalDistribution, levels
from .group_probabilities import GroupProbabilities, recorded
from .rows import Rows
from .values import Categories


def cell_blocks(design: Design, groups: Categories, segments: Categories | None, *arrays: Any) -> Iterator[Any]:
    """Each row's cell, the same rows of each array, and their design. Units need all the rows in one block.

    A cell is a group or, with `segments`, a segment's position times the number of groups plus the group's.
    """
    columns: tuple[Any, ...] = groups.codes, segments and segments.codes, *arrays, design
    for group, segment, *rest in disk.blocks(*columns) if design.unit is None else [columns]:
        yield group if segment is None else crossed(segment, group, len(groups.names)), *rest


def crossed(outer: np.ndarray, inner: np.ndarray, count: int) -> np.ndarray:
    return np.where((outer >= 0) & (inner >= 0), outer * count + inner, -1)


def cell_means(
    design: Design, groups: Categories, segments: Categories | None, values: Callable[..., np.ndarray], *arrays: Any
) -> Means:
    """The weighted mean of `values(*arrays)` in each cell, for a function that treats each row by itself."""

    def blocks() -> Iterator[Block]:
        return (
            (cell, values(*columns), part) for cell, *columns, part in cell_blocks(design, groups, segments, *arrays)
        )

    return Means.of(blocks, len(groups.names) * (len(segments.names) if segments else 1))


def cell_orders(
    design: Design, groups: Categories, segments: Categories | None, score: np.ndarray
) -> list[EmpiricalDistribution]:
    """Each cell's scores in order, from one sort: complex numbers sort by cell, and then by score."""
    keys, weights = levels(
        (cell[known] + 1j * values[known], part.weight[known])
        for cell, values, part in cell_blocks(design, groups, segments, score)
        for known in [np.flatnonzero((cell >= 0) & ~np.isnan(values) & (part.weight > 0))]
    )
    starts = np.searchsorted(keys, np.arange(len(groups.names) * (len(segments.names) if segments else 1) + 1) - 0.5)
    return [
        EmpiricalDistribution(keys[start:stop].imag, disk.running(weights[start:stop]))
        for start, stop in pairwise(starts)
    ]


def people_by_group(rows: Rows, attribute: str) -> tuple[np.ndarray, float]:
    """The number of people in each group of `attribute`, and the number whose group is not known."""
    groups, unknown = rows.attributes[attribute], Design(rows.ungrouped.weight.to_numpy(), rows.design.frequency)
    if isinstance(groups, GroupProbabilities):
        return rows.design.people @ groups.shares, float(rows.design.people @ groups.unknown + unknown.people.sum())
    count = len(groups.names) + 1
    people = disk.summed(lambda codes, each: np.bincount(codes + 1, each, count), groups.codes, rows.design.people)
    return people[1:], float(people[0] + unknown.people.sum())


def scores_of_unknown_group(rows: Rows, attribute: str) -> tuple[np.ndarray, Design]:
    """The scores or amounts of the rows whose group in `attribute` is not known, and their design."""
    assert rows.score is not None
    is_unknown = rows.attributes[attribute].unknown
    weight = np.r_[disk.chosen(rows.design.weight, is_unknown), rows.ungrouped.weight]
    return np.r_[disk.chosen(rows.score, is_unknown), rows.ungrouped.score], Design(weight, rows.design.frequency)


def group_means(
    rows: Rows, groups: Categories, segments: Categories | None, values: np.ndarray, portion: np.ndarray | None = None
) -> Means:
    """Each cell's mean, however its groups are known. `portion` is how much of each row counts, if not all."""
    if isinstance(groups, GroupProbabilities):
        codes, count = (segments.codes, len(segments.names)) if segments else (np.zeros(len(rows), int), 1)
        return groups.latent(rows.design).means(groups.method, values, portion, codes, count)
    design = rows.design
    if rows.has_lists and values.ndim == 1:
        return rows.lists(groups, segments).means(values, portion)
    if rows.ranking and rows.has_lists:
        design = replace(design, unit=rows.ranking.lists)
    if portion is None:
        return cell_means(design, groups, segments, np.asarray, values)
    # Parts of people add up as frequency weights do.
    values, weight = np.where(portion > 0, values, np.nan), design.weight * portion
    means = cell_means(replace(design, weight=weight), groups, segments, np.asarray, values)
    counted = cell_means(Design(design.people * portion, True), groups, segments, np.asarray, values).people
    return replace(means, people=counted, size=np.minimum(means.size, counted), draws=np.minimum(means.draws, counted))


@dataclass(frozen=True, eq=False)
class DecidedRows:
    """Rows and the decision for each; a decision of -1 marks a row that only served to train the model.

    `cross_fitted` counts the rows, if each was decided by a model that was trained on the others. `share` is as in
    `Rows`.
    """

    rows: Rows
    prediction: np.ndarray
    cross_fitted: int = 0
    share: np.ndarray | None = None
    _within: dict[tuple[str, str], Counts] = field(default_factory=dict, init=False)
    _hits: dict[tuple[str, int], tuple[np.ndarray, np.ndarray | None]] = field(default_factory=dict, init=False)

    @cached_property
    def counts(self) -> dict[str, Counts]:
        """The confusion counts of each attribute."""
        return {name: self.counted(groups) for name, groups in self.rows.attributes.items()}

    def counts_within(self, attribute: str, by: str) -> Counts:
        """An attribute's confusion counts, by segment of the column `by` and by group."""
        if (attribute, by) not in self._within:
            self._within[attribute, by] = self.counted(self.rows.attributes[attribute], self.rows.segments[by])
        return self._within[attribute, by]

    @property
    def are_whole(self) -> bool:
        """Whether each row has one decision, and one group in each attribute, and is compared with all the others."""
        rows = self.rows
        is_recorded = len(recorded(rows.attributes)) == len(rows.attributes)
        return is_recorded and self.share is None and not (rows.has_lists or rows.has_open_cases)

    def hits(self, metric: str, class_: int) -> tuple[np.ndarray, np.ndarray | None]:
        """What each row adds to a rate, as `scored` gives it; and how much of it is in the denominator, if not all."""
        if (metric, class_) not in self._hits:
            self._hits[metric, class_] = self._scored(metric, class_)
        return self._hits[metric, class_]

    def contested_hits(self, metric: str, class_: int) -> tuple[np.ndarray, np.ndarray | None]:
        """As `hits`, without the lists in which everyone has a place. Those would dilute a gap in the others."""
        values, portion = self.hits(metric, class_)
        return (values if self.rows.uncontested is None else np.where(self.rows.uncontested, np.nan, values)), portion

    def _scored(self, metric: str, class_: int) -> tuple[np.ndarray, np.ndarray | None]:
        if self.share is None:
            return scored(metric, class_, self.prediction, self.rows.label), None
        positive = int(self.rows.positive or 0)
        above, below = (
            scored(metric, class_, np.where(self.prediction < 0, -1, side), self.rows.label)
            for side in (positive, 1 - positive)
        )
        share = np.nan_to_num(self.share)
        return (above, share) if metric == "precision" else (share * above + (1 - share) * below, None)

    def _estimated(self, groups: Categories, segments: Categories | None, metric: str, class_: int) -> Means:
        if not (funnel := self.rows.funnel):
            return group_means(self.rows, groups, segments, *self.hits(metric, class_))
        cell = crossed(segments.codes, groups.codes, len(groups.names)) if segments else groups.codes
        cells = len(groups.names) * (len(segments.names) if segments else 1)
        return funnel.completion(len(funnel.names) - 1, cell, cells, self.rows.design)

    def counted(self, groups: Categories, segments: Categories | None = None) -> Counts:
        shape = *([len(segments.names)] if segments else []), len(groups.names), len(self.rows.classes)
        if not self.are_whole:
            return EstimatedCounts(estimate=partial(self._estimated, groups, segments), shape=shape[:-1])
        if self.rows.design.unit is not None:
            return Counts.of(*next(self.blocks(groups, segments)), shape)
        parts = cluster.spread(Counts.of, ((*block, shape) for block in self.blocks(groups, segments)))
        total: Counts = sum(parts, next(parts))
        return total

    def blocks(
        self, groups: Categories, segments: Categories | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Any, Design]]:
        """The cells, decisions, labels and design of each block of rows."""
        return cell_blocks(self.rows.design, groups, segments, self.prediction, self.rows.label)

    def unknown(self, attribute: str) -> np.ndarray:
        """For each decision, the `Design.sums` of the rows whose group in this attribute is not known."""
        ungrouped = self.rows.ungrouped

        def tally(prediction: np.ndarray, design: Design, codes: np.ndarray | None = None) -> np.ndarray:
            is_unknown = (prediction >= 0) & (codes is None or codes < 0)
            return design.sums(prediction[is_unknown], is_unknown, len(self.rows.classes))

        if self.share is not None:
            return self._unknown_shares(self.rows.attributes[attribute].unknown)
        sums = disk.summed(tally, self.prediction, self.rows.design, self.rows.attributes[attribute].codes)
        if "prediction" in ungrouped:
            sums += disk.summed(tally, ungrouped.prediction.to_numpy(), self._ungrouped_design)
        return np.asarray(sums)

    def _unknown_shares(self, is_unknown: np.ndarray) -> np.ndarray:
        ungrouped, design = self.rows.ungrouped, self.rows.design
        share = np.r_[np.asarray(self.share)[is_unknown], ungrouped.share]
        design = Design(np.r_[design.weight[is_unknown], ungrouped.weight], design.frequency)
        by_class = np.column_stack([1 - share, share] if self.rows.positive else [share, 1 - share])
        return np.asarray(np.array([design.people, design.weight, design.weight**2 / design.people]) @ by_class)

    @property
    def _ungrouped_design(self) -> Design:
        return Design(self.rows.ungrouped.weight.to_numpy(), self.rows.design.frequency)


@dataclass(frozen=True, eq=False)
class Applicants:
    """Each row's decision or score, its segment, and the number of people that it stands for."""

    outcome: np.ndarray
    segment: np.ndarray
    people: np.ndarray

    def blocks(self, *more: np.ndarray) -> Iterator[Any]:
        return disk.blocks(self.outcome, self.segment, self.people, *more)


def past_medians(scores: Applicants, medians: np.ndarray, below: bool) -> Applicants:
    def decided(score: np.ndarray, segment: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(score), -1, (np.less if below else np.greater)(score, medians[segment]))

    return replace(scores, outcome=disk.mapped(decided, scores.outcome, scores.segment))
