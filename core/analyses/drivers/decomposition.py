"""The `drivers` table: the model to explain, and the Shapley decomposition of each group's gap in its score."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...disparity.rates import plain_rate
from ...errors import counted
from ...models.evidence import Evidence
from ...models.external.batch_client import RECHECK_BUDGET
from ...progress import Progress, within
from ...results.result import Result
from ...stats.counts import Counts
from ...stats.intervals import Estimate
from ...stats.paired import Mean
from ..edits.plan import edit_plan, has_edits
from .shapley import MIN_ROWS, MOST_GROUPS, Walks, shapley_values

UNEXPLAINED = "(unexplained)"
_MOST_FITTED = 20_000


@dataclass(frozen=True, eq=False)
class ExplainedModel:
    """A model that `ask` runs on frames like `inputs`, and its `scores` for the rows: a column for each class reported.

    A stand-in has the `real` scores or decisions that it imitates, which are what the parts must add up to.
    """

    description: str
    measure: str
    inputs: pd.DataFrame
    ask: Callable[[pd.DataFrame], np.ndarray]
    scores: np.ndarray
    real: np.ndarray | None = None


def scorer_walks(evidence: Evidence, _: Progress) -> list[Walks] | None:
    """The walks that the user's scorer will be sent. None without a scorer, or if they would exceed its budget."""
    settings = evidence.settings
    if not (evidence.external and settings.features and settings.wants_counterfactuals):
        return None
    walks = _walks(evidence, evidence.order, evidence.inputs.shape[1])
    if settings.budget:
        trials = evidence.fitted(edit_plan).trials if has_edits(settings) else []
        frames = [*evidence.scorer_requests.values(), *(trial.inputs for trial in trials), *_steps(evidence, walks)]
        if (
            evidence.external.sent_in_trials + len(pd.concat(frames).drop_duplicates()) + RECHECK_BUDGET
            > settings.budget
        ):
            return None
    return walks


def asks(evidence: Evidence, progress: Progress) -> list[pd.DataFrame]:
    walks = evidence.fitted(scorer_walks, progress)
    return _steps(evidence, walks or [])


def _steps(evidence: Evidence, walks: list[Walks]) -> list[pd.DataFrame]:
    return [walk.steps(evidence.inputs[evidence.as_read.kept], group) for walk in walks for group in walk.ends]


def _walks(evidence: Evidence, usable: np.ndarray, features: int) -> list[Walks]:
    settings = evidence.settings
    drawn = (Walks.drawn(evidence.as_read, name, usable, features, settings.seed) for name in settings.protected)
    return list(filter(None, drawn))


def drivers(evidence: Evidence, settings: Any, progress: Progress) -> Result:
    walks, notices = evidence.fitted(scorer_walks, progress), list[str]()
    if walks is None:
        explained = _explained_model(evidence, progress)
        used = evidence.model().inputs.rows
        walks = _walks(evidence, used[~np.isnan(explained.scores[used, 0])], explained.inputs.shape[1])
    else:
        explained = _explained_scorer(evidence)
    records: list[dict[str, Any]] = []
    for done, walk in enumerate(walks):
        records += _decompose(
            evidence, explained, walk, within(progress, "Splitting the gap", done, len(walks)), notices
        )
    groups = sum(len(evidence.rows.attributes[name].names) - 1 for name in settings.protected)
    if missing := groups - len({(record["attribute"], record["group"]) for record in records}):
        notices.append(
            f"The gaps of {counted(missing, 'group')} are not split among the features. That takes {MIN_ROWS} rows, a "
            f"place among an attribute's {MOST_GROUPS} largest groups, and no more than a few hundred features."
        )
    return Result({"drivers": pd.DataFrame(records)} if records else {}, tuple(dict.fromkeys(notices)))


def _explained_scorer(evidence: Evidence) -> ExplainedModel:
    external, rows, answers = evidence.external, evidence.rows, evidence.answered()
    assert external is not None
    assert answers is not None

    def ask(inputs: pd.DataFrame) -> np.ndarray:
        return external.answers(inputs).probabilities[:, rows.reported]

    scores = answers.probabilities[rows.kept][:, rows.reported]
    return ExplainedModel(external.client.backend.description, "probability", evidence.inputs[rows.kept], ask, scores)


def _explained_model(evidence: Evidence, progress: Progress) -> ExplainedModel:
    """The user's model, the one trained here, or a stand-in. A column of scores gets boosted trees as its stand-in."""
    model, rows = evidence.model(progress), evidence.rows
    fold, features, used = model.folds[0], model.inputs.features, model.inputs.rows
    assert features is not None
    assert fold.scorer.code is not None
    code, inputs = fold.scorer.code, features.set_axis(used).reindex(range(len(rows)))

    def build(
        description: str, measure: str, predict: Callable[[np.ndarray], np.ndarray], known: np.ndarray
    ) -> ExplainedModel:
        scores = np.full((len(rows), known.shape[1]), np.nan)
        scores[used] = known
        return ExplainedModel(description, measure, inputs, lambda frame: predict(code.encode(frame)), scores)

    is_stand_in = model.summary["kind"] == "stand-in"
    if is_stand_in and rows.score is not None and (fitted := ~np.isnan(rows.score[used])).sum() >= MIN_ROWS:
        from sklearn.ensemble import HistGradientBoostingRegressor

        train = np.random.default_rng(evidence.settings.seed).permutation(np.flatnonzero(fitted))[:_MOST_FITTED]
        trees = HistGradientBoostingRegressor(max_iter=60, early_stopping=False, random_state=0)
        trees.fit(fold.x[train], rows.score[used][train], model.design[train].weights)
        name = f"the score '{evidence.settings.score}'" if evidence.settings.score else "your model"
        description = f"a stand-in for {name} (boosted trees over the features, fitted on {counted(len(train))})"
        is_probability = np.nanmin(rows.score) >= 0 and np.nanmax(rows.score) <= 1
        known = np.where(fitted, trees.predict(fold.x), np.nan)[:, None]
        explained = build(
            description, "probability" if is_probability else "score", lambda x: trees.predict(x)[:, None], known
        )
        return replace(explained, real=rows.score[:, None])
    probs = model.probabilities[:, rows.reported]
    explained = build(model.summary["description"], "probability", lambda x: fold.predict(x)[:, rows.reported], probs)
    if is_stand_in and rows.prediction is not None:
        real = np.where(rows.prediction[:, None] < 0, np.nan, rows.prediction[:, None] == rows.reported)
        return replace(explained, measure="rate", real=real)
    return explained


def _reference(evidence: Evidence, walks: Walks) -> str:
    """The reference group, chosen as in the findings on selection rates."""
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


def _decompose(
    evidence: Evidence, explained: ExplainedModel, walks: Walks, progress: Progress, notices: list[str]
) -> Iterator[dict[str, Any]]:
    """Rows of `drivers` for one attribute. With several classes, each group gets the class of its widest gap."""
    rows, reference, scores = evidence.rows, _reference(evidence, walks), explained.scores
    groups, real = rows.attributes[walks.attribute], scores if explained.real is None else explained.real
    known, design = ~np.isnan(scores + real).any(1), rows.design.for_fitting()
    members = {name: known & (groups.codes == groups.names.index(name)) for name in walks.ends}

    def gap_in(values: np.ndarray, group: str) -> Mean:
        first, second = (Mean.of(np.nan_to_num(values), design, members[name]) for name in (group, reference))
        return first - second

    base = explained.ask(walks.steps(explained.inputs, reference))
    for done, group in enumerate(name for name in walks.ends if name != reference):
        progress("", done / len(walks.ends))
        answers = explained.ask(walks.steps(explained.inputs, group))
        class_ = int(np.nan_to_num([abs(gap_in(column, group).value) for column in real.T]).argmax())
        differences = walks.parts(answers[:, class_]) - walks.parts(base[:, class_])
        if not (complete := ~np.isnan(differences).any(1)).all():
            notices.append("The drivers leave out the mixtures of two rows that your model did not answer.")
        if complete.sum() < MIN_ROWS or not (members[group].any() and members[reference].any()):
            continue
        gap, size = gap_in(real[:, class_], group), min(design[members[name]].size for name in (group, reference))
        model_gap = gap_in(scores[:, class_], group)
        parts = shapley_values(differences[complete], model_gap.value, size)
        estimates: list[tuple[str, Estimate]] = [
            (str(name), parts[index]) for index, name in enumerate(explained.inputs)
        ]
        estimates += [] if explained.real is None else [(UNEXPLAINED, (gap - model_gap).estimate())]
        keys = {"attribute": walks.attribute, "group": group, "reference": reference}
        keys["class"] = rows.classes[rows.reported[class_]]
        about = {"of": explained.measure, "model": explained.description, "n": complete.sum()}
        about = gap.estimate().floats("gap") | about
        yield from (keys | {"feature": name} | part.floats() | about for name, part in estimates)
