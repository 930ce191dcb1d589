"""MMD-regularised training as a scikit-learn classifier, for use without an audit."""

from numbers import Integral
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ...errors import InputError, listing
from ...models.retrained import fold_scaling
from .recipes import PENALTIES, Kernel, Recipe


class MMDClassifier(ClassifierMixin, BaseEstimator):
    """A network trained on cross-entropy + `strength` · MMD² between the groups' outputs.

    `penalty` is "marginal", for demographic parity, or "conditional", for equalized odds. `hidden` has the widths of
    the hidden layers; with none, the model is logistic. The groups are used in `fit` only, and a penalty cannot do
    without them. It asks for them under scikit-learn's metadata routing; without that, a pipeline takes them as
    `<step>__groups`.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        penalty: str = "marginal",
        strength: float = 1.0,
        hidden: tuple[int, ...] = Recipe.hidden,
        bandwidth: float = Kernel.bandwidth,
        epochs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.penalty = penalty
        self.strength = strength
        self.hidden = hidden
        self.bandwidth = bandwidth
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """A row whose group is blank is trained on, and left out of the penalty."""
        from .training import Sample, train

        if self.penalty not in PENALTIES or not self.strength >= 0 or not self.bandwidth >= 0.05:
            raise InputError(f"Give a penalty of {listing(PENALTIES)}, a strength from 0 and a bandwidth from 0.05.")
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, label = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("There is only one class. Give rows of at least two.")
        group = np.zeros(len(x), int) if groups is None else pd.factorize(np.asarray(groups, dtype=object).ravel())[0]
        if len(group) != len(x):
            raise InputError(f"groups needs one value for each of the {len(x):,} rows.")
        if self.strength and group.max() < 1:
            raise InputError(
                "The penalty compares groups, and fit was given fewer than two. Pass groups=. A search such as "
                "GridSearchCV keeps them for its splitter, unless you call "
                "sklearn.set_config(enable_metadata_routing=True). For no penalty, set strength=0."
            )
        state = self.random_state
        seed = int(state) if isinstance(state, Integral) else int(check_random_state(state).randint(2**31))
        recipe = Recipe(hidden=tuple(self.hidden), kernel=Kernel(self.bandwidth)).with_epochs(self.epochs)
        centre, scale = x.mean(0), np.where(np.ptp(x, axis=0) > 0, x.std(0), 1)
        sample = Sample((x - centre) / scale, label, group, np.arange(len(x)), seed, recipe.ridges[0])
        strengths = np.array([[self.strength * (name == self.penalty) for name in PENALTIES]])
        self.head_ = fold_scaling(train([sample], strengths, len(self.classes_), recipe)[0][0], centre, scale)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.head_.predict_proba(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: ArrayLike) -> np.ndarray:
        decided = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[decided])
