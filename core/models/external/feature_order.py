"""A model that takes its features by position: show the order, and look in the table for signs that it is wrong."""

from collections.abc import Callable, Sequence
from itertools import combinations, islice, permutations

import numpy as np
import pandas as pd
import scipy

from ...data.rows import Rows
from ...errors import InputError, Notice, listing
from ..scorer import Answers
from .scorer import ExternalScorer

_SAMPLE, _MIN_PER_CLASS, _MAX_ORDERS = 500, 30, 120
_REPRODUCES, _MISSES = 0.98, 0.9
_GOOD_AUC, _POOR_AUC, _INVERTED_AUC = 0.8, 0.6, 0.3


def order_notice(features: Sequence[str]) -> Notice:
    return Notice(
        f"Your model does not name its columns, so it gets them in this order: {listing(features, len(features))}. "
        "Confirm that it was fitted on that order.",
        "features",
    )


def check_order(external: ExternalScorer, rows: Rows, shuffled: np.ndarray, header: Sequence[str]) -> list[str]:
    """Notices of the order in which a scorer gets its features, if it takes them by position.

    It is tried on the first of the `shuffled` positions in `rows`.
    """
    if not external.client.backend.is_positional or external.inputs.shape[1] < 2:
        return []
    inputs, sample = external.inputs[rows.kept], shuffled[:_SAMPLE]

    def ask(trial: pd.DataFrame) -> Answers:
        return external.in_audit_classes(external.client.score_uncached(trial.reset_index(drop=True)))

    is_free = external.settings.budget is None  # A budget is kept for the audit itself.
    return [order_notice(list(inputs)), *(_compare_orders(ask, inputs, rows, sample, header) if is_free else ())]


def _compare_orders(
    ask: Callable[[pd.DataFrame], Answers], inputs: pd.DataFrame, rows: Rows, sample: np.ndarray, header: Sequence[str]
) -> list[str]:
    """Refuses an order if another reproduces the table's decisions or scores, or if it alone inverts the outcomes.

    A model may just be poor, so a better fit to the true outcomes is otherwise only a notice.
    """
    inputs, given = inputs.iloc[sample], tuple(inputs)
    prediction, score, label = (
        None if column is None else column[sample] for column in (rows.prediction, rows.score, rows.label)
    )

    def fit(order: tuple[str, ...]) -> np.ndarray:
        """The agreement with the decisions, the rank correlation with the scores and the AUC, or NaN."""
        try:
            answers = ask(inputs[list(order)].set_axis(given, axis=1))
        except (ValueError, TypeError):  # The model cannot read the columns in this order.
            return np.full(3, np.nan)
        proba, decided = answers.probabilities, answers.decided
        scores = proba[:, rows.high_class]
        return np.array([_agreement(decided, prediction), _correlation(scores, score), _auc(proba, label)])

    if prediction is None and score is None and label is None:
        return []
    current = fit(given)
    is_poor = np.r_[current[:2] < _MISSES, current[2] < _POOR_AUC]
    if (current[:2] >= _REPRODUCES).any() or not is_poor.any():
        return []
    orders = _other_orders(given, header)
    fits = np.nan_to_num([fit(order) for order in orders])
    # Of orders that decide alike, the one that fits best in the other ways is named.
    is_proven = ((fits[:, :2] >= _REPRODUCES) & is_poor[:2]).any(1)
    if is_proven.any():
        raise InputError(
            f"Your model does not name its columns. In the order {_listed(given)} it does not give the table's own "
            f"decisions or scores, and in the order {_listed(orders[(fits.sum(1) * is_proven).argmax()])} it does. "
            "Give the features in the order in which it was fitted (--features)."
        )
    if not is_poor[2] or fits[best := fits[:, 2].argmax(), 2] < _GOOD_AUC:
        return []
    finding = (
        f"Your model has an AUC of {current[2]:.2f} with its features in the order {_listed(given)}, and of "
        f"{fits[best, 2]:.2f} in the order {_listed(orders[best])}."
    )
    if current[2] < _INVERTED_AUC:
        raise InputError(
            f"{finding} Give them in the order in which it was fitted (--features). If you have, its classes are the "
            "wrong way round: pair them with the table's (--model-classes)."
        )
    return [Notice(f"{finding} If it was fitted on the second, every figure here is wrong.", "features")]


def _listed(order: Sequence[str]) -> str:
    return listing(order, len(order))


def _other_orders(given: tuple[str, ...], header: Sequence[str]) -> list[tuple[str, ...]]:
    """All of them for up to five features. For more: the table's, the alphabet's, the reverse, and single swaps."""
    swaps = (
        tuple({first: second, second: first}.get(name, name) for name in given)
        for first, second in combinations(given, 2)
    )
    likely = [tuple(name for name in header if name in given), tuple(sorted(given)), given[::-1]]
    orders = [*likely, *islice(permutations(given) if len(given) <= 5 else swaps, _MAX_ORDERS)]
    return [order for order in dict.fromkeys(orders) if order != given]


def _has_two_classes(classes: np.ndarray) -> bool:
    return bool((np.bincount(classes) >= _MIN_PER_CLASS).sum() >= 2)


def _agreement(decided: np.ndarray, recorded: np.ndarray | None) -> float:
    """Balanced accuracy against the recorded decisions, so that always giving the commonest does not agree."""
    if recorded is None or not _has_two_classes(recorded[known := (decided >= 0) & (recorded >= 0)]):
        return np.nan
    return float(pd.Series(decided == recorded)[known].groupby(recorded[known]).mean().mean())


def _correlation(predicted: np.ndarray, score: np.ndarray | None) -> float:
    """Spearman's correlation, or NaN with too few rows or a constant `score`."""
    if score is None or (known := ~np.isnan(predicted + score)).sum() < 2 * _MIN_PER_CLASS or not np.ptp(score[known]):
        return np.nan
    ranks = map(scipy.stats.rankdata, (predicted[known], score[known]))
    return np.corrcoef(*ranks)[0, 1] if np.ptp(predicted[known]) else 0.0


def _auc(proba: np.ndarray, label: np.ndarray | None) -> float:
    """The macro average of one-vs-rest AUCs, over the classes that have enough rows."""
    from sklearn.metrics import roc_auc_score

    if label is None or not _has_two_classes(label[known := (label >= 0) & ~np.isnan(proba[:, 0])]):
        return np.nan
    common = np.flatnonzero(np.bincount(label[known]) >= _MIN_PER_CLASS)
    return float(np.mean([roc_auc_score(label[known] == code, proba[known, code]) for code in common]))
