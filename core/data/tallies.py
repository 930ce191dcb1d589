"""The decisions for some rows, counted block by block: on the disk, or on a cluster, where the table is large."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..stats.counts import Counts
from ..stats.design import Design
from . import cluster, disk
from .levels import levels
from .rows import Rows
from .values import Categories


@dataclass(frozen=True, eq=False)
class Decided:
    """Rows and the decision for each; a decision of -1 marks a row that only served to train the model.

    `cross_fitted` counts the rows, if each was decided by a model that was trained on the others.
    """

    rows: Rows
    prediction: np.ndarray
    cross_fitted: int = 0

    @cached_property
    def counts(self) -> dict[str, Counts]:
        """By attribute."""
        counts = {}
        for name, groups in self.rows.attributes.items():
            shape = len(groups.names), len(self.rows.classes)
            parts = cluster.spread(Counts.of, ((*block, shape) for block in self.blocks(groups)))
            counts[name] = sum(parts, next(parts))
        return counts

    def blocks(self, groups: Categories) -> Iterator[tuple[np.ndarray, np.ndarray, Any, Design]]:
        """The groups, decisions, labels and design of each block of rows."""
        return disk.blocks(groups.codes, self.prediction, self.rows.label, self.rows.design)

    def of_people(self) -> "Decided":
        """Without sampling weights."""
        return replace(self, rows=replace(self.rows, design=replace(self.rows.design, weight=self.rows.design.people)))

    def unknown(self, attribute: str) -> tuple[np.ndarray, np.ndarray]:
        """For each decision, the people whose group in this attribute is not known, and their weight."""
        strangers = self.rows.strangers

        def tally(prediction: np.ndarray, design: Design, codes: np.ndarray | None = None) -> np.ndarray:
            here = (prediction >= 0) & (codes is None or codes < 0)
            return design.sums(prediction[here], here, len(self.rows.classes))

        sums = disk.summed(tally, self.prediction, self.rows.design, self.rows.attributes[attribute].codes)
        if "prediction" in strangers:
            sums += disk.summed(tally, strangers.prediction.to_numpy(), self._of_strangers)
        return sums[0], sums[1]

    def past_median(self, below: bool) -> "tuple[Decided, float] | None":
        """Whether each score is above (or below) the median, as a decision; and the median. None with no score.

        The median is that of the whole sample, including the people whose group is not known.
        """
        score, strangers = self.rows.score, self.rows.strangers
        if score is None or disk.mapped(np.isnan, score).all():
            return None
        parts = chain(disk.blocks(score, self.rows.design), disk.blocks(strangers.score.to_numpy(), self._of_strangers))
        values, people = levels((own[~np.isnan(own)], design.people[~np.isnan(own)]) for own, design in parts)
        reached = disk.running(people)
        median = float(values[np.searchsorted(reached, [(reached[-1] + 1) // 2, reached[-1] // 2 + 1])].mean())
        beats = np.less if below else np.greater
        ahead = disk.mapped(lambda own: np.where(np.isnan(own), -1, beats(own, median)), score)
        return replace(self, prediction=ahead), median

    @property
    def _of_strangers(self) -> Design:
        return Design(self.rows.strangers.weight.to_numpy(), self.rows.design.frequency)
