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
from ...stats.refits import BLOCKS
from ..counterfactuals.covariates import Covariates
from ..counterfactuals.intervention import Fits, Intervention, covariate_notices, fittable
from .columns import read_concepts
from .edits import edit_pairs, edit_sets
from .scoring import Changes, Outcomes, average_effects, errors

ESTIMATORS = ("adjusted", "paper", "means")
REAL = "real"


@dataclass(frozen=True, eq=False)
class ConceptEffects:
    """Concepts without two values common enough to fit are absent. `lines` and `design` follow the model's rows."""

    model: Model
    outcomes: Outcomes
    lines: np.ndarray
    design: Design
    interventions: dict[str, Intervention]
    pairs: pd.DataFrame
    result: Result = field(default_factory=Result)

    def real(self, concept: str) -> Changes:
        """The concept's real edits."""
        pairs, chances = self.pairs[self.pairs.concept == concept], self.model.probabilities
        rows, edits, source, target = (pairs[name].to_numpy(int) for name in ("original", "edit", "source", "target"))
        return Changes(rows, source, target, chances[rows], chances[edits])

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
        of = self.interventions[concept]
        if not {source, target} <= set(names := of.groups.names):
            raise InputError(f"The fitted values of '{concept}' are {listing(names)}. Choose two of them.")
        asked = self.real(concept) if edited else self.possible(concept)
        moved = estimated(of, [asked], refit=False)[0][estimator]
        own, _ = asked.cell(names.index(source), names.index(target))
        columns = {"from": np.array(names)[asked.source[own]], "to": np.array(names)[asked.target[own]]}
        stages = {"before": asked.before, "after": moved.after} | ({REAL: asked.after} if edited else {})
        for stage, chances in stages.items():
            headings = (f"{stage}: {class_ or ''}" for class_ in self.outcomes.names["class"])
            columns |= dict(zip(headings, self.outcomes(chances[own]).T, strict=True))
        if edited:
            columns["edit"] = self.lines[self.pairs.edit[self.pairs.concept == concept].to_numpy(int)[own]]
        order = np.argsort(-np.abs(moved.after - asked.before)[own].sum(1), kind="stable")
        return pd.DataFrame(columns, index=self.lines[asked.rows[own]]).iloc[order].dropna()


def estimated(
    of: Intervention, asked: list[Changes], refit: bool = True, progress: Progress = silent
) -> list[dict[str, Changes]]:
    """Each set of changes as each estimator makes them. They are NaN between values that cannot be compared."""
    fits = 1 + BLOCKS * refit
    chances = [{name: np.full((fits, *own.before.shape), np.nan, "f4") for name in ESTIMATORS} for own in asked]
    for number, fold in enumerate(of.model.folds):
        fitted = fold.split.train[of.fitted_on.codes[fold.split.train] >= 0]
        centre = tuple(
            row_mean(x.__getitem__, fitted, x, of.model.design)[None] for x in (fold.x, of.covariates.matrix)
        )
        cells = [list(_cells(own, np.isin(own.rows, fold.split.report))) for own in asked]
        for done, fit in enumerate(chain([of.fits[number]], of.jackknife(number) if refit else [])):
            progress("Refitting", (number + done / fits) / len(of.model.folds))
            for own, found, parts in zip(asked, chances, cells, strict=True):
                for part, source, target in parts:
                    for name, after in _moved(of, fit, number, own.rows[part], source, target, centre):
                        found[name][done, part] = after
    return [
        {name: replace(own, after=after[0], refits=after[1:] if refit else None) for name, after in found.items()}
        for own, found in zip(asked, chances, strict=True)
    ]


def _cells(changes: Changes, among: np.ndarray) -> Iterator[tuple[np.ndarray, int, int]]:
    for source, target in np.unique(np.column_stack([changes.source, changes.target])[among], axis=0):
        yield np.flatnonzero(among & (changes.source == source) & (changes.target == target)), source, target


def _moved(
    of: Intervention, fits: Fits, fold: int, rows: np.ndarray, source: int, target: int, centre: tuple[np.ndarray, ...]
) -> Iterator[tuple[str, np.ndarray]]:
    yield "paper", of.after(fits["paper"], fold, rows, source, target)
    if of.comparable("adjusted")[source, target]:
        yield "adjusted", of.after(fits["adjusted"], fold, rows, source, target)
        # All values share one mean in V⊥, so the move of the mean row is the difference of their means.
        own, step = of.model.folds[fold], fits["adjusted"].move(centre[0], centre[1], source, target) - centre[0]
        yield "means", own.predict(own.x[rows] + step)


def concept_effects(evidence: Evidence, progress: Progress) -> ConceptEffects:
    """The label is never held fixed, whatever the direction: the effect on it is what is measured."""
    table, rows, model, settings = evidence.table, evidence.rows, evidence.model(progress), evidence.settings
    notices: list[str] = []
    cells, interventions = model.inputs.cells, {}
    concepts = read_concepts(table, rows, settings, notices)
    held = typed_columns(table, [name for name in settings.adjust_for if name != settings.label], settings)
    held = held.iloc[cells].reset_index(drop=True)
    for name, everyone in concepts.items():
        progress(f"Fitting the concept {name}", 0)
        concepts[name] = values = fittable(name, everyone.take(cells), model, notices)
        if len(values.names) < 2:
            notices.append(f"'{name}' has no effects: fewer than two of its values are common enough to fit.")
            continue
        covariates = Covariates.of(None, "", held.drop(columns=name, errors="ignore"))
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
    for done, (name, of) in enumerate(effects.interventions.items()):
        real, step = effects.real(name), f"Measuring the effects of {name}"
        own = within(progress, step, done, len(effects.interventions))
        everywhere, edited = estimated(of, [effects.possible(name), real], progress=own)
        edited |= {REAL: real}
        checked.append(edited | {"none": replace(real, after=real.before)})
        for rows, changes in ({"all": everywhere} | ({"edited": edited} if len(effects.pairs) else {})).items():
            for estimator, made in changes.items():
                table = average_effects(made, of.groups.names, effects.outcomes, effects.design)
                who = pd.DataFrame({"concept": name, "estimator": estimator, "rows": rows}, table.index)
                yield {"concepts": who.join(table)}
    for estimator in (*ESTIMATORS, "none") if len(effects.pairs) else ():
        table = errors([own[estimator] for own in checked], [own[REAL] for own in checked], effects.design)
        yield {"concept_errors": pd.DataFrame({"estimator": estimator}, table.index).join(table)}
