"""The counterfactual analyses of an audit, over all of its attributes, and the rows behind their figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...data.table import Table
from ...data.values import TEXT, Categories
from ...data.vectors import rowwise
from ...errors import InputError, listing
from ...models.evidence import Evidence
from ...models.features import typed_columns
from ...models.model import Model
from ...progress import Progress
from ...results.result import Result, gathered, stacked
from ...stats.cfr import ESTIMATORS
from ..covariates import Covariates
from .anchored import anchored_shifts, drawn_worksheet
from .fidelity import fidelity_tables
from .geometry import MAX_POINTS, plane, two_largest
from .intervention import Intervention, covariate_notices, fittable
from .maps import map_table
from .moves import Key, Move, all_fans, single_moves
from .options import CounterfactualOptions
from .pairs import pair_table, turn_table
from .probes import probe_table
from .shifts import direct_table, effect_table, shift_tables
from .twin_answers import TwinAnswers, learned_moves, real_answers

_TOO_FEW = "There are no counterfactuals: fewer than two groups are large enough to fit. Add rows or merge groups."


@dataclass(frozen=True, eq=False)
class Counterfactuals:
    """Each attribute's fit, if two of its groups are large enough. `lines` and `label` align with the model's rows."""

    model: Model
    classes: tuple[str, ...]
    lines: np.ndarray
    label: np.ndarray
    interventions: dict[str, Intervention]
    moves: dict[str, dict[Key, Move]]
    result: Result
    real: TwinAnswers | None = None

    def geometry(self) -> Result:
        """Each attribute's plane between its two largest groups."""
        parts, notices = [], []
        for intervention in self.interventions.values():
            first, second = two_largest(intervention)
            parts += [plane(intervention, estimator, first, second, self.lines) for estimator in intervention.fits[0]]
            if len(parts[-1]["geometry"]) < (intervention.groups.codes[self.model.reported] >= 0).sum():
                notices.append(
                    f"The geometry charts draw a sample of at most {MAX_POINTS:,} held-out rows; the figures use all."
                )
        return gathered(parts, notices)

    def plane(self, attribute: str, estimator: str, first: str, second: str) -> dict[str, pd.DataFrame]:
        key = self._key(attribute, estimator, first, second)
        return plane(self.interventions[attribute], *key, self.lines)

    def probes(self, progress: Progress) -> Result:
        notices: list[str] = []
        return gathered(
            [{"probes": probe_table(intervention, progress, notices)} for intervention in self.interventions.values()],
            notices,
        )

    def maps(self, progress: Progress) -> Result:
        maps = map_table(list(self.interventions.values()), self.lines, progress)
        notices = [
            f"There is no UMAP map of '{attribute}': it has too few held-out rows, or too few dimensions."
            for attribute in self.interventions
            if attribute not in set(maps.attribute)
        ]
        return gathered([{"umap": maps}], notices)

    def moved_rows(self, attribute: str, estimator: str, source: str, target: str) -> pd.DataFrame:
        """Each held-out row of `source` by its line in the file, the most affected first.

        The columns are `true`, `before` and `after` (classes), `effect` (total variation), and for each class its
        probability as `before: <class>` and `after: <class>`.
        """
        move = self._move(attribute, estimator, source, target)
        names = np.array([*self.classes, None], dtype=object)
        decide = self.real.decide if self.real and estimator == "learned" else self.model.scorer.decide
        columns = {"true": names[self.label[move.rows]], "effect": move.effect}
        for when, probs in (("before", move.before), ("after", move.after)):
            columns[when] = names[decide(probs)]
            columns |= {f"{when}: {name}": probs[:, class_] for class_, name in enumerate(self.classes)}
        return pd.DataFrame(columns, index=self.lines[move.rows]).sort_values("effect", ascending=False, kind="stable")

    def nearest(
        self, attribute: str, estimator: str, source: str, target: str, line: int, count: int = 3
    ) -> pd.DataFrame:
        """The real rows of `target` closest to the deterministic CFR of the row on `line`, by their own lines."""
        rows = self._move(attribute, estimator, source, target).rows
        intervention, (_, origin, goal) = self.interventions[attribute], self._key(attribute, estimator, source, target)
        if not len(row := rows[self.lines[rows] == line]):
            raise InputError(f"Row {line} is not a held-out row of '{source}'. Choose one of the moved rows.")
        number = next(number for number, fold in enumerate(self.model.folds) if row[0] in fold.split.report)
        fold = self.model.folds[number]
        _position(estimator, ESTIMATORS, "estimators that give a vector")
        moved = intervention.fits[number][estimator].move(
            fold.x[row], intervention.covariates.matrix[row], origin, goal
        )
        candidates = np.flatnonzero(intervention.groups.codes == goal)
        distances = rowwise(
            lambda batch: np.linalg.norm(fold.x[batch] - moved.astype(fold.x.dtype), axis=1), candidates, fold.x
        )
        closest = np.argsort(distances, kind="stable")[:count]
        rows, names = candidates[closest], np.array([*self.classes, None], dtype=object)
        return pd.DataFrame(
            {
                "distance": distances[closest],
                "true": names[self.label[rows]],
                "predicted": names[self.model.predicted[rows]],
            },
            index=self.lines[rows],
        )

    def worksheet(self, rows: int) -> pd.DataFrame:
        """For the first protected column."""
        if rows < 1:
            raise InputError("A worksheet needs at least one row of each group.")
        return drawn_worksheet(next(iter(self.interventions.values())), self.lines, rows)

    def try_text(self, text: str, attribute: str, estimator: str, source: str) -> pd.DataFrame:
        """A text's probabilities as written about `source`, and moved to each group that it can be compared with.

        The predicted class stands in for its label, and any other covariate is at its mean. The table's
        `attrs["truncated"]` says whether the encoder read only the start of the text.
        """
        if self.model.encoder is None:
            raise InputError("This audit has no text column, so there is no encoder to try a text with.")
        if not text.strip():
            raise InputError("The text is blank. Type one to try.")
        origin = self._key(attribute, estimator, source, source)[1]
        intervention, fold = self.interventions[attribute], self.model.folds[0]
        (x, truncated), cfr = self.model.encoder.encode([text.strip()]), intervention.fits[0][estimator]
        before = fold.predict(x)
        covariates = intervention.covariates.matrix.mean(0, keepdims=True)
        n_labels = intervention.covariates.label_columns
        covariates[0, :n_labels] = np.arange(n_labels) == self.model.scorer.decide(before)
        probs = {
            name: before[0] if goal == origin else fold.predict(cfr.move(x, covariates, origin, goal))[0]
            for goal, name in enumerate(intervention.groups.names)
            if cfr.comparable[origin, goal]
        }
        table = pd.DataFrame.from_dict(probs, orient="index", columns=list(self.classes))
        table.attrs["truncated"] = bool(truncated[0])
        return table

    def _key(self, attribute: str, estimator: str, source: str, target: str) -> Key:
        _position(attribute, list(self.interventions), "fitted attributes")
        _position(
            estimator, list(dict.fromkeys([*ESTIMATORS, *(key[0] for key in self.moves[attribute])])), "estimators"
        )
        names = self.interventions[attribute].groups.names
        return estimator, _position(source, names, "fitted groups"), _position(target, names, "fitted groups")

    def _move(self, attribute: str, estimator: str, source: str, target: str) -> Move:
        if (key := self._key(attribute, estimator, source, target)) not in self.moves[attribute]:
            raise InputError(f"No held-out row of '{source}' can be moved to '{target}'. Choose another pair.")
        return self.moves[attribute][key]


def _position(name: str, names: Sequence[str], what: str) -> int:
    if name not in names:
        raise InputError(f"'{name}' is not among the {what}. Choose one of {listing(names)}.")
    return names.index(name)


def counterfactuals(evidence: Evidence, progress: Progress) -> Counterfactuals:
    table, rows, model, settings = evidence.table, evidence.rows, evidence.model(progress), evidence.settings
    notices: list[str] = []
    used, classes = model.inputs.rows, rows.classes
    label = np.full(len(used), -1) if rows.label is None else rows.label[used]
    covariates = _covariates(table, model, Categories(label, classes), settings)
    interventions, moves, parts, real = {}, {}, [], None
    for attribute, all_groups in rows.attributes.items():
        progress(f"Fitting the counterfactuals of {attribute}", 0)
        groups = fittable(attribute, Categories(all_groups.codes[used], all_groups.names), model, notices)
        if len(groups.names) < 2:
            continue
        intervention = interventions[attribute] = Intervention.fit(attribute, model, groups, covariates, settings)
        notices += covariate_notices(intervention)
        fans = all_fans(intervention, progress)
        moves[attribute] = single_moves(fans)
        parts.append(shift_tables(intervention, fans, classes))
        if fans:
            parts.append({"effects": effect_table(intervention, moves[attribute])})
        if rows.label is not None:
            parts.append({"pairs": pair_table(intervention, fans, label, classes)})
        if len(classes) == 2:
            parts.append({"turns": turn_table(intervention, fans, classes)})
        if attribute in settings.features:
            parts.append({"direct": direct_table(intervention, classes)})
        if model.twins and model.twins.attribute == attribute:
            real = real_answers(evidence, model, progress, notices)
            if learned := learned_moves(intervention, moves[attribute], real, progress, notices):
                moves[attribute] |= learned
                parts.append({"effects": effect_table(intervention, learned)})
            parts.append(fidelity_tables(intervention, moves[attribute], real))
            parts += [
                {"shifts": stacked([columns])}
                for columns in anchored_shifts(intervention, moves[attribute], real, classes, notices)
            ]
    if model.twins and not any("fidelity" in part for part in parts):
        notices.append("No held-out row of a fitted group has a twin, so the counterfactuals could not be checked.")
    lines = table.frame.index.to_numpy()[model.inputs.cells]
    held_fixed = [{"held_fixed": pd.DataFrame({"column": pd.Series(covariates.names, dtype=TEXT)})}] if moves else []
    if not moves:
        notices.append(_TOO_FEW)
    result = replace(gathered(parts + held_fixed, notices), lacking=None if moves else _TOO_FEW)
    return Counterfactuals(model, classes, lines, label, interventions, moves, result, real)


def _covariates(table: Table, model: Model, label: Categories, settings: CounterfactualOptions) -> Covariates:
    names = [name for name in settings.adjust_for if name != settings.label]
    others = typed_columns(table, names, settings).iloc[model.inputs.cells].reset_index(drop=True)
    if not settings.anticausal:
        return Covariates.of(None, "", others)
    filled = Categories(np.where(label.codes < 0, model.predicted, label.codes), label.names)
    return Covariates.of(filled, settings.label or "the predicted class", others, label.codes < 0)
