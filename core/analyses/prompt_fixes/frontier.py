"""Try every fix: choose on validation texts, and only then measure on the test texts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, Notice
from ...models.evidence import Evidence
from ...progress import Progress, within
from ...results.figures import rounded
from ...results.findings import GRAVEST_FIRST
from ...results.result import Files, Result
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE, Estimate
from ..edits.measures import ScoredTrial
from ..edits.trials import Trial
from .exports import exported
from .fitting import fitted_fixes
from .fixes import OF_THE_PROMPT, Fix, Respondent
from .measures import Outcome, added_verdict, costs, shift_rows
from .options import METHODS
from .plan import HELD_OUT, PASSES, SECOND_PROMPT, fix_plan

_ONLY_ITS_PROMPT = (
    "A model behind a URL can be fixed only through what it is sent, so an instruction and masking were tried. "
    "A correction and erasure need its weights."
)
_NOT_FITTED = "No training text could be used, so no correction or erasure was fitted. Give more texts."
_FEWEST_TO_BE_SURE = 8
_WIDEST = ("edit", "attribute", "source", "target", "n", "value", "low", "high", "size", "size_low", "size_high")


def asked_inputs(evidence: Evidence, progress: Progress) -> list[pd.DataFrame]:
    """All that the fixes will ask of an endpoint. An open model is run directly, so its cost is only announced."""
    if not evidence.settings.fixes_prompt:
        return []
    plan = evidence.fitted(fix_plan, progress)
    if evidence.settings.open_model:
        versions = sum(len(trial.inputs) for trials in (plan.validation, *plan.checks.values()) for trial in trials)
        about = rounded(PASSES[True] * versions)
        progress(Notice(f"Trying the fixes runs the model on about {about:,} prompts, after the audit's own."), 0)
        return []
    frames = [(_written(evidence, trials)[1], 0) for trials in (plan.validation, plan.checks[HELD_OUT])]
    for check, trials in {"": plan.validation, **plan.checks}.items():
        frames += [(trial.by_version, int(check == SECOND_PROMPT)) for trial in trials]
    return [fix.sent(*frame)[0] for fix in OF_THE_PROMPT for frame in frames]


def _written(evidence: Evidence, trials: list[Trial]) -> tuple[np.ndarray, pd.DataFrame]:
    """The trials' rows, and their inputs as they were written."""
    rows = np.unique(np.concatenate([trial.rows for trial in trials]))
    return rows, evidence.inputs.iloc[np.flatnonzero(evidence.as_read.kept)[rows]]


@dataclass(eq=False)
class _Bench:
    """Measures fixes on some trials, each beside the model as it is. One that `judges` gives the verdicts."""

    respondent: Respondent
    trials: list[Trial]
    prompt: int
    tolerance: float
    progress: Progress
    judges: bool = True

    def _scored(self, fix: Fix, step: str) -> list[ScoredTrial]:
        rows, progress = self.respondent.evidence.as_read, within(self.progress, step)
        design = rows.design.for_fitting()
        answers = (self.respondent.answers(fix, trial.inputs, self.prompt, progress) for trial in self.trials)
        scored = [
            ScoredTrial(trial, given, design[trial.rows], trial.rows, rows.classes, rows.positive)
            for trial, given in zip(self.trials, answers, strict=True)
        ]
        return [self.respondent.qualified(fix, each, self.prompt) for each in scored] if self.judges else scored

    def _outcome(self, fix: Fix, scored: list[ScoredTrial]) -> Outcome:
        rows, inputs = _written(self.respondent.evidence, self.trials)
        return Outcome(
            scored,
            rows,
            self.respondent.answers(fix, inputs, 0, within(self.progress, _step(fix))),
            self.respondent.is_drawn,
        )

    @cached_property
    def _unfixed(self) -> list[ScoredTrial]:
        return self._scored(Fix("yours"), _step(Fix("yours")))

    def shifts(self, fix: Fix) -> tuple[list[ScoredTrial], pd.DataFrame]:
        scored = self._scored(fix, _step(fix))
        pairs = zip(scored, self._unfixed, strict=True)
        tolerances = self.tolerance, self.respondent.evidence.settings.gap_tolerance
        shifts = pd.DataFrame(row for pair in pairs for row in shift_rows(*pair, *tolerances))
        return scored, shifts.assign(**Estimate.undefined().floats("size")) if self.respondent.is_drawn else shifts

    def measured(self, fix: Fix) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Its shifts, and its costs."""
        scored, shifts = self.shifts(fix)
        fixed, rows = self._outcome(fix, scored), self.respondent.evidence.as_read
        label = None if rows.label is None else rows.label[fixed.rows]
        design = rows.design.for_fitting()[fixed.rows]
        unfixed, external = self._outcome(Fix("yours"), self._unfixed), self.respondent.evidence.external
        return shifts, costs(fixed, unfixed, design, label, bool(external and external.client.noise))


def _step(fix: Fix) -> str:
    return f"Trying {METHODS[fix.method]}"


def frontier(evidence: Evidence, settings: Any, progress: Progress) -> Result:
    plan, respondent = evidence.fitted(fix_plan, progress), Respondent(evidence)
    bench = partial(_Bench, respondent, tolerance=settings.max_shift, progress=progress)
    fitted = list(fitted_fixes(respondent.open, plan, progress)) if settings.open_model else []
    fixes, validation = [*OF_THE_PROMPT, *fitted], bench(plan.validation, 0, judges=False)
    variants = pd.DataFrame(_validated(fix, *validation.measured(fix), settings.gap_tolerance) for fix in fixes)
    best = _best_first(variants, settings.max_shift).drop_duplicates("method").sort_index()
    benches = {check: bench(trials, int(check == SECOND_PROMPT)) for check, trials in plan.checks.items() if trials}
    rows, shifts, models = [], [], dict[int, Files]()
    for position, validated in best.iterrows():
        fix = fixes[position]
        number = list(METHODS).index(fix.method)
        keys = {"model": number, "method": fix.method}
        held_out, cost = benches[HELD_OUT].measured(fix)
        checked = pd.concat([held_out.assign(check=HELD_OUT), *_other_checks(fix, benches, settings.max_shift)])
        shifts.append(checked.assign(**keys)[[*keys, "check", *held_out]])
        widest = held_out.loc[held_out.value.abs().fillna(-1).idxmax(), list(_WIDEST)]
        verdict = FLAGGED if cost["ruin"] else _gravest(checked.verdict)
        rows.append(keys | dict(validated) | dict(widest) | cost | {"verdict": verdict})
        if fix.method != "yours":
            models[number] = partial(dict, exported(fix, respondent))
    tables = {
        "prompt_fixes": _with_choice(pd.DataFrame(rows), settings.max_shift, None),
        "prompt_fix_shifts": pd.concat(shifts, ignore_index=True),
        "prompt_fix_variants": variants.assign(kept=variants.index.isin(best.index)),
    }
    notices = [] if fitted else [_NOT_FITTED if settings.open_model else _ONLY_ITS_PROMPT]
    notices += ["An exported fix holds the prompt's text."]
    return Result(tables, (*plan.notices, *notices), models, bulky=tuple(models))  # An export holds the prompt.


def _other_checks(fix: Fix, benches: dict[str, _Bench], tolerance: float) -> Iterator[pd.DataFrame]:
    """Under a second prompt, a fix is judged by what it adds. The model as it is, and an instruction, add nothing."""
    for check, bench in benches.items():
        if check == HELD_OUT or (check == SECOND_PROMPT and fix.method == "instruction"):
            continue
        shifts = bench.shifts(fix)[1].assign(check=check)
        if check == SECOND_PROMPT:
            verdicts = [added_verdict(row, tolerance) for row in shifts.to_dict("records")]
            shifts = shifts.assign(verdict=None if fix.method == "yours" else verdicts, decided_by="added")
        yield shifts


def _gravest(verdicts: pd.Series) -> str:
    """A check that could not be made keeps the others from being clear."""
    gravest = min(verdicts.dropna(), key=GRAVEST_FIRST.index)
    return INCONCLUSIVE if gravest == CLEAR and (verdicts == NOT_APPLICABLE).any() else str(gravest)


def _validated(fix: Fix, shifts: pd.DataFrame, cost: dict[str, Any], gap_tolerance: float) -> dict[str, Any]:
    """A gap in unanswered versions that is over its tolerance counts as a shift of that size."""
    unanswered = shifts.unanswered.abs().where(lambda gaps: gaps > gap_tolerance, 0)
    return {
        "method": fix.method,
        "variant": fix.variant,
        "validation_reach": np.maximum(np.maximum(-shifts.low, shifts.high), unanswered).max(skipna=False),
        "validation_texts": int(shifts.n.min()),
        "validation_loss": shifts["size"].fillna(0).max() + cost["drift"],
        "validation_ruin": cost["ruin"],
    }


def _best_first(fixes: pd.DataFrame, limit: float) -> pd.DataFrame:
    """Those that are surely within the limit come first, by their loss. The others follow, by their reach."""
    is_beyond = ~(fixes.validation_reach <= limit)
    keys = {
        "is_ruined": fixes.validation_ruin != "",
        "is_beyond": is_beyond,
        "is_a_change": (fixes.method != "yours") & ~is_beyond,
        "figure": fixes.validation_reach.where(is_beyond, fixes.validation_loss),
    }
    return fixes.loc[pd.DataFrame(keys).sort_values(list(keys)).index]


def _with_choice(fixes: pd.DataFrame, limit: float, number: int | None) -> pd.DataFrame:
    """The test texts have no say, except that a fix which they show to ruin the model is not chosen."""
    ranked = _best_first(fixes, limit)
    usable = ranked.model[(ranked.method == "yours") | ((ranked.validation_ruin == "") & (ranked.ruin == ""))]
    chosen = fixes.model == (usable.iloc[0] if number is None else number)
    return fixes.assign(
        within_max_gap=(fixes.validation_reach <= limit) & (fixes.validation_texts >= _FEWEST_TO_BE_SURE),
        chosen=chosen,
        picked=chosen & (number is not None),
    )


def picked(result: Result, settings: Any, number: int | None, criterion: str | None) -> Result:
    """The result with the fix `number` chosen or, with none, the one that the validation texts choose."""
    fixes = result.tables["prompt_fixes"]
    if criterion:
        raise InputError("A fix of a prompt is chosen by its shift under real edits, and takes no criterion.")
    if number is not None and number not in set(fixes.model):
        raise InputError(f"There is no fix {number}. Choose a number in the table 'prompt_fixes'.")
    if (fixes.ruin[fixes.model == number] != "").any():
        raise InputError(f"Fix {number} ruins the model, so it cannot be chosen. Pick another.")
    return replace(result, tables={**result.tables, "prompt_fixes": _with_choice(fixes, settings.max_shift, number)})
