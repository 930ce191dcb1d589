"""One attribute's counterfactuals for a model: the fits, the refits that measure their uncertainty, and the moves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import counted, listing
from ..reading.values import Categories
from ..representation.features import FeatureCode
from ..representation.model import Model
from ..representation.splits import dealt
from ..settings import Settings
from .cfr import ESTIMATORS, Cfr, fit_cfr
from .moments import Moments, group_moments

FEWEST_IN_A_GROUP = 20
BLOCKS = 20
PERMUTATIONS = 10
_CHUNK = 4_096

Fits = Mapping[str, Cfr]
"""One fold's fit by each estimator."""


@dataclass(frozen=True, eq=False)
class Covariates:
    """What the adjusted estimator holds fixed, as a matrix and as coarse strata. The label's columns come first."""

    names: tuple[str, ...]
    matrix: np.ndarray
    strata: np.ndarray
    label_columns: int

    @classmethod
    def of(cls, label: Categories | None, label_name: str, others: pd.DataFrame) -> "Covariates":
        matrix = FeatureCode.fit(others, rarest=1).encode(others)
        coarse = others.apply(lambda column: pd.qcut(column, 4, duplicates="drop") if _continuous(column) else column)
        keys = [pd.factorize(coarse[name])[0] for name in others] + ([label.codes] if label else [])
        strata = (
            np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1] if keys else np.zeros(len(others), int)
        )
        if label is None:
            return cls(tuple(others), matrix, strata, 0)
        indicators = np.eye(len(label.names), dtype=np.float32)[label.codes]
        return cls((label_name, *others), np.hstack([indicators, matrix]), strata, len(label.names))


def _continuous(column: pd.Series) -> bool:
    return bool(column.dtype == float and column.nunique() > 4)


@dataclass(frozen=True, eq=False)
class Intervention:
    """`groups` follows the model's rows; its code is -1 where the group is unknown or too small to fit."""

    attribute: str
    model: Model
    groups: Categories
    covariates: Covariates
    settings: Settings
    fits: list[Fits]

    @classmethod
    def fit(
        cls, attribute: str, model: Model, groups: Categories, covariates: Covariates, settings: Settings
    ) -> "Intervention":
        self = cls(attribute, model, groups, covariates, settings, [])
        for fold in range(len(model.folds)):
            self.fits.append(self._fit(fold, self._moments(fold, groups.codes)))
        return self

    def comparable(self, estimator: str) -> np.ndarray:
        return np.logical_and.reduce([fits[estimator].comparable for fits in self.fits])

    def reported(self, fold: int, source: int) -> np.ndarray:
        report = self.model.folds[fold].split.report
        return np.asarray(report[self.groups.codes[report] == source])

    def after(self, cfr: Cfr, fold: int, rows: np.ndarray, source: int, target: int) -> np.ndarray:
        """The model's probabilities for rows of `source` once moved to `target`. Refits draw the same noise."""
        own = self.model.folds[fold]
        rng = np.random.default_rng([self.settings.seed, fold, source, target]) if self.settings.stochastic else None
        chunks = (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
        moved = (cfr.move(own.x[chunk], self.covariates.matrix[chunk], source, target, rng) for chunk in chunks)
        return np.concatenate([own.predict(vectors) for vectors in moved])

    def jackknife(self, fold: int) -> Iterator[Fits]:
        """The fold's fits without each block of its training rows in turn. All folds share the blocks."""
        training = np.unique(np.concatenate([own.split.train for own in self.model.folds]))
        blocks = np.full_like(self.groups.codes, -1)
        rng = np.random.default_rng([self.settings.seed, 1])
        blocks[training] = dealt(self.model.inputs.family[training], self.groups.codes[training], BLOCKS, rng)
        whole = self._moments(fold, self.groups.codes)
        for block in range(BLOCKS):
            part = self._moments(fold, np.where(blocks == block, self.groups.codes, -1))
            yield self._fit(fold, [own - less for own, less in zip(whole, part, strict=True)], refit=True)

    def permuted(self, fold: int) -> Iterator[Fits]:
        """The fold's fits after shuffling the groups among rows with the same covariates."""
        known = np.flatnonzero(self.groups.codes >= 0)
        train = np.intersect1d(known, self.model.folds[fold].split.train)
        strata = self.covariates.strata[train]
        for permutation in range(PERMUTATIONS):
            # One draw for all folds: they share most of their rows, as the real fits do.
            luck = np.random.default_rng([self.settings.seed, 2, permutation]).random(len(self.groups.codes))
            codes = np.full_like(self.groups.codes, -1)
            codes[train[np.lexsort((luck[train], strata))]] = self.groups.codes[
                train[np.lexsort((self.groups.codes[train], strata))]
            ]
            yield self._fit(fold, self._moments(fold, codes), refit=True)

    def _moments(self, fold: int, codes: np.ndarray) -> list[Moments]:
        own = self.model.folds[fold]
        return group_moments(own.x, self.covariates.matrix, codes, len(self.groups.names), own.split.train)

    def _fit(self, fold: int, moments: list[Moments], refit: bool = False) -> Fits:
        width = self.model.folds[fold].x.shape[1]
        return {
            name: fit_cfr(moments, width, name, self.settings.erasure, self.fits[fold][name] if refit else None)
            for name in ESTIMATORS
        }


def fittable(attribute: str, groups: Categories, model: Model, notices: list[str]) -> Categories:
    """The groups with enough distinct training rows in every fold; the others become unknown."""

    def distinct(train: np.ndarray) -> np.ndarray:
        pairs = np.unique(np.column_stack([groups.codes[train], model.inputs.family[train]]), axis=0)
        return Categories(pairs[:, 0], groups.names).sizes

    enough = np.min([distinct(fold.split.train) for fold in model.folds], axis=0) >= FEWEST_IN_A_GROUP
    kept = [name for name, fits in zip(groups.names, enough, strict=True) if fits]
    if small := [name for name in groups.names if name not in kept]:
        notices.append(
            f"In '{attribute}', the counterfactual analyses leave out {listing(small, 20)} "
            f"({counted(int(groups.sizes[~enough].sum()))}): a group needs {FEWEST_IN_A_GROUP} distinct training rows."
        )
    return groups.renamed(groups.names, kept)


def overlap_notices(of: Intervention) -> list[str]:
    """Where the covariates leave nothing to compare a group with."""
    notices = []
    if not of.comparable("adjusted").all():
        notices.append(
            f"In '{of.attribute}', {listing(of.covariates.names)} tells some groups apart completely, so nothing can "
            "separate its effect from theirs. The adjusted estimator is undefined between those groups."
        )
    known = of.groups.codes >= 0
    cells = pd.DataFrame({"stratum": of.covariates.strata[known], "group": of.groups.codes[known]})
    if alone := int((cells.groupby("stratum").group.transform("nunique") == 1).sum()):
        notices.append(
            f"In '{of.attribute}', some values of {listing(of.covariates.names)} hold only one group "
            f"({counted(alone)}). There is nothing to compare those rows with, "
            "so their counterfactuals are extrapolated."
        )
    return notices
