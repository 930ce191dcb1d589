"""The classifiers that are trained here: a logistic head, or a small MLP."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

_INVERSE_PENALTIES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_PATIENCE = 5


@dataclass(frozen=True, eq=False)
class Head:
    """Affine layers with ReLU between them, and one logit for each class."""

    layers: Sequence[tuple[np.ndarray, np.ndarray]]

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        for weights, bias in self.layers[:-1]:
            x = np.maximum(x @ weights + bias, 0)
        weights, bias = self.layers[-1]
        return np.asarray(softmax(x @ weights + bias, axis=1))


def train_head(
    x: np.ndarray,
    y: np.ndarray,
    classes: int,
    fit: np.ndarray,
    check: np.ndarray,
    kind: str,
    seed: int,
    refit: bool = True,
) -> Head:
    """Train on the rows `fit`; the log loss on the rows `check` picks the penalty or the epoch.

    With `refit`, a logistic head is then fitted on both. A class without training rows gets probability 0.
    """
    centre = x[fit].mean(0, dtype=np.float64)
    # One scale for all columns: it makes the penalties fit any encoder, and leaves the geometry as it is.
    scale = float(np.sqrt(x[fit].var(0, dtype=np.float64).mean())) or 1.0

    def scaled(rows: np.ndarray) -> np.ndarray:
        return np.asarray((x[rows] - centre) / scale)

    def head(model: LogisticRegression | MLPClassifier) -> Head:
        own = (
            zip(model.coefs_, model.intercepts_, strict=True) if kind == "mlp" else [(model.coef_.T, model.intercept_)]
        )
        layers = [(weights.copy(), bias.copy()) for weights, bias in own]
        layers[0] = (layers[0][0] / scale, layers[0][1] - centre @ layers[0][0] / scale)
        weights, bias = np.zeros((len(layers[-1][0]), classes)), np.full(classes, -np.inf)
        bias[model.classes_] = 0
        outputs = model.classes_[-len(layers[-1][1]) :]  # With two classes, scikit-learn keeps only the second's logit.
        weights[:, outputs], bias[outputs] = layers[-1]
        return Head([*layers[:-1], (weights, bias)])

    def loss(candidate: Head) -> float:
        chances = candidate.predict_proba(x[check])[np.arange(len(check)), y[check]]
        return float(-np.log(np.maximum(chances, 1e-12)).sum())

    present = np.unique(y[fit])
    if len(present) == 1:
        return Head([(np.zeros((x.shape[1], classes)), np.where(np.arange(classes) == present[0], 0, -np.inf))])
    inputs = scaled(fit)
    with _quiet():
        if kind == "mlp":
            network = MLPClassifier(
                (100, 30, 10), batch_size=min(256, len(fit)), random_state=np.random.RandomState(seed)
            )
            epochs: list[tuple[float, Head]] = []
            patience = max(_PATIENCE, 50_000 // len(fit))
            while len(epochs) < 300 and (not epochs or len(epochs) - np.argmin([one[0] for one in epochs]) <= patience):
                candidate = head(network.partial_fit(inputs, y[fit], classes=present))
                epochs.append((loss(candidate), candidate))
            return min(epochs, key=lambda one: one[0])[1]
        model = LogisticRegression(max_iter=300, warm_start=True)
        best = np.inf, _INVERSE_PENALTIES[0]
        for inverse in _INVERSE_PENALTIES:
            tried = loss(head(model.set_params(C=inverse).fit(inputs, y[fit])))
            if tried > best[0]:
                break
            best = tried, inverse
        rows = np.concatenate([fit, check]) if refit else fit
        return head(LogisticRegression(C=best[1], max_iter=1_000).fit(scaled(rows), y[rows]))


@contextmanager
def _quiet() -> Iterator[None]:
    """A head that stops at its iteration limit is still a model, and its held-out accuracy is reported."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield
