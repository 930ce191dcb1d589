"""Run a sweep, measure every model, and choose one on validation rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...disparity.criteria import gap_table
from ...errors import counted
from ...models.evidence import Evidence
from ...models.scorer import Answers
from ...progress import Progress
from ...results.result import Result, gathered
from ..groups.trend import tpr_tables
from . import measures
from .candidates import Candidate
from .card import model_files
from .choice import best_of, eligible, with_choice
from .effects import Effects
from .measures import Tried
from .options import RetrainOptions
from .problem import Problem, problem_of
from .recipes import CRITERIA, PENALTIES, recipe_for, recommended
from .search import Search, tuning_of
from .stressing import on_twins
from .yours import yours_of


def retraining(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> Result:
    """Its models are the first seed's that can be exported."""
    notices: list[str] = []
    table, yours = evidence.table, yours_of(evidence, settings, progress)
    problem = problem_of(table, evidence.rows, settings, recipe_for(settings).seeds, progress, notices, yours)
    search, criterion = Search(problem, table, progress, notices), CRITERIA[recommended(settings)]
    candidates = search.candidates()
    sweep, tested, parts = _measured(problem, candidates, search.unseen, progress)
    sweep["levelled_down"] = sweep[f"levels_down_{criterion}"]
    parts = [{"sweep": sweep, "sweep_basis": _basis(problem), "giveaways": problem.giveaways}, *parts]
    for method, number in best_of(sweep, settings, criterion).items() if problem.labelled else ():
        of, who = tested[number].of, candidates[number].who(number) | {"method": method}
        trend = tpr_tables(of.attribute, of.groups, problem.classes, of.counts, settings.seed)
        who |= {name: sweep[name][number] for name in ("kind", "variant")}
        parts.append({f"mitigated_{name}": frame.assign(**who) for name, frame in trend.items()})
    parts.append(on_twins(problem, candidates, evidence, progress, notices))
    notices.append(_sizes(problem))
    source = {"data": table.name, "data_sha256": table.sha256, "attribute": problem.attribute}
    models = {
        row["model"]: partial(model_files, replace(model, about=source | row))
        for row in eligible(sweep, settings).to_dict("records")
        if (model := candidates[row["model"]].model)
    }
    return with_choice(replace(gathered(parts, dict.fromkeys(notices)), models=models), settings, criterion)


def seconds_to_tune(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> float:
    """About how long fine-tuning the whole sweep takes on this machine, if no model stops early."""
    recipe = recipe_for(settings)
    problem = problem_of(evidence.table, evidence.rows, settings, recipe.seeds, progress, [])
    progress("Timing a few steps", 0)
    return tuning_of(problem).seconds(problem.first) * recipe.seeds * len(recipe.lambdas)


def _measured(
    problem: Problem, candidates: list[Candidate], unseen: dict[tuple[str, str], np.ndarray], progress: Progress
) -> tuple[pd.DataFrame, dict[int, Tried], list[dict[str, pd.DataFrame]]]:
    """The `sweep` table and, for the first seed, each model's answers on the test rows and its further tables."""
    starts = {one.seed: one for one in candidates if one.strength == 0 and one.method in PENALTIES}
    starts |= {one.seed: one for one in candidates if one.method == "yours"}
    before = {seed: _tried(problem, one, problem.splits[seed].report) for seed, one in starts.items()}
    effects, records, tested, parts = Effects(before[problem.settings.seed]), [], {}, []
    for number, one in enumerate(candidates):
        progress("Measuring the models", number / len(candidates))
        split, start = problem.splits[one.seed], before[one.seed]
        test = start if one is starts[one.seed] else _tried(problem, one, split.report)
        checked, own = _checked(problem, one, unseen)
        sizes = np.bincount(problem.target[split.train] + 1, problem.design.weight[split.train])[1:]
        commonest = test.share(test.label == sizes.argmax(), test.label >= 0)
        records.append(
            one.who(number)
            | {"kind": one.kind, "variant": one.variant, **measures.reported_figures(test, start)}
            | {"majority_accuracy": float(commonest.value), "barred": problem.is_barred and one.kind != "yours"}
            | {"collapsed": any(measures.is_collapsed(each, sizes) for each in (test, own))}
            | measures.validation_figures(checked, own)
        )
        if one.seed == problem.settings.seed:
            tested[number] = test
            tables = {"sweep_gaps": gap_table(test.of)} | ({} if test is start else effects.tables(one, test))
            parts.append({name: frame.assign(model=number) for name, frame in tables.items()})
            parts.append({"sweep_rates": measures.rate_table(test.of, one.who(number))})
    return pd.DataFrame(records), tested, parts


def _tried(problem: Problem, one: Candidate, rows: np.ndarray) -> Tried:
    return Tried(problem, rows, one.answers(rows, problem.groups.codes))


def _checked(problem: Problem, one: Candidate, unseen: dict[tuple[str, str], np.ndarray]) -> tuple[Tried, Tried]:
    """Decisions for rows that they were not trained on, and the model's own for those rows."""
    is_pooled = problem.folds and one.seed == problem.settings.seed and (one.key in unseen or one.kind == "yours")
    own = _tried(problem, one, problem.pool if is_pooled else problem.splits[one.seed].validation)
    if is_pooled and one.key in unseen:
        return replace(own, answers=Answers(own.answers.chances, unseen[one.key])), own
    return own, own


def _basis(problem: Problem) -> pd.DataFrame:
    """What costs are measured against, and how a model is chosen."""
    yours, settings = problem.yours, problem.settings
    aim = "cost" if settings.error_costs else "balanced_accuracy" if problem.labelled else "changed"
    record: dict[str, Any] = {"yours": yours and yours.description, "aim": aim, "folds": len(problem.folds)}
    return pd.DataFrame([record | {"attribute": problem.attribute, "read": problem.read}])


def _sizes(problem: Problem) -> str:
    first, pool = problem.first, problem.pool
    fitted = len(pool if problem.folds and problem.settings.correct else first.train)
    judged = f"by cross-validation on {len(pool):,}" if problem.folds else f"on {len(first.validation):,}"
    return (
        f"Each {'correction' if problem.settings.correct else 'retrained model'} is fitted on about {counted(fitted)}, "
        f"judged {judged} and reported on {len(first.report):,} others."
    )
