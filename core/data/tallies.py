"""The decisions for some rows, counted block by block: on the disk, or on a cluster, where the table is large."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..stats.counts import Counts
from ..stats.design import Design
from ..stats.means import Block, Means
from . import cluster, disk
from .external_sort import EmpiricalDistribution, levels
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
    count = len(groups.names) + 1
    people = disk.summed(lambda codes, each: np.bincount(codes + 1, each, count), groups.codes, rows.design.people)
    return people[1:], float(people[0] + unknown.people.sum())


def scores_of_unknown_group(rows: Rows, attribute: str) -> tuple[np.ndarray, Design]:
    """The scores or amounts of the rows whose group in `attribute` is not known, and their design."""
    assert rows.score is not None
    is_unknown = rows.attributes[attribute].unknown
    weight = np.r_[disk.chosen(rows.design.weight, is_unknown), rows.ungrouped.weight]
    return np.r_[disk.chosen(rows.score, is_unknown), rows.ungrouped.score], Design(weight, rows.design.frequency)


@dataclass(frozen=True, eq=False)
class DecidedRows:
    """Rows and the decision for each; a decision of -1 marks a row that only served to train the model.

    `cross_fitted` counts the rows, if each was decided by a model that was trained on the others.
    """

    rows: Rows
    prediction: np.ndarray
    cross_fitted: int = 0
    _within: dict[tuple[str, str], Counts] = field(default_factory=dict, init=False)

    @cached_property
    def counts(self) -> dict[str, Counts]:
        """The confusion counts of each attribute."""
        return {name: self._counted(name) for name in self.rows.attributes}

    def counts_within(self, attribute: str, by: str) -> Counts:
        """An attribute's confusion counts, by segment of the column `by` and by group."""
        if (attribute, by) not in self._within:
            self._within[attribute, by] = self._counted(attribute, self.rows.segments[by])
        return self._within[attribute, by]

    def _counted(self, attribute: str, segments: Categories | None = None) -> Counts:
        groups = self.rows.attributes[attribute]
        shape = *([len(segments.names)] if segments else []), len(groups.names), len(self.rows.classes)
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

        sums = disk.summed(tally, self.prediction, self.rows.design, self.rows.attributes[attribute].codes)
        if "prediction" in ungrouped:
            sums += disk.summed(tally, ungrouped.prediction.to_numpy(), self._ungrouped_design)
        return np.asarray(sums)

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
