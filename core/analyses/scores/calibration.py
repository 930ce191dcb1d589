"""Calibration by group: a group's share of positive outcomes, against the reference's at the same scores."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ...disparity.options import VerdictOptions
from ...disparity.verdicts import Columns, gravest, least_gap
from ...stats.intervals import difference, divide, normal_rates, ratio, student
from ...stats.means import Means

_TERMS = np.array([[[1, 0], [0, 0]], [[1, -1], [0, 1]]])
"""The observed rate and the expected one, as sums of the binned means of the group and of the reference."""


@dataclass(frozen=True, eq=False)
class CalibrationGaps:
    """Indirect standardisation over the bins of scores that both groups have.

    `binned` is as `Curves.binned_within` gives it, by segment, bin and group. `cuts` are the bins' upper ends.
    """

    binned: Means
    cuts: np.ndarray
    n_groups: int
    settings: VerdictOptions

    def __call__(self, first: np.ndarray, second: np.ndarray, z: float) -> Columns:
        """Each pair's gap and ratio. Errors can cancel across scores, so a significant, more severe band is used."""
        segment, groups = np.divmod(np.column_stack([first, second])[:, None], self.n_groups)
        bins = np.arange(len(self.cuts) + 1)
        cells = (segment * len(bins) + bins[:, None]) * self.n_groups + groups  # By pair, bin and side.
        people = self.binned.people[cells]
        is_shared = (people > 0).all(2)
        whole, band = self._gaps_over(cells, is_shared, z), self._worst_band(cells, is_shared)
        n_bands = np.maximum(is_shared.sum(1) * (is_shared.sum(1) + 1) // 2, 1)
        part = self._gaps_over(cells, band, -ndtri(ndtr(-z) / n_bands))
        is_worse = gravest(part, self.settings) < gravest(whole, self.settings)
        uses_band = is_worse & (least_gap(part) > 0) & (np.abs(part["gap"]) > self.settings.gap_tolerance)
        if uses_band.any():
            ends, counts = np.r_[np.nan, self.cuts, np.nan], (people * band[..., None]).sum(1).round()
            part |= {"above": ends[band.argmax(1)], "up_to": ends[len(bins) - band[:, ::-1].argmax(1)]}
            part |= {"band_n": counts[:, 0], "band_reference_n": counts[:, 1]}
            whole = {name: np.where(uses_band, figures, whole.get(name, np.nan)) for name, figures in part.items()}
        return whole | {"unmatched": (people[..., 0] * ~is_shared).sum(1).round().astype(int)}

    def _gaps_over(self, cells: np.ndarray, bins: np.ndarray, z: np.ndarray | float) -> Columns:
        """The figures over each pair's marked `bins`. With none, they are undefined."""
        means, flat, weight = self.binned, cells.reshape(len(cells), -1), self.binned.weight[cells[..., 0]] * bins
        share = np.nan_to_num(divide(weight, weight.sum(1, keepdims=True)))
        weights = np.einsum("pb,rsc->prbsc", share, _TERMS).reshape(len(cells), 2, -1, 2)
        slack = share[..., None] ** 2 * means.slack(cells)
        parts = share[..., None] ** 2 * means.variances[cells, 1] + slack
        rates = np.einsum("prmc,pmc->pr", weights, np.nan_to_num(means.value[flat]))
        rates[~bins.any(1)] = np.nan
        covariance = means.covariance_of_sums(flat, weights) + slack.sum(1)[..., None] * np.eye(2)
        t = student(z, means.freedom(flat, parts.reshape(flat.shape)))
        (observed, expected), correlation = normal_rates(rates, covariance, t)
        values = dict(zip(("group_value", "reference_value"), np.clip(rates, 0, 1).T, strict=True))
        return (
            values
            | difference(observed, expected, correlation).columns("gap")
            | ratio(observed, expected, correlation).columns("ratio")
        )

    def _worst_band(self, cells: np.ndarray, is_shared: np.ndarray) -> np.ndarray:
        """Mark the run of shared bins in which each pair's gap has the largest z statistic."""
        means, bins = self.binned, np.arange(cells.shape[1])
        weight, gap = means.weight[cells[..., 0]] * is_shared, np.nan_to_num(means.value[cells, 1] @ [1, -1])
        variance = (means.variances[cells, 1] + means.slack(cells)).sum(2)
        start, stop = np.triu_indices(len(bins) + 1, 1)
        runs = (start[:, None] <= bins) & (bins < stop[:, None])
        best = np.argmax(((weight * gap) @ runs.T) ** 2 / np.maximum((weight**2 * variance) @ runs.T, 1e-300), axis=1)
        return np.asarray(runs[best] & is_shared)
