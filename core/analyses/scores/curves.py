"""Calibration and ROC by group, for tables with a score and a label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...data.scored import ScoredRows
from ...data.tallies import cell_means
from ...data.values import Categories
from ...results.result import stacked
from ...stats.intervals import divide, wilson
from ...stats.means import Means
from .ranking import Ranking


@dataclass(frozen=True, eq=False)
class Curves:
    """The calibration bins, ROC curves and AUCs of one attribute's groups."""

    attribute: str
    scored: ScoredRows

    @property
    def groups(self) -> Categories:
        return self.scored.attributes[self.attribute]

    @cached_property
    def sums(self) -> np.ndarray:
        return self.scored.sums(self.groups)

    @cached_property
    def binned(self) -> Means:
        return self.binned_within(None)

    def binned_within(self, by: str | None) -> Means:
        """Means by segment, bin and group: of the outcome, and of its residual from the pooled calibration curve.

        The residual takes out what the groups' scores still differ by within a bin.
        """
        scored, (scores, shares) = self.scored, self.overall
        slopes = np.r_[np.diff(shares) / np.diff(scores), 0][
            np.clip(np.arange(-1, len(scores)), 0, max(len(scores) - 2, 0))
        ]

        def outcomes(score: np.ndarray, actual: np.ndarray) -> np.ndarray:
            piece = np.searchsorted(scores, score)
            start = np.maximum(piece - 1, 0)
            expected = np.clip(shares[start] + slopes[piece] * (score - scores[start]), 0, 1)
            return np.array([actual, actual - expected]).T

        bins = scored.within(by, scored.bins) if by else scored.bins
        return cell_means(scored.design, self.groups, bins, outcomes, scored.score, scored.actual)

    @cached_property
    def overall(self) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's mean score, and its share of positive outcomes."""
        everyone = self.sums.sum(0)
        everyone = everyone[everyone[:, :, 1].sum(1) > 0]
        _, weight, _, scores = everyone.sum(1).T
        return (scores / weight, everyone[:, 1, 1] / weight) if len(weight) else (np.zeros(1), np.zeros(1))

    @cached_property
    def rocs(self) -> dict[int, tuple[float, np.ndarray, np.ndarray, np.ndarray]]:
        """The AUC, thresholds, FPR and TPR of each group that has both outcomes."""
        both = np.flatnonzero(self.sums.sum(1)[:, :, 0].all(1)).tolist()
        return {group: self.scored.roc(self.groups, group) for group in both}

    @cached_property
    def ranking(self) -> Ranking:
        areas = [self.rocs[group][0] if group in self.rocs else np.nan for group in range(len(self.sums))]
        return Ranking(self.scored, self.groups, self.sums, np.array(areas))

    def tables(self) -> dict[str, pd.DataFrame]:
        """`calibration`, `roc` and `auc`."""
        calibration, curves, areas = [], [], []
        effective = self.binned.effective.reshape(-1, len(self.sums)).T
        for group, (name, sums) in enumerate(zip(self.groups.names, self.sums, strict=True)):
            keys = {"attribute": self.attribute, "group": name}
            rows, total, _, scores = sums.sum(1).T
            observed = wilson(np.clip(divide(sums[:, 1, 1], total), 0, 1), effective[group])
            calibration.append(
                keys | {"score": divide(scores, total), "n": rows.round().astype(int), **observed.columns()}
            )
            areas.append(keys | {"n": round(rows.sum()), **self.ranking.area(group).floats()})
            if group in self.rocs:
                _, thresholds, fpr, tpr = self.rocs[group]
                negatives, positives = self.ranking.effective_sizes(group)
                rates = wilson(fpr, negatives).columns("fpr") | wilson(tpr, positives).columns("tpr")
                curves.append(keys | {"threshold": thresholds} | rates)
        tables = {"calibration": stacked(calibration).query("n > 0"), "auc": pd.DataFrame(areas)}
        return tables | ({"roc": stacked(curves)} if curves else {})
