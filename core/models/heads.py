"""The classifiers that are trained here: a logistic head, or a small MLP."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..data.vectors import row_mean, rowwise
from ..errors import counted
from ..stats.design import Design
from .versions import fit_epoch

_INVERSE_PENALTIES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_PATIENCE = 5
_MIN_GAIN = 0.002  # In the mean log loss.
_LARGE_CELLS = 20_000_000
_FEWEST_SAMPLED = 20_000


@dataclass(frozen=True, eq=False)
class Head:
    """Affine layers with ReLU between them, and one logit for each class."""

    layers: Sequence[tuple[np.ndarray, np.ndarray]]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(array.tobytes() for layer in self.layers for array in layer)).hexdigest()

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        weights, bias = self.layers[0]
        return self._from_first_layer(x @ weights + bias)

    def predict_moved(self, x: np.ndarray, steps: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """The probabilities of x + steps @ basis.T, which is never formed. `steps` may have more axes in front."""
        weights, bias = self.layers[0]
        return self._from_first_layer(steps @ (basis.T @ weights) + (x @ weights + bias))

    def _from_first_layer(self, outputs: np.ndarray) -> np.ndarray:
        """The probabilities, from the outputs of the first layer."""
        for weights, bias in self.layers[1:]:
            outputs = np.maximum(outputs, 0) @ weights + bias
        # With the classes first, NumPy works along the many rows and not across the few classes.
        return np.ascontiguousarray(softmax(np.ascontiguousarray(outputs.T), axis=0).T)


def train_head(
    x: np.ndarray,
    y: np.ndarray,
    design: Design,
    classes: int,
    fit: np.ndarray,
    check: np.ndarray,
    kind: str,
    seed: int,
    refit: bool = True,
    notices: list[str] | None = None,
    probing: bool = False,
    max_epochs: int = 300,
) -> Head:
    """Train on the rows `fit`; the log loss on the rows `check` picks the penalty or the epoch.

    With `refit`, a logistic head is then fitted on both. A class without training rows gets probability 0.
    A caller that takes `notices` lets the penalty for a large matrix be chosen on a sample. An MLP that is only
    `probing` trains in single precision, and stops once its loss all but stands still.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    large = len(fit) * x.shape[1] > _LARGE_CELLS
    centre = row_mean(lambda rows: x[rows], fit, x, design)
    # One scale for all columns: it makes the penalties fit any encoder, and leaves the geometry as it is.
    scale = float(np.sqrt(row_mean(lambda rows: np.square(x[rows] - centre), fit, x, design).mean())) or 1.0

    def scaled(rows: np.ndarray) -> np.ndarray:
        precision = np.float32 if large or (probing and kind == "mlp") else np.float64
        return rowwise(lambda chunk: ((x[chunk] - centre) / scale).astype(precision, copy=False), rows, x)

    def head(model: LogisticRegression | MLPClassifier) -> Head:
        fitted = (
            zip(model.coefs_, model.intercepts_, strict=True) if kind == "mlp" else [(model.coef_.T, model.intercept_)]
        )
        layers = [(weights.astype(float), bias.astype(float)) for weights, bias in fitted]
        layers[0] = (layers[0][0] / scale, layers[0][1] - centre @ layers[0][0] / scale)
        weights, bias = np.zeros((len(layers[-1][0]), classes)), np.full(classes, -np.inf)
        bias[model.classes_] = 0
        outputs = model.classes_[-len(layers[-1][1]) :]  # With two classes, scikit-learn keeps only the second's logit.
        weights[:, outputs], bias[outputs] = layers[-1]
        return Head([*layers[:-1], (weights, bias)])

    def loss(candidate: Head) -> float:
        proba = rowwise(lambda rows: candidate.predict_proba(x[rows]), check, x)[np.arange(len(check)), y[check]]
        return float(-np.log(np.maximum(proba, 1e-12)) @ design.weight[check])

    present = np.unique(y[fit])
    if len(present) == 1:
        return Head([(np.zeros((x.shape[1], classes)), np.where(np.arange(classes) == present[0], 0, -np.inf))])
    with _quiet():
        if kind == "mlp":
            inputs = scaled(fit)
            network = MLPClassifier(
                (100, 30, 10), batch_size=min(256, len(fit)), random_state=np.random.RandomState(seed)
            )
            epochs: list[tuple[float, Head]] = []
            patience, gain = max(_PATIENCE, 50_000 // len(fit)), probing * _MIN_GAIN * design.weight[check].sum()
            while len(epochs) < max_epochs and _improves([epoch[0] for epoch in epochs], patience, gain):
                candidate = head(fit_epoch(network, inputs, y[fit], design[fit].weights, present))
                epochs.append((loss(candidate), candidate))
            return min(epochs, key=lambda epoch: epoch[0])[1]
        tuning, max_rows = fit, max(_LARGE_CELLS // x.shape[1], _FEWEST_SAMPLED)
        if notices is not None and len(fit) > max_rows:
            tuning = _sample_with_all_classes(fit, y, max_rows, seed)
            notices.append(
                f"The model's penalty was chosen on a random {counted(len(tuning))} of {len(fit):,}. "
                "The model itself is fitted on all of its training rows."
            )
        inputs, model = scaled(tuning), LogisticRegression(max_iter=300, warm_start=True)
        best_loss, best = np.inf, model
        for inverse in _INVERSE_PENALTIES:
            check_loss = loss(head(model.set_params(C=inverse).fit(inputs, y[tuning], design[tuning].weights)))
            if check_loss > best_loss:
                break
            best_loss, best = check_loss, deepcopy(model)
        del inputs
        rows = np.concatenate([fit, check]) if refit else fit
        warm = large and np.isin(y[rows], best.classes_).all()
        best.set_params(max_iter=1_000, warm_start=bool(warm))
        return head(best.fit(scaled(rows), y[rows], design[rows].weights))


def _improves(losses: list[float], patience: int, gain: float) -> bool:
    """Whether the last `patience` epochs have beaten all earlier ones by more than `gain`."""
    return len(losses) <= patience or min(losses[-patience:]) < min(losses[:-patience]) - gain


def _sample_with_all_classes(rows: np.ndarray, y: np.ndarray, size: int, seed: int) -> np.ndarray:
    """About `size` of the rows, with every class among them."""
    shuffled = np.random.default_rng(seed).permutation(rows)
    return np.union1d(shuffled[:size], shuffled[np.unique(y[shuffled], return_index=True)[1]])


@contextmanager
def _quiet() -> Iterator[None]:
    """A head that stops at its iteration limit is still a model, and its held-out accuracy is reported."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield
