"""Run a sweep, measure every model, and choose one on validation rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...data.reading.files import read_frame
from ...data.rows import Rows, read_rows
from ...data.table import Table
from ...data.values import Categories, texts
from ...errors import InputError, counted
from ...models.encoder import Encoder
from ...models.export import files_of
from ...models.features import typed_columns
from ...models.fixed import FixedModel
from ...progress import Progress, within
from ...results.result import Result, gathered
from ..counterfactuals.covariates import Covariates
from ..groups.rates import Comparison, gap_table
from ..groups.trend import tpr_tables
from . import measures
from .candidates import Candidate, Space, interventions, penalised
from .choice import best_of, choose, eligible
from .options import SWEEP, RetrainOptions
from .problem import Problem, problem_of
from .recipes import CRITERIA, PENALTIES, recipe_for, recommended
from .stress import WORDS, stress_figures, suffix_table
from .thresholds import with_thresholds
from .tuning import Tuning


def retraining(
    table: Table, rows: Rows, settings: RetrainOptions, progress: Progress, baselines: bool = True
) -> Result:
    """Its models are the first seed's that can be exported."""
    notices: list[str] = []
    problem = problem_of(table, rows, settings, recipe_for(settings).seeds, progress, notices)
    criterion = CRITERIA[recommended(settings)]
    space = Space.of(problem, problem.inputs, recipe_for(settings, frozen=True), progress)
    candidates = list(_tuned(problem, progress) if settings.fine_tune else _stacked(space, table, progress))
    plain = {one.seed: one for one in candidates if one.strength == 0 and one.method in PENALTIES}
    if baselines:
        candidates += _baselines(space, table, progress, notices)
        candidates += [with_thresholds(problem, one, criterion) for one in plain.values()]

    before = {seed: _judged(problem, one, problem.splits[seed].report)[0] for seed, one in plain.items()}
    records, tested = [], {}
    for number, one in enumerate(candidates):
        progress("Measuring the models", number / len(candidates))
        record, of = _measured(problem, one, before[one.seed], criterion)
        records.append(_who(number, one) | record)
        if one.seed == settings.seed:
            tested[number] = of
    sweep = pd.DataFrame(records)
    chosen = choose(sweep, settings, criterion, notices)

    parts = [{"sweep": sweep, "chosen": chosen}]
    parts += [{"sweep_rates": measures.rate_table(of, _who(n, candidates[n]))} for n, of in tested.items()]
    parts += [{"chosen_gaps": gap_table(tested[number])} for number in chosen.model]
    for method, number in best_of(sweep, settings, criterion).items():
        of, who = tested[number], _who(number, candidates[number]) | {"method": method}
        trend = tpr_tables(of.attribute, of.groups, problem.classes, of.counts, settings.seed)
        parts.append({f"mitigated_{name}": frame.assign(**who) for name, frame in trend.items()})
    parts.append(_stressed(problem, candidates, progress, notices))
    sizes = [counted(len(part)) for part in (problem.first.train, problem.first.validation, problem.first.report)]
    notices.append("Each retrained model is fitted on about {}, judged on {} and reported on {}.".format(*sizes))
    source = {"data": table.name, "data_sha256": table.sha256, "attribute": problem.attribute}
    models = {
        number: partial(files_of, replace(candidates[number].model, about=source | records[number]))
        for number in eligible(sweep, settings).model
    }
    bulky = set(models) - set(chosen.model) if settings.fine_tune else ()  # Each holds a whole encoder.
    return replace(gathered(parts, dict.fromkeys(notices)), models=models, bulky=bulky)


def suffix_stress(table: Table, rows: Rows, settings: RetrainOptions, progress: Progress) -> Result:
    """The stress test on a synthetic group that is written into the table's own texts."""
    assert rows.label is not None
    written = texts(table.column(str(settings.text)))[rows.kept]
    usable = (written != "") & (rows.label >= 0)
    positive = int(np.bincount(rows.label[usable], minlength=1).argmax()) if rows.positive is None else rows.positive
    frame = suffix_table(written[usable], rows.label[usable] == positive, settings.seed, rows.design[usable].weights)
    if len(frame) < 200:
        raise InputError(f"The stress test takes 100 texts of '{rows.classes[positive]}' and 100 others. Add rows.")
    kept = {name: getattr(settings, name) for name in ("encoder", "pooling", "seed", *SWEEP)}
    kept["model"] = settings.model if isinstance(settings.model, str) else None
    own = RetrainOptions.of(
        protected="z",
        label="label",
        text="text",
        twin_text="twin",
        weight="weight" if "weight" in frame else None,
        **kept,
    )
    synthetic = read_frame(frame)
    result = retraining(synthetic, read_rows(synthetic, own), own, progress, baselines=False)
    notice = (
        f"The suffix stress test reads the first {WORDS} words of {counted(len(frame), 'text')} out of {len(rows):,}: "
        f"a random sample with as many of '{rows.classes[positive]}' as of the rest."
    )
    return Result({"suffix_stress": result.tables["stress"]}, (notice,))


def seconds_to_tune(table: Table, rows: Rows, settings: RetrainOptions, progress: Progress) -> float:
    """About how long fine-tuning the whole sweep takes on this machine, if no model stops early."""
    recipe = recipe_for(settings)
    problem = problem_of(table, rows, settings, recipe.seeds, progress, [])
    progress("Timing a few steps", 0)
    return _tuning(problem).seconds(problem.first) * recipe.seeds * len(recipe.lambdas)


def _stacked(space: Space, table: Table, progress: Progress) -> Iterator[Candidate]:
    settings, inputs = space.problem.settings, space.problem.inputs
    yield from penalised(space, (settings.penalty,) if settings.penalty else PENALTIES, progress)
    if settings.compare_inputs:
        others = [name for name in settings.features if name not in settings.protected]
        listed = len(others) < len(settings.features)
        if not others:
            raise InputError("The protected column is the only feature, so no model can be trained without it.")
        names = others if listed else [*others, *settings.protected]
        features = typed_columns(table, names, settings).iloc[inputs.cells].reset_index(drop=True)
        other = Space.of(space.problem, replace(inputs, features=features), space.recipe, progress)
        side = "without" if listed else "with"
        for one in penalised(other, (recommended(settings),), within(progress, f"Retraining {side} the group")):
            yield replace(one, method=f"{one.method}_{side}_group")


def _tuning(problem: Problem) -> Tuning:
    assert problem.encoder is not None
    assert problem.inputs.texts is not None
    recipe = recipe_for(problem.settings)
    return Tuning(
        problem.encoder,
        problem.inputs.texts,
        problem.label,
        problem.groups.codes,
        len(problem.classes),
        recipe,
        problem.design,
    )


def _tuned(problem: Problem, progress: Progress) -> Iterator[Candidate]:
    """Fine-tuning is slow, so only one penalty is run."""
    tuning, penalty = _tuning(problem), recommended(problem.settings)
    runs = list(product(problem.splits, tuning.recipe.lambdas))
    for done, (seed, strength) in enumerate(runs):
        own = within(progress, f"Fine-tuning model {done + 1} of {len(runs)}", done, len(runs))
        encoder, head = tuning.fit(problem.splits[seed], penalty, strength, seed, own)
        x = encoder.encode(tuning.texts, within(progress, "Encoding with it", done, len(runs)))[0]
        yield Candidate(
            penalty, strength, seed, FixedModel(problem.classes, head, problem.settings, None, encoder, tuned=True), x
        )


def _baselines(space: Space, table: Table, progress: Progress, notices: list[str]) -> list[Candidate]:
    problem, settings = space.problem, space.problem.settings
    names = [name for name in settings.adjust_for if name != settings.label]
    others = typed_columns(table, names, settings).iloc[problem.inputs.cells].reset_index(drop=True)
    covariates = Covariates.of(Categories(problem.label, problem.classes) if settings.anticausal else None, "", others)
    trained = list(interventions(space, covariates, progress))
    if len(trained) < 4 * len(problem.splits):
        notices.append("What is held fixed tells some groups apart completely, so adjusted mitigations are missing.")
    if settings.fine_tune:
        notices.append("Erasure and augmentation are trained on frozen embeddings, not fine-tuned.")
    return trained


def _who(number: int, one: Candidate) -> dict[str, Any]:
    return {"model": number, "method": one.method, "lambda": one.strength, "seed": one.seed}


def _judged(problem: Problem, one: Candidate, rows: np.ndarray) -> tuple[Comparison, np.ndarray]:
    prediction = one.decide(rows, problem.groups.codes)
    return measures.compared(problem, rows, prediction), prediction


def _measured(
    problem: Problem, one: Candidate, before: Comparison, criterion: str
) -> tuple[dict[str, Any], Comparison]:
    split, label, design = problem.splits[one.seed], problem.label, problem.design
    (test, decided), (validation, checked) = (_judged(problem, one, rows) for rows in (split.report, split.validation))
    testing, checking, labels = (
        design[split.report],
        design[split.validation],
        np.bincount(label[split.train], design.weight[split.train]),
    )
    on_validation = measures.figures(validation, checking.share(checked == label[split.validation]))
    return (
        {"n": len(decided), **measures.figures(test, testing.share(decided == label[split.report]))}
        | measures.paper_figures(test)
        | {"majority_accuracy": float(testing.mean(label[split.report] == labels.argmax()))}
        | {"collapsed": any(measures.is_collapsed(*own, labels) for own in ((decided, testing), (checked, checking)))}
        | {"levelled_down": measures.is_levelled_down(before, test, criterion)}
        | {f"validation_{name}": on_validation[name] for name in ("accuracy", *CRITERIA.values())}
    ), test


def _stressed(
    problem: Problem, candidates: list[Candidate], progress: Progress, notices: list[str]
) -> dict[str, pd.DataFrame]:
    """The penalised models on the twins of their test rows."""
    twins, source, target = problem.twins, problem.groups.codes, problem.twin_group
    if twins is None or target is None:
        return {}

    @cache
    def edited(encoder: Encoder, seed: int) -> tuple[np.ndarray, np.ndarray]:
        report = problem.splits[seed].report
        rows = report[twins.target.codes[report] >= 0]
        return rows, encoder.encode(twins.texts[rows], within(progress, "Encoding the twins"))[0]

    records = []
    for number, one in enumerate(candidates):
        if one.method in PENALTIES:
            progress("Stress testing", number / len(candidates))
            rows, x = edited(one.model.encoder, one.seed)
            if len(rows):
                groups, model = (source[rows], target[rows]), one.model
                chances = model.chances(one.x[rows], groups[0]), model.chances(x, groups[1])
                figures = stress_figures(
                    chances, groups, problem.label[rows], problem.design[rows], model.decide, one.method
                )
                records.append(_who(number, one) | figures)
    if not records:
        notices.append("No test row has a twin, so the retrained models could not be stress tested on twins.")
    return {"stress": pd.DataFrame(records)} if records else {}
