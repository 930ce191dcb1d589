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

    `inputs` holds typed features or texts, and `person` any id of each row's person. Choosing on one part and measuring
    on the other keeps a lucky proxy from looking good. `holders` counts those of the group who used a word.
    """
    train, test = (part[groups.codes[part] >= 0] for part in (train, test))
    members = {name: groups.codes == position for position, name in enumerate(groups.names)}
    members = {
        name: is_member
        for name, is_member in members.items()
        if all(_FEWEST <= is_member[part].sum() <= len(part) - _FEWEST for part in (train, test))
    }
    kind, candidates = ("feature", feature_scores) if isinstance(inputs, pd.DataFrame) else ("word", _word_scores)
    records, tested = [], design[test]
    sizes = {
        group: (tested[is_member[test]].size, tested[~is_member[test]].size) for group, is_member in members.items()
    }
    for group, proxy, score in candidates(inputs, members, design.weight[train], train, test) if members else ():
        holders = np.nan
        if kind == "word":
            users, score = np.flatnonzero(members[group] & (score > 0)), score[test]
            holders = len(users if person is None else np.unique(person[users]))
        auc = _auc(members[group][test], score, tested.weight)
        records.append([attribute, group, kind, proxy, len(test), auc, *auc_interval(auc, *sizes[group]), holders])
    return pd.DataFrame(records, columns=_COLUMNS).sort_values("value", ascending=False, kind="stable")


def _auc(member: np.ndarray, score: np.ndarray, weight: np.ndarray) -> float:
    """The AUC: how often a member's score is above another row's, with a tie as half."""
    level = pd.factorize(score, sort=True)[0]
    inside, outside = (np.bincount(level, weight * mask) for mask in (member, ~member))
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
    """Target encoding: a row scores the group's smoothed share of the training rows with its value, or decile."""
    bins = {name: _bins(column, train) for name, column in features.items()}
    trained = {name: (seen := code[train], np.bincount(seen, weight, code.max() + 1)) for name, code in bins.items()}
    for group, is_member in members.items():
        inside = np.flatnonzero(is_member[train])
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


def _word_scores(
    texts: np.ndarray, members: dict[str, np.ndarray], weight: np.ndarray, train: np.ndarray, test: np.ndarray
) -> Candidates:
    """Each group's most over-used words on `train`, as (group, word, whether each row has it), for every row."""
    counter = CountVectorizer(binary=True, token_pattern=r"[^\s\d!-/:-@\[-`{-~‘’“”，。]+")
    if not any(map(counter.build_analyzer(), texts[train])):
        return
    used = counter.fit_transform(texts)
    seen, used, words = used[train], used.tocsc(), counter.get_feature_names_out()
    for group, is_member in members.items():
        inside, outside = weight * is_member[train], weight * ~is_member[train]
        excess = inside @ seen / inside.sum() - outside @ seen / outside.sum()
        for word in np.argsort(-excess, kind="stable")[:SHOWN]:
            if excess[word] > 0:
                yield group, str(words[word]), used[:, [word]].toarray().ravel()
