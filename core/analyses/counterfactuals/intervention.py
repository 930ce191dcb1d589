"""One attribute's counterfactuals for a model: the fits, their jackknife and permutation refits, and the moves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import sub

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...data.values import Categories
from ...data.vectors import moments_of, rowwise
from ...errors import Notice, counted, listing
from ...models.model import Model
from ...models.splits import assign_folds
from ...stats.cfr import Cfr, fit_cfr
from ...stats.jackknife import BLOCKS
from ...stats.low_rank import BaseScatter, LowRankMoments
from ...stats.moments import Moments
from ..covariates import Covariates
from .options import CounterfactualOptions

FEWEST_IN_A_GROUP = 20
MOST_GROUPS = 30  # Every group moves to every other, so the work grows with the square of this.
PERMUTATIONS = 10
_LOW_RANK_SHARE = 0.5  # Of the width: up to this rank, a refit is quicker from rows than from their scatter.

Fits = Mapping[str, Cfr]
"""One fold's fit by each estimator."""


@dataclass(frozen=True, eq=False)
class Intervention:
    """`groups` is aligned with the model's rows; its code is -1 where the group is unknown or too small to fit.

    `fitted_on` is the same, less any rows that are moved but never fitted on.
    """

    attribute: str
    model: Model
    groups: Categories
    covariates: Covariates
    settings: CounterfactualOptions
    fits: list[Fits]
    fitted_on: Categories

    @classmethod
    def fit(
        cls, attribute: str, model: Model, groups: Categories, covariates: Covariates, settings: CounterfactualOptions
    ) -> "Intervention":
        self = cls(attribute, model, groups, covariates, settings, [], _fitted_on(groups, covariates, model))
        for fold in range(len(model.folds)):
            self.fits.append(self._fit(fold, self._moments(fold, self.fitted_on.codes)))
        return self

    def comparable(self, estimator: str) -> np.ndarray:
        return np.logical_and.reduce([fits[estimator].comparable for fits in self.fits])

    def reported(self, fold: int, source: int) -> np.ndarray:
        report = self.model.folds[fold].split.report
        return np.asarray(report[self.groups.codes[report] == source])

    def after(self, cfr: Cfr, fold: int, rows: np.ndarray, source: int, target: int) -> np.ndarray:
        """The model's probabilities for rows of `source` once moved to `target`."""
        return self.after_each(cfr, fold, rows, source, np.array([target]))[0]

    def after_each(self, cfr: Cfr, fold: int, rows: np.ndarray, source: int, targets: np.ndarray) -> np.ndarray:
        """As `after`, with a first axis of targets. Refits draw the same noise."""
        model, seed = self.model.folds[fold], self.settings.seed
        rngs = [np.random.default_rng([seed, fold, source, target]) for target in targets if self.settings.stochastic]

        def moved(part: np.ndarray) -> np.ndarray:
            x = model.x[part]
            steps = cfr.steps(cfr.residual(x, self.covariates.matrix[part]), source, targets, rngs)
            return model.predict_moved(x, steps, cfr.projection.basis).swapaxes(0, 1)

        return rowwise(moved, rows, model.x).swapaxes(0, 1)

    def jackknife(self, fold: int) -> Iterator[Fits]:
        """The fold's fits without each block of its training rows in turn. All folds share the blocks."""
        training = np.unique(np.concatenate([other.split.train for other in self.model.folds]))
        codes = self.fitted_on.codes
        blocks = np.full_like(codes, -1)
        rng = np.random.default_rng([self.settings.seed, 1])
        blocks[training] = assign_folds(self.model.design.units[training], codes[training], BLOCKS, rng)
        if self._is_low_rank(fold, codes):
            for block in range(BLOCKS):
                yield self._fit(fold, self._low_rank_moments(fold, np.where(blocks == block, -1, codes)), refit=True)
            return
        whole = self._moments(fold, codes)
        known = [BaseScatter(moments.scatter) for moments in whole]
        for block in range(BLOCKS):
            if self._is_low_rank(fold, part := np.where(blocks == block, codes, -1)):
                yield self._fit(
                    fold,
                    list(map(LowRankMoments.between, whole, known, self._low_rank_moments(fold, part))),
                    refit=True,
                )
            else:
                yield self._fit(fold, list(map(sub, whole, self._moments(fold, part))), refit=True)

    def permuted(self, fold: int) -> Iterator[Fits]:
        """The fold's fits after shuffling the groups among rows with the same covariates."""
        shuffles = self._shuffles(fold)
        if self._is_low_rank(fold, self.fitted_on.codes):
            yield from (self._fit(fold, self._low_rank_moments(fold, codes), refit=True) for codes in shuffles)
            return
        # Shuffling moves no row in or out, so the largest group is what the others leave of the whole.
        largest, (first, *rest) = int(self.fitted_on.sizes.argmax()), self._moments(fold, self.fitted_on.codes)
        everyone = sum(rest, first)
        for codes in shuffles:
            moments = self._moments(fold, np.where(codes == largest, -1, codes))
            moments[largest] = everyone - sum(moments[1:], moments[0])
            yield self._fit(fold, moments, refit=True)

    def _shuffles(self, fold: int) -> Iterator[np.ndarray]:
        known = np.flatnonzero(self.fitted_on.codes >= 0)
        train = np.intersect1d(known, self.model.folds[fold].split.train)
        strata = self.covariates.strata[train]
        for permutation in range(PERMUTATIONS):
            # One draw for all folds: they share most of their rows, as the real fits do.
            sort_keys = np.random.default_rng([self.settings.seed, 2, permutation]).random(len(self.groups.codes))
            codes = np.full_like(self.groups.codes, -1)
            by_group = train[np.lexsort((self.groups.codes[train], strata))]
            codes[train[np.lexsort((sort_keys[train], strata))]] = self.groups.codes[by_group]
            yield codes

    def _members(self, fold: int, codes: np.ndarray) -> list[np.ndarray]:
        train = self.model.folds[fold].split.train
        return [train[codes[train] == group] for group in range(len(self.groups.names))]

    def _moments(self, fold: int, codes: np.ndarray) -> list[Moments]:
        return moments_of(
            self._members(fold, codes), self.model.folds[fold].x, self.covariates.matrix, self.model.design
        )

    def _is_low_rank(self, fold: int, codes: np.ndarray) -> bool:
        """Whether each group is small enough for a low-rank refit. Each covariate and group adds two to the rank."""
        added = 2 * (self.covariates.matrix.shape[1] + len(self.groups.names))
        room = _LOW_RANK_SHARE * self.model.folds[fold].x.shape[1] - added
        return self.settings.erasure == "orthogonal" and room > 0 and max(map(len, self._members(fold, codes))) <= room

    def _low_rank_moments(self, fold: int, codes: np.ndarray) -> list[LowRankMoments]:
        x, c, weight = self.model.folds[fold].x, self.covariates.matrix, self.model.design.weight
        return [
            LowRankMoments.of(np.hstack([x[rows], c[rows]], dtype=float), weight[rows])
            for rows in self._members(fold, codes)
        ]

    def _fit(self, fold: int, moments: Sequence[Moments | LowRankMoments], refit: bool = False) -> Fits:
        model, design = self.model.folds[fold], self.model.design
        distinct = None if refit else [design[rows].distinct for rows in self._members(fold, self.fitted_on.codes)]

        def fit(estimator: str) -> Cfr:
            like = self.fits[fold][estimator] if refit else None
            return fit_cfr(moments, model.x.shape[1], estimator, self.settings.erasure, like, distinct)

        adjusted = fit("adjusted")  # With no covariates, the two estimators differ only in how they use one fit.
        paper = fit("paper") if len(adjusted.effect) else replace(adjusted, estimator="paper")
        return {"adjusted": adjusted, "paper": paper}


def _distinct_rows(groups: Categories, units: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How many of `rows` each group has, counting copies once."""
    count = len(groups.names) + 1
    return Categories(
        pd.unique(units[rows].astype(int) * count + groups.codes[rows] + 1) % count - 1, groups.names
    ).sizes


def _min_training_rows(groups: Categories, model: Model) -> np.ndarray:
    return np.asarray(np.min([_distinct_rows(groups, model.design.units, fold.split.train) for fold in model.folds], 0))


def fittable(attribute: str, groups: Categories, model: Model, notices: list[str]) -> Categories:
    """The groups with enough distinct training rows in every fold; the others become unknown."""
    names, enough = np.array(groups.names, dtype=object), _min_training_rows(groups, model) >= FEWEST_IN_A_GROUP
    kept = np.zeros_like(enough)
    kept[np.argsort(-groups.sizes * enough, kind="stable")[:MOST_GROUPS]] = True
    for lost, why in (
        (~enough, f"a group needs {FEWEST_IN_A_GROUP} distinct training rows"),
        (enough & ~kept, f"they compare the {MOST_GROUPS} largest groups, so merge some to include more"),
    ):
        if lost.any():
            opening = f"In '{attribute}', the counterfactual analyses leave out"
            ending = f"({counted(int(groups.sizes[lost].sum()))}): {why}."
            is_named = attribute in model.rows.attributes or groups.sizes[lost].min() >= FEWEST_PEOPLE
            unquoted = None if is_named else f"{opening} {counted(int(lost.sum()), 'value')} {ending}"
            notices.append(Notice(f"{opening} {listing(names[lost], 20)} {ending}", shareable=unquoted))
    return groups.renamed(groups.names, list(names[kept & enough]))


def _fitted_on(groups: Categories, covariates: Covariates, model: Model) -> Categories:
    """Leave out rows with no true label, if enough remain: a predicted class lets some of the true one through."""
    if covariates.guessed is None:
        return groups
    labelled = Categories(np.where(covariates.guessed, -1, groups.codes), groups.names)
    return labelled if _min_training_rows(labelled, model).min() >= FEWEST_IN_A_GROUP else groups


def covariate_notices(intervention: Intervention) -> list[str]:
    """Where a label is missing, or the covariates leave nothing to compare a group with."""
    notices, known, imputed = [], intervention.groups.codes >= 0, intervention.covariates.guessed
    if imputed is not None and imputed[known].any():
        notices.append(
            f"With no label for {counted(int(imputed.sum()))}, the adjusted estimator holds their predicted class "
            "fixed instead. "
            + (
                "That can hide a real shift or, where the group goes with the true class, show one that is not there. "
                "Give true labels before relying on its verdicts."
                if (intervention.fitted_on.codes[imputed] >= 0).any()
                else "The counterfactuals are fitted on the labelled rows only."
            )
        )
    if not intervention.comparable("adjusted").all():
        notices.append(
            f"In '{intervention.attribute}', {listing(intervention.covariates.names)} tells some groups apart "
            "completely, so nothing can separate its effect from theirs. The adjusted estimator is undefined between "
            "those groups."
        )
    for name, levels in zip(intervention.covariates.names, intervention.covariates.levels, strict=False):
        if alone := int(
            (pd.Series(intervention.groups.codes[known]).groupby(levels[known]).transform("nunique") == 1).sum()
        ):
            notices.append(
                f"In '{intervention.attribute}', some values of '{name}' hold only one group ({counted(alone)}). "
                "There is nothing to compare those rows with, so their counterfactuals are extrapolated."
            )
    return notices
