"""Find strong proxies: inputs that all but identify a group. Reading one amounts to reading the protected column."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import auc, roc_curve

from ...data.values import Categories
from ...models.inputs import Inputs
from ...stats.design import Design
from ...stats.intervals import auc_interval
from ..proxies.measures import Candidates, feature_scores
from .options import RetrainOptions

_MOST_ROWS, _MIN_ROWS = 20_000, 30
_MIN_AUC = 0.9
_MIN_TPR, _MIN_LIKELIHOOD_RATIO, _MIN_PRECISION = 0.25, 50, 0.9
_COLUMNS = ["attribute", "group", "feature", "value", "low", "high"]


def strong_proxies(
    inputs: Inputs, attributes: dict[str, Categories], rows: np.ndarray, settings: RetrainOptions
) -> pd.DataFrame:
    """Each strong proxy, with the group that it predicts best and its AUC. A text or a vector counts as one feature.

    Scores are cross-fitted on two halves of `rows`.
    """
    rows = np.random.default_rng(settings.seed).permutation(rows)[:_MOST_ROWS]
    records = [
        record
        for name in settings.protected
        for record in _proxies_of(name, attributes[name], rows[attributes[name].codes[rows] >= 0], inputs, settings)
    ]
    table = pd.DataFrame(records, columns=_COLUMNS).sort_values("value", ascending=False, kind="stable")
    return table.drop_duplicates(["attribute", "feature"], ignore_index=True)


def _proxies_of(
    attribute: str, groups: Categories, rows: np.ndarray, inputs: Inputs, settings: RetrainOptions
) -> Iterator[list[object]]:
    members = {name: groups.codes == code for code, name in enumerate(groups.names)}
    members = {name: mask for name, mask in members.items() if _MIN_ROWS <= mask[rows].sum() <= len(rows) - _MIN_ROWS}
    halves, design, scores = np.array_split(rows, 2), inputs.design, defaultdict(list)
    for test, train in (halves, halves[::-1]) if members else ():
        if inputs.features is None:
            scored = _probe_scores(inputs, settings.text or "the vectors", members, train, test)
        else:
            features = inputs.features.drop(columns=settings.protected_columns, errors="ignore")
            scored = feature_scores(features, members, design.weight[train], train, test, None)
        for group, feature, score in scored:
            scores[group, feature].append(score)
    for (group, feature), parts in scores.items():
        if figures := _proxy_auc(members[group][rows], np.concatenate(parts), Design(design.weight[rows])):
            yield [attribute, group, feature, *figures]


def _probe_scores(
    inputs: Inputs, name: str, members: dict[str, np.ndarray], train: np.ndarray, test: np.ndarray
) -> Candidates:
    assert inputs.vectors is not None
    train_x, test_x = inputs.vectors[train].astype(float), inputs.vectors[test]
    for group, mask in members.items():
        probe = RidgeClassifier(float(train_x.var(0).sum()) or 1.0).fit(
            train_x, mask[train], inputs.design[train].weights
        )
        yield group, name, probe.decision_function(test_x)


def _proxy_auc(member: np.ndarray, score: np.ndarray, design: Design) -> tuple[float, ...]:
    """The AUC and its interval, if it is high or a threshold finds a quarter of the group almost alone; else ()."""
    fpr, tpr, _ = roc_curve(member, score, sample_weight=design.weights)
    area, share, sizes = float(auc(fpr, tpr)), design.mean(member), (design[member].size, design[~member].size)
    fpr = fpr + 1 / sizes[1]
    isolates = (
        (tpr >= _MIN_TPR)
        & (tpr >= _MIN_LIKELIHOOD_RATIO * fpr)
        & (share * tpr >= _MIN_PRECISION * (share * tpr + (1 - share) * fpr))
    )
    return (area, *auc_interval(area, *sizes)) if area >= _MIN_AUC or isolates.any() else ()
