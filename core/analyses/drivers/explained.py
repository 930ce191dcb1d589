"""Whose score is split, and the `drivers` table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...disparity.rates import plain_rate
from ...errors import counted
from ...models.evidence import Evidence
from ...models.outside.asking import TWICE
from ...progress import Progress, within
from ...results.result import Result
from ...stats.counts import Counts
from ...stats.intervals import Estimate
from ...stats.paired import Mean
from ..edits.plan import edit_plan, has_edits
from .walks import FEWEST, MOST_GROUPS, Walks, shares

UNEXPLAINED = "(unexplained)"
_MOST_FITTED = 20_000


@dataclass(frozen=True, eq=False)
class Explained:
    """A model that `ask` runs on frames like `inputs`, and its `scores` for the rows: a column for each class reported.

    A stand-in has the `real` scores or decisions that it imitates, which are what the parts must add up to.
    """

    description: str
    of: str
    inputs: pd.DataFrame
    ask: Callable[[pd.DataFrame], np.ndarray]
    scores: np.ndarray
    real: np.ndarray | None = None


def scorer_walks(evidence: Evidence, _: Progress) -> list[Walks] | None:
    """Those that the scorer will be asked about. None if it has none, or if they would pass its budget."""
    settings = evidence.settings
    if not (evidence.outside and settings.features and settings.wants_counterfactuals):
        return None
    walks = _walks(evidence, evidence.order, evidence.inputs.shape[1])
    if settings.budget:
        trials = evidence.fitted(edit_plan).trials if has_edits(settings) else []
        frames = [*evidence.questions.values(), *(own.inputs for own in trials), *_steps(evidence, walks)]
        if evidence.outside.sent_in_trials + len(pd.concat(frames).drop_duplicates()) + TWICE > settings.budget:
            return None
    return walks


def asks(evidence: Evidence, progress: Progress) -> list[pd.DataFrame]:
    walks = evidence.fitted(scorer_walks, progress)
    return _steps(evidence, walks or [])


def _steps(evidence: Evidence, walks: list[Walks]) -> list[pd.DataFrame]:
    return [own.steps(evidence.inputs[evidence.as_read.kept], group) for own in walks for group in own.ends]


def _walks(evidence: Evidence, usable: np.ndarray, features: int) -> list[Walks]:
    settings = evidence.settings
    drawn = (Walks.drawn(evidence.as_read, name, usable, features, settings.seed) for name in settings.protected)
    return list(filter(None, drawn))


def drivers(evidence: Evidence, settings: Any, progress: Progress) -> Result:
    walks, notices = evidence.fitted(scorer_walks, progress), list[str]()
    if walks is None:
        explained = _of_the_model(evidence, progress)
        used = evidence.model().inputs.rows
        walks = _walks(evidence, used[~np.isnan(explained.scores[used, 0])], explained.inputs.shape[1])
    else:
        explained = _of_the_scorer(evidence)
    records: list[dict[str, Any]] = []
    for done, own in enumerate(walks):
        records += _split(evidence, explained, own, within(progress, "Splitting the gap", done, len(walks)), notices)
    groups = sum(len(evidence.rows.attributes[name].names) - 1 for name in settings.protected)
    if missing := groups - len({(own["attribute"], own["group"]) for own in records}):
        notices.append(
            f"The gaps of {counted(missing, 'group')} are not split among the features. That takes {FEWEST} rows, a "
            f"place among an attribute's {MOST_GROUPS} largest groups, and no more than a few hundred features."
        )
    return Result({"drivers": pd.DataFrame(records)} if records else {}, tuple(dict.fromkeys(notices)))


def _of_the_scorer(evidence: Evidence) -> Explained:
    outside, rows, answers = evidence.outside, evidence.rows, evidence.answered()
    assert outside is not None
    assert answers is not None

    def ask(inputs: pd.DataFrame) -> np.ndarray:
        return outside.answers(inputs).chances[:, rows.reported]

    scores = answers.chances[rows.kept][:, rows.reported]
    return Explained(outside.asker.backend.description, "probability", evidence.inputs[rows.kept], ask, scores)


def _of_the_model(evidence: Evidence, progress: Progress) -> Explained:
    """The user's own, the one trained here, or a stand-in. A column of scores gets a stand-in of its own."""
    model, rows = evidence.model(progress), evidence.rows
    fold, features, used = model.folds[0], model.inputs.features, model.inputs.rows
    assert features is not None
    assert fold.scorer.code is not None
    code, inputs = fold.scorer.code, features.set_axis(used).reindex(range(len(rows)))

    def of(description: str, what: str, predict: Callable[[np.ndarray], np.ndarray], known: np.ndarray) -> Explained:
        scores = np.full((len(rows), known.shape[1]), np.nan)
        scores[used] = known
        return Explained(description, what, inputs, lambda frame: predict(code.encode(frame)), scores)

    is_stand_in = model.summary["kind"] == "stand-in"
    if is_stand_in and rows.score is not None and (fitted := ~np.isnan(rows.score[used])).sum() >= FEWEST:
        from sklearn.ensemble import HistGradientBoostingRegressor

        train = np.random.default_rng(evidence.settings.seed).permutation(np.flatnonzero(fitted))[:_MOST_FITTED]
        trees = HistGradientBoostingRegressor(max_iter=60, early_stopping=False, random_state=0)
        trees.fit(fold.x[train], rows.score[used][train], model.design[train].weights)
        name = f"the score '{evidence.settings.score}'" if evidence.settings.score else "your model"
        description = f"a stand-in for {name} (boosted trees over the features, fitted on {counted(len(train))})"
        is_chance = np.nanmin(rows.score) >= 0 and np.nanmax(rows.score) <= 1
        known = np.where(fitted, trees.predict(fold.x), np.nan)[:, None]
        found = of(description, "probability" if is_chance else "score", lambda x: trees.predict(x)[:, None], known)
        return replace(found, real=rows.score[:, None])
    chances = model.probabilities[:, rows.reported]
    found = of(model.summary["description"], "probability", lambda x: fold.predict(x)[:, rows.reported], chances)
    if is_stand_in and rows.prediction is not None:
        real = np.where(rows.prediction[:, None] < 0, np.nan, rows.prediction[:, None] == rows.reported)
        return replace(found, of="rate", real=real)
    return found


def _reference(evidence: Evidence, walks: Walks) -> str:
    """As in the findings on selection rates."""
    rows, decided = evidence.rows, evidence.decided
    groups = rows.attributes[walks.attribute]
    is_walked = np.isin(groups.names, list(walks.ends))
    if (given := rows.references.get(walks.attribute)) is not None and is_walked[given]:
        return groups.names[given]
    if rows.positive is None:
        return groups.names[int((groups.sizes * is_walked).argmax())]
    counts = Counts.of(groups.codes, decided.prediction, None, rows.design, (len(groups.names), len(rows.classes)))
    rate = counts.rate("selection_rate", rows.positive).without(~is_walked)
    (base,) = plain_rate("selection_rate", rate, evidence.settings.adverse).default_reference(rate.rows[None] > 0)
    return groups.names[base] if rate.rows.any() else next(iter(walks.ends))


def _split(
    evidence: Evidence, explained: Explained, walks: Walks, progress: Progress, notices: list[str]
) -> Iterator[dict[str, Any]]:
    """With several classes, each group's is the one in which its gap is widest."""
    rows, reference, scores = evidence.rows, _reference(evidence, walks), explained.scores
    groups, real = rows.attributes[walks.attribute], scores if explained.real is None else explained.real
    known, design = ~np.isnan(scores + real).any(1), rows.design.for_fitting()
    members = {name: known & (groups.codes == groups.names.index(name)) for name in walks.ends}

    def gap_in(values: np.ndarray, group: str) -> Mean:
        first, second = (Mean.of(np.nan_to_num(values), design, members[own]) for own in (group, reference))
        return first - second

    base = explained.ask(walks.steps(explained.inputs, reference))
    for done, group in enumerate(own for own in walks.ends if own != reference):
        progress("", done / len(walks.ends))
        answers = explained.ask(walks.steps(explained.inputs, group))
        class_ = int(np.nan_to_num([abs(gap_in(own, group).value) for own in real.T]).argmax())
        differences = walks.parts(answers[:, class_]) - walks.parts(base[:, class_])
        if not (whole := ~np.isnan(differences).any(1)).all():
            notices.append("The drivers leave out the mixtures of two rows that your model did not answer.")
        if whole.sum() < FEWEST or not (members[group].any() and members[reference].any()):
            continue
        gap, size = gap_in(real[:, class_], group), min(design[members[own]].size for own in (group, reference))
        own = gap_in(scores[:, class_], group)
        parts = shares(differences[whole], own.value, size)
        found: list[tuple[str, Estimate]] = [(str(name), parts[at]) for at, name in enumerate(explained.inputs)]
        found += [] if explained.real is None else [(UNEXPLAINED, (gap - own).estimate())]
        who = {"attribute": walks.attribute, "group": group, "reference": reference}
        who["class"] = rows.classes[rows.reported[class_]]
        about = gap.estimate().floats("gap") | {"of": explained.of, "model": explained.description, "n": whole.sum()}
        yield from (who | {"feature": name} | part.floats() | about for name, part in found)
