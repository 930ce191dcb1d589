"""Run a sweep, measure every model, and choose one on validation rows."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from ...disparity.criteria import gap_table
from ...disparity.trend import tpr_tables
from ...errors import counted
from ...models.evidence import Evidence
from ...models.scorer import Answers
from ...progress import Progress
from ...results.result import Result, gathered
from .baseline import baseline_of
from .candidates import Candidate
from .card import model_files
from .effects import Effects
from .evaluation import Evaluation, is_collapsed, rate_table, reported_figures, validation_figures
from .fitted_rows import stored_sketch, table_signature
from .options import RetrainOptions
from .problem import Problem, problem_of
from .recipes import CRITERIA, PENALTIES, recipe_for, recommended
from .search import Search, tuning_of
from .selection import best_of, eligible, with_choice
from .stress_runs import on_twins


def retraining(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> Result:
    """Train, measure and choose. The result's `models` are those of the first seed that can be exported."""
    notices: list[str] = []
    table, baseline = evidence.table, baseline_of(evidence, settings, progress, notices)
    problem = problem_of(table, evidence.rows, settings, recipe_for(settings).seeds, progress, notices, baseline)
    search, criterion = Search(problem, table, progress, notices), CRITERIA[recommended(settings)]
    candidates = search.candidates()
    sweep, tested, parts = _measured(problem, candidates, search.out_of_fold, progress)
    sweep["levelled_down"] = sweep[f"levels_down_{criterion}"]
    parts = [{"sweep": sweep, "sweep_basis": _basis(problem), "giveaways": problem.strong_proxies}, *parts]
    for method, number in best_of(sweep, settings, criterion).items() if problem.labelled else ():
        counts, identity = tested[number].by_group, candidates[number].identity(number) | {"method": method}
        trend = tpr_tables(counts.attribute, counts.groups, problem.classes, counts.counts, settings.seed)
        identity |= {name: sweep[name][number] for name in ("kind", "variant")}
        parts.append({f"mitigated_{name}": frame.assign(**identity) for name, frame in trend.items()})
    parts.append(on_twins(problem, candidates, evidence, progress, notices))
    notices.append(_sizes(problem))
    source = {"data": table.name, "data_sha256": table.sha256, "attribute": problem.attribute}
    models, everyone = {}, np.arange(len(problem.label))
    sketch = cache(partial(stored_sketch, table, rows=problem.inputs.cells[problem.pool], settings=settings))
    for row in eligible(sweep, settings).to_dict("records"):
        candidate = candidates[row["model"]]
        if candidate.model and not (candidate.method == "yours" and baseline and baseline.has_overrides):
            fitted_on = table_signature(candidate.answers(everyone, problem.groups.codes).probabilities)
            about = source | row | {"data_signature": fitted_on, "data_sketch": sketch(tuple(candidate.model.columns))}
            models[row["model"]] = partial(model_files, replace(candidate.model, about=about))
    return with_choice(replace(gathered(parts, dict.fromkeys(notices)), models=models), settings, criterion)


def seconds_to_tune(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> float:
    """About how long fine-tuning the whole sweep takes on this machine, if no model stops early."""
    recipe = recipe_for(settings)
    problem = problem_of(evidence.table, evidence.rows, settings, recipe.seeds, progress, [])
    progress("Timing a few steps", 0)
    return tuning_of(problem).seconds(problem.first) * recipe.seeds * len(recipe.lambdas)


def _measured(
    problem: Problem, candidates: list[Candidate], out_of_fold: dict[tuple[str, str], np.ndarray], progress: Progress
) -> tuple[pd.DataFrame, dict[int, Evaluation], list[dict[str, pd.DataFrame]]]:
    """The `sweep` table and, for the first seed, each model's answers on the test rows and its further tables."""
    starts = {model.seed: model for model in candidates if model.strength == 0 and model.method in PENALTIES}
    starts |= {model.seed: model for model in candidates if model.method == "yours"}
    before = {seed: _evaluate(problem, candidate, problem.splits[seed].report) for seed, candidate in starts.items()}
    effects, records, tested, parts = Effects(before[problem.settings.seed]), [], {}, []
    for number, candidate in enumerate(candidates):
        progress("Measuring the models", number / len(candidates))
        split, start = problem.splits[candidate.seed], before[candidate.seed]
        test = start if candidate is starts[candidate.seed] else _evaluate(problem, candidate, split.report)
        validation, final = _validate(problem, candidate, out_of_fold)
        sizes = np.bincount(problem.target[split.train] + 1, problem.design.weight[split.train])[1:]
        commonest = test.share(test.label == sizes.argmax(), test.label >= 0)
        records.append(
            candidate.identity(number)
            | {"kind": candidate.kind, "variant": candidate.variant, **reported_figures(test, start)}
            | {"majority_accuracy": float(commonest.value), "barred": problem.is_barred and candidate.kind != "yours"}
            | {"collapsed": any(is_collapsed(evaluation, sizes) for evaluation in (test, final))}
            | validation_figures(validation, final)
        )
        if candidate.seed == problem.settings.seed:
            tested[number] = test
            tables = {"sweep_gaps": gap_table(test.by_group)} | effects.tables(candidate, test)
            parts.append({name: frame.assign(model=number) for name, frame in tables.items()})
            parts.append({"sweep_rates": rate_table(test.by_group, candidate.identity(number))})
    return pd.DataFrame(records), tested, parts


def _evaluate(problem: Problem, candidate: Candidate, rows: np.ndarray) -> Evaluation:
    return Evaluation(problem, rows, candidate.answers(rows, problem.groups.codes))


def _validate(
    problem: Problem, candidate: Candidate, out_of_fold: dict[tuple[str, str], np.ndarray]
) -> tuple[Evaluation, Evaluation]:
    """Held-out decisions (out-of-fold, under cross-validation), and the final model's for the same rows."""
    is_first = candidate.seed == problem.settings.seed
    is_pooled = problem.folds and is_first and (candidate.key in out_of_fold or candidate.kind == "yours")
    final = _evaluate(problem, candidate, problem.pool if is_pooled else problem.splits[candidate.seed].validation)
    if is_pooled and candidate.key in out_of_fold:
        return replace(final, answers=Answers(final.answers.probabilities, out_of_fold[candidate.key])), final
    return final, final


def _basis(problem: Problem) -> pd.DataFrame:
    """What costs are measured against, and how a model is chosen."""
    baseline, settings = problem.baseline, problem.settings
    aim = "cost" if settings.error_costs else "balanced_accuracy" if problem.labelled else "changed"
    record: dict[str, Any] = {"yours": baseline and baseline.description, "aim": aim, "folds": len(problem.folds)}
    record["moves_threshold"] = bool(settings.correct and settings.error_costs and not settings.keep_rate)
    return pd.DataFrame([record | {"attribute": problem.attribute, "read": problem.read}])


def _sizes(problem: Problem) -> str:
    first, pool = problem.first, problem.pool
    fitted = len(pool if problem.folds and problem.settings.correct else first.train)
    judged = f"by cross-validation on {len(pool):,}" if problem.folds else f"on {len(first.validation):,}"
    return (
        f"Each {'correction' if problem.settings.correct else 'retrained model'} is fitted on about {counted(fitted)}, "
        f"judged {judged} and reported on {len(first.report):,} others."
    )
