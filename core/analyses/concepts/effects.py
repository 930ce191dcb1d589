"""Concept effects: how the model's output changes when one concept of its input is set to another value.

A cell is the mean change over the held-out rows that move between two values. The `adjusted` estimator gives the best
grid on CEBaB, though it can overstate a large effect. `means` moves every row by the difference between the two values'
mean vectors: it is closest on single edits, but understates the averages.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pandas as pd

from ...data.vectors import row_mean
from ...errors import InputError, listing
from ...models.evidence import Evidence
from ...models.features import typed_columns
from ...models.model import Model
from ...models.splits import joined_units
from ...progress import Progress, silent, within
from ...results.result import Result, gathered
from ...stats.design import Design
from ...stats.jackknife import BLOCKS
from ..counterfactuals.intervention import Fits, Intervention, covariate_notices, fittable
from ..covariates import Covariates
from .columns import read_concepts
from .edits import edit_pairs, edit_sets
from .scoring import Changes, Outcomes, average_effects, errors

ESTIMATORS = ("adjusted", "paper", "means")
REAL = "real"


@dataclass(frozen=True, eq=False)
class ConceptEffects:
    """Each concept's fit, if two of its values are common enough. `lines` and `design` align with the model's rows."""

    model: Model
    outcomes: Outcomes
    lines: np.ndarray
    design: Design
    interventions: dict[str, Intervention]
    pairs: pd.DataFrame
    result: Result = field(default_factory=Result)

    def real(self, concept: str) -> Changes:
        """The concept's real edits."""
        pairs, probs = self.pairs[self.pairs.concept == concept], self.model.probabilities
        rows, edits, source, target = (pairs[name].to_numpy(int) for name in ("original", "edit", "source", "target"))
        return Changes(rows, source, target, probs[rows], probs[edits])

    def possible(self, concept: str) -> Changes:
        """Every held-out row that has the concept, once for each other value, and as yet unmoved."""
        values = self.interventions[concept].groups
        known = self.model.reported & (values.codes >= 0)
        rows, target = np.nonzero(known[:, None] & (values.codes[:, None] != np.arange(len(values.names))))
        before = self.model.probabilities[rows]
        return Changes(rows, values.codes[rows], target, before, before)

    def cell_rows(self, concept: str, estimator: str, source: str, target: str, edited: bool) -> pd.DataFrame:
        """The rows behind a cell by their line in the file, the most affected first. `edited` keeps those with edits.

        The columns are `from` and `to` (values), and for each outcome `before: <class>`, `after: <class>` and, with
        `edited`, `real: <class>` and the line of the `edit`. The rating's class is blank.
        """
        if concept not in self.interventions or estimator not in ESTIMATORS:
            raise InputError(f"Choose a concept of {listing(self.interventions)} and one of {listing(ESTIMATORS)}.")
        intervention = self.interventions[concept]
        if not {source, target} <= set(names := intervention.groups.names):
            raise InputError(f"The fitted values of '{concept}' are {listing(names)}. Choose two of them.")
        changes = self.real(concept) if edited else self.possible(concept)
        moved = estimated(intervention, [changes], refit=False)[0][estimator]
        in_cell, _ = changes.cell(names.index(source), names.index(target))
        columns = {"from": np.array(names)[changes.source[in_cell]], "to": np.array(names)[changes.target[in_cell]]}
        stages = {"before": changes.before, "after": moved.after} | ({REAL: changes.after} if edited else {})
        for stage, probs in stages.items():
            headings = (f"{stage}: {class_ or ''}" for class_ in self.outcomes.names["class"])
            columns |= dict(zip(headings, self.outcomes(probs[in_cell]).T, strict=True))
        if edited:
            columns["edit"] = self.lines[self.pairs.edit[self.pairs.concept == concept].to_numpy(int)[in_cell]]
        order = np.argsort(-np.abs(moved.after - changes.before)[in_cell].sum(1), kind="stable")
        return pd.DataFrame(columns, index=self.lines[changes.rows[in_cell]]).iloc[order].dropna()


def estimated(
    intervention: Intervention, change_sets: list[Changes], refit: bool = True, progress: Progress = silent
) -> list[dict[str, Changes]]:
    """Each set of changes as each estimator makes them. They are NaN between values that cannot be compared."""
    n_fits = 1 + BLOCKS if refit else 1
    probs = [
        {name: np.full((n_fits, *changes.before.shape), np.nan, "f4") for name in ESTIMATORS} for changes in change_sets
    ]
    for number, fold in enumerate(intervention.model.folds):
        fitted = fold.split.train[intervention.fitted_on.codes[fold.split.train] >= 0]
        centre = tuple(
            row_mean(x.__getitem__, fitted, x, intervention.model.design)[None]
            for x in (fold.x, intervention.covariates.matrix)
        )
        cells = [list(_cells(changes, np.isin(changes.rows, fold.split.report))) for changes in change_sets]
        for done, fit in enumerate(chain([intervention.fits[number]], intervention.jackknife(number) if refit else [])):
            progress("Refitting", (number + done / n_fits) / len(intervention.model.folds))
            for changes, by_estimator, parts in zip(change_sets, probs, cells, strict=True):
                for part, source, target in parts:
                    for name, after in _moved(intervention, fit, number, changes.rows[part], source, target, centre):
                        by_estimator[name][done, part] = after
    return [
        {
            name: replace(changes, after=after[0], refits=after[1:] if refit else None)
            for name, after in by_estimator.items()
        }
        for changes, by_estimator in zip(change_sets, probs, strict=True)
    ]


def _cells(changes: Changes, among: np.ndarray) -> Iterator[tuple[np.ndarray, int, int]]:
    for source, target in np.unique(np.column_stack([changes.source, changes.target])[among], axis=0):
        yield np.flatnonzero(among & (changes.source == source) & (changes.target == target)), source, target


def _moved(
    intervention: Intervention,
    fits: Fits,
    fold: int,
    rows: np.ndarray,
    source: int,
    target: int,
    centre: tuple[np.ndarray, ...],
) -> Iterator[tuple[str, np.ndarray]]:
    yield "paper", intervention.after(fits["paper"], fold, rows, source, target)
    if intervention.comparable("adjusted")[source, target]:
        yield "adjusted", intervention.after(fits["adjusted"], fold, rows, source, target)
        # All values share one mean in V⊥, so the move of the mean row is the difference of their means.
        model = intervention.model.folds[fold]
        step = fits["adjusted"].move(centre[0], centre[1], source, target) - centre[0]
        yield "means", model.predict(model.x[rows] + step)


def concept_effects(evidence: Evidence, progress: Progress) -> ConceptEffects:
    """The label is never held fixed, whatever the direction: the effect on it is what is measured."""
    table, rows, model, settings = evidence.table, evidence.rows, evidence.model(progress), evidence.settings
    notices: list[str] = []
    cells, interventions = model.inputs.cells, {}
    concepts = read_concepts(table, rows, settings, notices)
    held_fixed = typed_columns(table, [name for name in settings.adjust_for if name != settings.label], settings)
    held_fixed = held_fixed.iloc[cells].reset_index(drop=True)
    for name, all_values in concepts.items():
        progress(f"Fitting the concept {name}", 0)
        concepts[name] = values = fittable(name, all_values.take(cells), model, notices)
        if len(values.names) < 2:
            notices.append(f"'{name}' has no effects: fewer than two of its values are common enough to fit.")
            continue
        covariates = Covariates.of(None, "", held_fixed.drop(columns=name, errors="ignore"))
        interventions[name] = Intervention.fit(name, model, values, covariates, settings)
        notices += covariate_notices(interventions[name])
    design, pairs = model.design, pd.DataFrame(columns=["concept", "original", "edit", "source", "target"])
    if settings.edit_set:
        design = replace(
            design, unit=joined_units(edit_sets(table, settings)[cells], design.unit if settings.unit else None)
        )
        pairs = edit_pairs(table, model, concepts, settings, notices)
    effects = ConceptEffects(
        model, Outcomes.of(rows, model), table.frame.index.to_numpy()[cells], design, interventions, pairs
    )
    return replace(effects, result=gathered(_tables(effects, progress), notices))


def _tables(effects: ConceptEffects, progress: Progress) -> Iterator[dict[str, pd.DataFrame]]:
    """`rows` says which rows an effect is over: `all` held-out ones, or the `edited` ones, which have real edits."""
    checked = []
    for done, (name, intervention) in enumerate(effects.interventions.items()):
        real, step = effects.real(name), f"Measuring the effects of {name}"
        report = within(progress, step, done, len(effects.interventions))
        everywhere, edited = estimated(intervention, [effects.possible(name), real], progress=report)
        edited |= {REAL: real}
        checked.append(edited | {"none": replace(real, after=real.before)})
        for rows, changes in ({"all": everywhere} | ({"edited": edited} if len(effects.pairs) else {})).items():
            for estimator, made in changes.items():
                table = average_effects(made, intervention.groups.names, effects.outcomes, effects.design)
                keys = pd.DataFrame({"concept": name, "estimator": estimator, "rows": rows}, table.index)
                yield {"concepts": keys.join(table)}
    for estimator in (*ESTIMATORS, "none") if len(effects.pairs) else ():
        table = errors(
            [by_estimator[estimator] for by_estimator in checked],
            [by_estimator[REAL] for by_estimator in checked],
            effects.design,
        )
        yield {"concept_errors": pd.DataFrame({"estimator": estimator}, table.index).join(table)}
