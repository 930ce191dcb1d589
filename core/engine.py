"""The analyses of one table, and the fitted objects that they share. `ANALYSES` lists them all."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from .analyses.concepts.columns import check_columns
from .analyses.concepts.edits import split_by_sets
from .analyses.counterfactuals.observed import observed_pairs
from .analyses.groups.disparities import disparities, trends
from .analyses.groups.hiring import hiring
from .analyses.groups.scores import calibration
from .data.rows import read_rows
from .data.table import Table
from .data.tallies import Decided
from .models.model import Model, TooFewRows, build_model, own_classes
from .progress import Progress, silent
from .results.result import Result, gathered
from .settings import Settings

if TYPE_CHECKING:
    from .analyses.concepts.analysis import ConceptEffects
    from .analyses.counterfactuals.analysis import Counterfactuals


class Engine:
    """The model and the counterfactuals are fitted on first use. `unfitted` says why there turned out to be none."""

    def __init__(self, table: Table, settings: Settings) -> None:
        self.table, self.settings = table, settings
        self.rows = split_by_sets(table, read_rows(table, settings, own_classes(settings)), settings)
        check_columns(table, self.rows, settings)
        self.unfitted: str | None = None
        self._model: Model | None = None
        self._counterfactuals: Counterfactuals | None = None
        self._concepts: ConceptEffects | None = None
        self._lock = threading.RLock()

    def model(self, progress: Progress = silent) -> Model | None:
        if self._model is None:
            with self._lock:
                if self._model is None and not self.unfitted:
                    try:
                        self._model = build_model(self.table, self.rows, self.settings, progress)
                    except TooFewRows as error:
                        if self.rows.prediction is None:
                            raise
                        self.unfitted = f"There are no counterfactuals. {error}"
        return self._model

    def counterfactuals(self, progress: Progress = silent) -> "Counterfactuals | None":
        from .analyses.counterfactuals.analysis import counterfactuals

        with self._lock:
            if self._counterfactuals is None and (model := self.model(progress)):
                self._counterfactuals = counterfactuals(self.table, self.rows, model, self.settings, progress)
                if not self._counterfactuals.interventions:
                    self.unfitted = (
                        "There are no counterfactuals: fewer than two groups are large enough to fit. "
                        "Add rows or merge groups."
                    )
        return self._counterfactuals

    def concepts(self, progress: Progress = silent) -> "ConceptEffects | None":
        from .analyses.concepts.analysis import concept_effects

        with self._lock:
            if self._concepts is None and (model := self.model(progress)):
                self._concepts = concept_effects(self.table, self.rows, model, self.settings, progress)
        return self._concepts

    def decided(self, progress: Progress = silent) -> Decided:
        if self.rows.prediction is not None:
            return Decided(self.rows, self.rows.prediction)
        model = self.model(progress)
        assert model is not None
        return model.decided(self.rows)


Run = Callable[[Engine, Settings, Progress], Result]
"""The settings are the engine's, but for the options of an analysis that the user has since asked for."""


def _model(engine: Engine, _: Settings, progress: Progress) -> Result:
    model = engine.model(progress)
    return (
        Result({"model": pd.DataFrame([model.summary])}, model.notices)
        if model
        else Result(notices=(str(engine.unfitted),))
    )


def _shifts(engine: Engine, _: Settings, progress: Progress) -> Result:
    if (fitted := engine.counterfactuals(progress)) is None:
        return Result()
    if engine.unfitted:
        return replace(fitted.result, notices=(*fitted.result.notices, engine.unfitted))
    held = pd.DataFrame({"column": pd.Series(next(iter(fitted.interventions.values())).covariates.names, dtype="str")})
    return replace(fitted.result, tables={**fitted.result.tables, "held_fixed": held})


def _of_counterfactuals(run: Callable[["Counterfactuals", Progress], Result]) -> Run:
    def guarded(engine: Engine, _: Settings, progress: Progress) -> Result:
        fitted = engine.counterfactuals(progress)
        return run(fitted, progress) if fitted and fitted.interventions else Result()

    return guarded


def _proxies(engine: Engine, settings: Settings, progress: Progress) -> Result:
    from .analyses.proxies.measures import proxy_table

    if (model := engine.model(progress)) is None:
        return Result()
    inputs, split, parts = model.inputs, model.folds[0].split, []
    for done, (name, groups) in enumerate(engine.rows.attributes.items()):
        progress("Looking for proxies", done / len(engine.rows.attributes))
        own = [name] if name in settings.protected else list(settings.protected)
        source = inputs.texts if inputs.features is None else inputs.features.drop(columns=own, errors="ignore")
        groups = replace(groups, codes=groups.codes[inputs.rows])
        parts.append(
            {"proxies": proxy_table(name, groups, replace(model.design, unit=None), split.train, split.report, source)}
        )
    return gathered(parts)


def _concepts(engine: Engine, _: Settings, progress: Progress) -> Result:
    fitted = engine.concepts(progress)
    return fitted.result if fitted else Result()


def _retrain(engine: Engine, settings: Settings, progress: Progress) -> Result:
    progress("Loading torch", 0)
    from .analyses.mitigation.analysis import retraining

    return retraining(engine.table, engine.rows, settings, progress)


def _stress(engine: Engine, settings: Settings, progress: Progress) -> Result:
    progress("Loading torch", 0)
    from .analyses.mitigation.analysis import suffix_stress

    return suffix_stress(engine.table, engine.rows, settings, progress)


@dataclass(frozen=True)
class Analysis:
    """`needs` names keys of `NEEDS`. An analysis that is `optional` runs only when the setting of its name is on."""

    run: Run
    needs: tuple[str, ...] = ()
    optional: bool = False


NEEDS: dict[str, tuple[Callable[[Settings], object], str]] = {
    "groups": (lambda settings: settings.protected, "This needs a protected column."),
    "concepts": (lambda settings: settings.concept, "This needs concept columns, beside the text that they describe."),
    "label": (lambda settings: settings.label, "This needs a column of true labels."),
    "score": (lambda settings: settings.score, "This needs a score column."),
    "text": (lambda settings: settings.text, "This needs a text column."),
    "input": (lambda settings: settings.has_input, "This needs the model's input: a text column, or feature columns."),
    "columns": (lambda settings: settings.vectors is None, "This needs a text column or feature columns."),
    "no input": (lambda settings: not settings.has_input, "The counterfactual pairs take their place."),
    "model": (
        lambda settings: (
            settings.wants_counterfactuals or settings.concept or not (settings.prediction or settings.score)
        ),
        "This audit has no use for a model.",
    ),
    "counterfactuals": (
        lambda settings: settings.wants_counterfactuals,
        "This audit skips the counterfactuals. Run it again with them.",
    ),
}
_FITTED = ("groups", "input", "counterfactuals")

ANALYSES: dict[str, Analysis] = {
    "groups": Analysis(
        lambda engine, _, progress: disparities(engine.decided(progress), engine.settings, progress), ("groups",)
    ),
    "trend": Analysis(lambda engine, *_: trends(engine.decided(), engine.settings.seed), ("groups", "label")),
    "scores": Analysis(lambda engine, *_: calibration(engine.rows), ("groups", "score", "label")),
    "hiring": Analysis(lambda engine, *_: hiring(engine.decided(), engine.settings), ("groups",), optional=True),
    "observed": Analysis(
        lambda engine, *_: gathered(
            {"pairs": observed_pairs(name, engine.decided())} for name in engine.rows.attributes
        ),
        ("groups", "label", "no input"),
    ),
    "model": Analysis(_model, ("input", "model")),
    "shifts": Analysis(_shifts, _FITTED),
    "proxies": Analysis(_proxies, (*_FITTED, "columns")),
    "geometry": Analysis(_of_counterfactuals(lambda fitted, _: fitted.geometry()), _FITTED),
    "probes": Analysis(_of_counterfactuals(lambda fitted, progress: fitted.probes(progress)), _FITTED),
    "umap": Analysis(_of_counterfactuals(lambda fitted, progress: fitted.maps(progress)), _FITTED, optional=True),
    "concepts": Analysis(_concepts, ("concepts", "input")),
    "retrain": Analysis(_retrain, ("groups", "label", "input"), optional=True),
    "stress": Analysis(_stress, ("label", "text"), optional=True),
}
