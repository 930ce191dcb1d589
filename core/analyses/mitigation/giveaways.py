"""The inputs that all but name a group. A fix that reads one is the protected column in disguise."""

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

_MOST_ROWS, _FEWEST = 20_000, 30
_TELLING_AUC = 0.9
_PART, _ODDS, _PURITY = 0.25, 50, 0.9
_COLUMNS = ["attribute", "group", "feature", "value", "low", "high"]


def giveaways(
    inputs: Inputs, attributes: dict[str, Categories], rows: np.ndarray, settings: RetrainOptions
) -> pd.DataFrame:
    """Each such feature, with the group that it tells best and its AUC. A text or a vector counts as one feature.

    Each half of the `rows` is scored by what the other half shows.
    """
    rows = np.random.default_rng(settings.seed).permutation(rows)[:_MOST_ROWS]
    found = [
        record
        for name in settings.protected
        for record in _of(name, attributes[name], rows[attributes[name].codes[rows] >= 0], inputs, settings)
    ]
    table = pd.DataFrame(found, columns=_COLUMNS).sort_values("value", ascending=False, kind="stable")
    return table.drop_duplicates(["attribute", "feature"], ignore_index=True)


def _of(
    attribute: str, groups: Categories, rows: np.ndarray, inputs: Inputs, settings: RetrainOptions
) -> Iterator[list[object]]:
    members = {name: groups.codes == code for code, name in enumerate(groups.names)}
    members = {name: own for name, own in members.items() if _FEWEST <= own[rows].sum() <= len(rows) - _FEWEST}
    halves, design, scores = np.array_split(rows, 2), inputs.design, defaultdict(list)
    for test, train in (halves, halves[::-1]) if members else ():
        if inputs.features is None:
            scored = _probed(inputs, settings.text or "the vectors", members, train, test)
        else:
            features = inputs.features.drop(columns=settings.protected_columns, errors="ignore")
            scored = feature_scores(features, members, design.weight[train], train, test, None)
        for group, feature, score in scored:
            scores[group, feature].append(score)
    for (group, feature), parts in scores.items():
        if figures := _telling(members[group][rows], np.concatenate(parts), Design(design.weight[rows])):
            yield [attribute, group, feature, *figures]


def _probed(
    inputs: Inputs, name: str, members: dict[str, np.ndarray], train: np.ndarray, test: np.ndarray
) -> Candidates:
    assert inputs.vectors is not None
    seen, unseen = inputs.vectors[train].astype(float), inputs.vectors[test]
    for group, own in members.items():
        probe = RidgeClassifier(float(seen.var(0).sum()) or 1.0).fit(seen, own[train], inputs.design[train].weights)
        yield group, name, probe.decision_function(unseen)


def _telling(member: np.ndarray, score: np.ndarray, design: Design) -> tuple[float, ...]:
    """The AUC and its limits, if that is high or if some values pick out a quarter of the group and hardly another."""
    false, true, _ = roc_curve(member, score, sample_weight=design.weights)
    area, share, sizes = float(auc(false, true)), design.mean(member), (design[member].size, design[~member].size)
    false = false + 1 / sizes[1]
    sure = (true >= _PART) & (true >= _ODDS * false) & (share * true >= _PURITY * (share * true + (1 - share) * false))
    return (area, *auc_interval(area, *sizes)) if area >= _TELLING_AUC or sure.any() else ()
