"""Proxies: the single features, or words, that best predict a protected group on held-out rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from ...data.values import Categories
from ...stats.design import Design
from ...stats.intervals import auc_interval

SHOWN = 10
_COLUMNS = ["attribute", "group", "kind", "proxy", "n", "value", "low", "high", "holders"]
_FEWEST = 5
_PRIOR_ROWS = 10


def proxy_table(
    attribute: str,
    groups: Categories,
    design: Design,
    train: np.ndarray,
    test: np.ndarray,
    inputs: pd.DataFrame | np.ndarray,
    person: np.ndarray | None = None,
) -> pd.DataFrame:
    """For each group against the rest, the AUC on `test` of the proxies that do best on `train`.

    `inputs` holds typed features, or texts, and any `person` tells whose a row is. Choosing on one part and measuring
    on the other keeps a lucky proxy from looking good. `holders` counts those of the group who used a word.
    """
    train, test = (part[groups.codes[part] >= 0] for part in (train, test))
    members = {name: groups.codes == position for position, name in enumerate(groups.names)}
    members = {
        name: own
        for name, own in members.items()
        if all(_FEWEST <= own[part].sum() <= len(part) - _FEWEST for part in (train, test))
    }
    kind, candidates = ("feature", feature_scores) if isinstance(inputs, pd.DataFrame) else ("word", _words)
    records, tested = [], design[test]
    sizes = {group: (tested[own[test]].size, tested[~own[test]].size) for group, own in members.items()}
    for group, proxy, score in candidates(inputs, members, design.weight[train], train, test) if members else ():
        holders = np.nan
        if kind == "word":
            users, score = np.flatnonzero(members[group] & (score > 0)), score[test]
            holders = len(users if person is None else np.unique(person[users]))
        area = _area(members[group][test], score, tested.weight)
        records.append([attribute, group, kind, proxy, len(test), area, *auc_interval(area, *sizes[group]), holders])
    return pd.DataFrame(records, columns=_COLUMNS).sort_values("value", ascending=False, kind="stable")


def _area(member: np.ndarray, score: np.ndarray, weight: np.ndarray) -> float:
    """The AUC: how often a member's score is above another row's, with a tie as half."""
    level = pd.factorize(score, sort=True)[0]
    inside, outside = (np.bincount(level, weight * own) for own in (member, ~member))
    return min(float(inside @ (np.cumsum(outside) - outside / 2) / (inside.sum() * outside.sum())), 1.0)


Candidates = Iterator[tuple[str, str, np.ndarray]]


def feature_scores(
    features: pd.DataFrame,
    members: dict[str, np.ndarray],
    weight: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    most: int | None = SHOWN,
) -> Candidates:
    """A feature predicts the group's share among the training rows with its value, or in its decile."""
    bins = {name: _bins(column, train) for name, column in features.items()}
    trained = {name: (own := code[train], np.bincount(own, weight, code.max() + 1)) for name, code in bins.items()}
    for group, own in members.items():
        inside = np.flatnonzero(own[train])
        overall, shares, strength = weight[inside].sum() / weight.sum(), {}, {}
        for name, (code, rows) in trained.items():
            hits = np.bincount(code[inside], weight[inside], len(rows))
            shares[name] = (hits + _PRIOR_ROWS * overall) / (rows + _PRIOR_ROWS)
            strength[name] = rows @ np.abs(shares[name] - overall)
        for name in sorted(strength, key=lambda name: -strength[name])[:most]:
            yield group, str(name), shares[name][bins[name][test]]


def _bins(column: pd.Series, train: np.ndarray) -> np.ndarray:
    """A number for each row's value or decile, and 0 for a blank."""
    if column.dtype != float:
        return np.asarray(pd.factorize(column)[0] + 1)
    values = column.to_numpy()
    blank = np.isnan(values)
    if len(np.unique(values[~blank])) > 20 and len(known := values[train[~blank[train]]]):
        cuts = np.unique(np.quantile(known, np.linspace(0.1, 0.9, 9)))
        values = np.where(blank, np.nan, np.searchsorted(cuts, values))
    return np.asarray(pd.factorize(values)[0] + 1)


def _words(
    texts: np.ndarray, members: dict[str, np.ndarray], weight: np.ndarray, train: np.ndarray, test: np.ndarray
) -> Candidates:
    """A word predicts the group by being present. Its score is for every row."""
    counter = CountVectorizer(binary=True, token_pattern=r"[^\s\d!-/:-@\[-`{-~‘’“”，。]+")
    if not any(map(counter.build_analyzer(), texts[train])):
        return
    used = counter.fit_transform(texts)
    seen, used, words = used[train], used.tocsc(), counter.get_feature_names_out()
    for group, own in members.items():
        inside, outside = weight * own[train], weight * ~own[train]
        lead = inside @ seen / inside.sum() - outside @ seen / outside.sum()
        for word in np.argsort(-lead, kind="stable")[:SHOWN]:
            if lead[word] > 0:
                yield group, str(words[word]), used[:, [word]].toarray().ravel()
