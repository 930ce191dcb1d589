"""The eraser and the CFR model as scikit-learn estimators, for use without an audit."""

from traceback import walk_stack
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

from ...data import limits
from ...data.reading.frames import as_pandas
from ...errors import InputError, listing
from ...models.features import FeatureCode
from ...models.splits import MIN_COPY_DIMENSIONS
from ...stats.cfr import ESTIMATORS, fit_cfr
from ...stats.erasure import adjust, project, project_means
from ...stats.moments import group_moments

_ERASURES = ("orthogonal", "leace")


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")


def _column(values: ArrayLike | None, rows: int, name: str) -> np.ndarray:
    column = np.asarray(values, dtype=object)
    if column.shape not in ((), (rows,), (rows, 1)) or pd.isna(column).any():
        raise InputError(f"{name} needs one value, not blank, for each of the {rows:,} rows.")
    return np.broadcast_to(column.ravel(), rows)


def _concept(estimator: BaseEstimator, y: ArrayLike | None, groups: ArrayLike | None) -> ArrayLike:
    """Alone, an estimator takes `y` as the groups. Before another step of a pipeline, `y` is that step's label.

    scikit-learn calls it alike in both cases, so only the caller tells them apart.
    """
    name = type(estimator).__name__
    if groups is not None:
        return groups
    if any(frame.f_code.co_name == "_fit_transform_one" for frame, _ in walk_stack(None)):
        raise InputError(
            f"In a pipeline, y is the label, and {name} was given no groups. Pass them to fit as <step>__groups or, "
            "with sklearn.set_config(enable_metadata_routing=True), as groups."
        )
    if y is None:
        raise InputError(f"{name} requires y to be passed, but the target y is None. Give it the groups.")
    return y


def _covariate_frame(covariates: Any, rows: int) -> pd.DataFrame:
    if (frame := as_pandas(covariates)) is None:
        frame = pd.DataFrame(index=range(rows)) if covariates is None else pd.DataFrame(covariates)
    if len(frame) != rows:
        raise InputError(f"There are covariates for {len(frame):,} rows, and {rows:,} rows.")
    return frame.reset_index(drop=True).set_axis([str(position) for position in range(frame.shape[1])], axis=1)


def _coded(estimator: Any, x: np.ndarray, groups: ArrayLike, covariates: Any) -> tuple[np.ndarray, np.ndarray, int]:
    """The covariates as a matrix, the groups as codes, and their number."""
    codes, estimator.groups_ = pd.factorize(_column(groups, len(x), "groups"), sort=True)
    if len(estimator.groups_) < 2:
        raise InputError("There is only one class of groups. Give rows of at least two.")
    limits.check(len(estimator.groups_), limits.GROUPS, "groups", "Give each row's group, not a measurement.")
    frame = _covariate_frame(covariates, len(x))
    frame = frame.astype({name: float if pd.api.types.is_float_dtype(frame[name]) else "category" for name in frame})
    if np.isinf(frame.select_dtypes(float)).any(axis=None):
        raise InputError("A covariate is infinite. Correct it, or make it NaN.")
    estimator.covariate_code_ = FeatureCode.fit(frame, rarest=1)
    return estimator.covariate_code_.encode(frame), codes, len(estimator.groups_)


class ConceptEraser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Remove from X what a linear model could use to tell groups apart.

    `method` is "orthogonal" or "leace". A pipeline must pass it the groups: by metadata routing, or as
    `<step>__groups`. After fitting, `basis_` is an orthonormal basis of the erased subspace.
    """

    __metadata_request__fit: ClassVar = {"groups": True, "covariates": True}

    def __init__(self, method: str = "orthogonal") -> None:
        self.method = method

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, *, groups: ArrayLike | None = None, covariates: Any = None
    ) -> Self:
        """Erase `groups`, or `y` if they are not given. What `covariates` explain of the difference is kept.

        Covariates of a float type are numbers, and any others are categories.
        """
        _check_choice("method", self.method, _ERASURES)
        x = validate_data(self, X, dtype=[np.float64, np.float32], ensure_min_samples=2)
        coded = _coded(self, x, _concept(self, y, groups), covariates)
        if self.method == "orthogonal":
            self.projection_, self.mean_ = project_means(x, *coded), x.mean(0, dtype=np.float64)
        else:
            moments = group_moments(x, *coded)
            self.projection_ = project(adjust(moments, x.shape[1]).moments, self.method)
            self.mean_ = sum(group.count * group.mean[: x.shape[1]] for group in moments) / len(x)
        self.basis_ = self.projection_.basis
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.projection_.erase(validate_data(self, X, dtype=[np.float64, np.float32], reset=False), self.mean_)


class CounterfactualModel(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Move rows to the representation that they would have in another group.

    `estimator` is "adjusted" or "paper", and `erasure` is "orthogonal" or "leace".
    """

    __metadata_request__fit: ClassVar = {"groups": True, "covariates": True}
    __metadata_request__transform: ClassVar = dict.fromkeys(["groups", "target", "covariates"], UNUSED)

    def __init__(
        self,
        estimator: str = "adjusted",
        erasure: str = "orthogonal",
        stochastic: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.erasure = erasure
        self.stochastic = stochastic
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, covariates: Any = None, *, groups: ArrayLike | None = None
    ) -> Self:
        """Fit to `groups`, or to `y` if they are not given.

        Covariates of a float type are numbers, and any others are categories. `paper` ignores them.
        """
        _check_choice("estimator", self.estimator, ESTIMATORS)
        _check_choice("erasure", self.erasure, _ERASURES)
        x = validate_data(self, X, dtype=[np.float64, np.float32], ensure_min_samples=2)
        groups, self.mean_ = _concept(self, y, groups), x.mean(0, dtype=np.float64)
        moments = group_moments(x, *_coded(self, x, groups, covariates if self.estimator == "adjusted" else None))
        codes, hashes = self._codes(groups, len(x), "groups"), np.array([hash(row.tobytes()) for row in x])
        distinct = [len(np.unique(hashes[codes == code])) for code in range(len(self.groups_))]
        if small := [name for name, group in zip(self.groups_, moments, strict=True) if group.count < 3]:
            raise InputError(f"{listing(small)} has fewer than three rows, too few to fit. Leave them out.")
        self.cfr_ = fit_cfr(
            moments,
            x.shape[1],
            self.estimator,
            self.erasure,
            distinct=distinct if x.shape[1] >= MIN_COPY_DIMENSIONS else None,
        )
        self.basis_ = self.cfr_.projection.basis
        return self

    def transform(
        self, X: ArrayLike, groups: ArrayLike | None = None, target: ArrayLike | None = None, covariates: Any = None
    ) -> np.ndarray:
        """The CFRs of rows of `groups` in `target`. Each of the two is one group, or one for each row.

        With neither, as in a pipeline, the rows with the group erased, which is where every CFR starts from.
        """
        check_is_fitted(self)
        x = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        if groups is None and target is None:
            return self.cfr_.projection.erase(x, self.mean_)
        frame = _covariate_frame(covariates if self.estimator == "adjusted" else None, len(x))
        numeric = [column.name for column in self.covariate_code_.columns if column.levels is None]
        if frame.shape[1] != len(self.covariate_code_.columns) or not set(numeric) <= set(
            frame.select_dtypes("number")
        ):
            raise InputError("Give the same covariates as were given to fit.")
        c = self.covariate_code_.encode(frame)
        sources, targets = self._codes(groups, len(x), "groups"), self._codes(target, len(x), "target")
        rng = np.random.default_rng(self.random_state) if self.stochastic else None
        moved = np.empty(x.shape)
        for source, goal in np.unique(np.column_stack([sources, targets]), axis=0):
            if not self.cfr_.comparable[source, goal]:
                raise InputError(f"The covariates tell {listing(self.groups_[[source, goal]])} apart completely.")
            in_move = (sources == source) & (targets == goal)
            moved[in_move] = self.cfr_.move(x[in_move], c[in_move], source, goal, rng)
        return moved

    def _codes(self, groups: ArrayLike | None, rows: int, name: str) -> np.ndarray:
        column = _column(groups, rows, name)
        codes = pd.Index(self.groups_).get_indexer(column)
        if (codes < 0).any():
            raise InputError(
                f"{listing(set(column[codes < 0]))} was not fitted. The groups are {listing(self.groups_)}."
            )
        return np.asarray(codes)
