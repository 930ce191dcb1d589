"""Run the stress tests, on the user's own model where it can be asked and on those that are trained here."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...data.reading.files import read_frame
from ...data.rows import read_rows
from ...data.values import TEXT, texts
from ...errors import InputError, counted
from ...models.encoder import Encoder
from ...models.evidence import Evidence
from ...models.scorer import Answers
from ...progress import Progress, within
from ...results.result import Result
from .candidates import Candidate
from .options import SWEEP, RetrainOptions
from .problem import Problem, problem_of
from .recipes import PENALTIES, recipe_for, recommended
from .search import Search
from .stress import WORDS, stress_figures, suffix_table

TextScorer = Callable[[np.ndarray], Answers]
"""The user's model on some texts, in a problem's classes."""


def stress_table(evidence: Evidence, settings: RetrainOptions) -> tuple[pd.DataFrame, int]:
    """The texts with their synthetic group, and the class that they are labelled by."""
    rows = evidence.rows
    assert rows.label is not None
    written = texts(evidence.table.column(str(settings.text)))[rows.kept]
    usable = evidence.order[((written != "") & (rows.label >= 0))[evidence.order]]
    positive = int(np.bincount(rows.label[usable], minlength=1).argmax()) if rows.positive is None else rows.positive
    frame = suffix_table(written[usable], rows.label[usable] == positive, settings.seed, rows.design[usable].weights)
    if len(frame) < 200:
        raise InputError(f"The stress test takes 100 texts of '{rows.classes[positive]}' and 100 others. Add rows.")
    return frame, positive


def suffix_stress(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> Result:
    """The stress test on a synthetic group that is written into the table's own texts."""
    rows, (frame, positive) = evidence.rows, stress_table(evidence, settings)
    kept = {name: getattr(settings, name) for name in ("encoder", "pooling", "seed", *SWEEP)}
    kept |= {"model": settings.model if isinstance(settings.model, str) else None}
    kept |= {"weight": "weight" if "weight" in frame else None}
    options = RetrainOptions.of(protected="z", label="label", text="text", twin_text="twin", **kept)
    synthetic = read_frame(frame)
    problem = problem_of(synthetic, read_rows(synthetic, options), options, recipe_for(options).seeds, progress, [])
    notices = [
        f"The suffix stress test reads the first {WORDS} words of {counted(len(frame), 'text')} out of {len(rows):,}: "
        f"a random sample with as many of '{rows.classes[positive]}' as of the rest."
    ]
    if settings.unit:
        notices.append(f"The suffix stress test makes up its group, and takes no account of '{settings.unit}'.")
    ask = _text_scorer(evidence, progress, notices)

    def in_two(batch: np.ndarray) -> Answers:
        assert ask is not None
        answers = ask(batch)
        probability, decided = answers.probabilities[:, positive], answers.decided
        return Answers(np.column_stack([1 - probability, probability]), np.where(decided < 0, -1, decided == positive))

    candidates = Search(problem, synthetic, progress, []).penalised()
    table = _stressed(problem, candidates, ask and in_two, progress, notices)
    return Result({"suffix_stress": table}, tuple(dict.fromkeys(notices)))


def on_twins(
    problem: Problem, candidates: list[Candidate], evidence: Evidence, progress: Progress, notices: list[str]
) -> dict[str, pd.DataFrame]:
    if problem.twins is None:
        return {}
    if not (problem.twins.target.codes[problem.first.report] >= 0).any():
        notices.append("No test row has a twin, so the models could not be stress tested on twins.")
        return {}
    ask, base = _text_scorer(evidence, progress, notices), problem.baseline and problem.baseline.base
    if problem.settings.correct and not (ask and base and not base.column):
        notices.append("Corrections are not stress tested on twins: a column of scores has none for an edited text.")
        return {}
    return {"stress": _stressed(problem, candidates, ask, progress, notices)}


def _text_scorer(evidence: Evidence, progress: Progress, notices: list[str]) -> TextScorer | None:
    settings = evidence.settings
    if settings.has_scorer and (settings.scorer_score or not evidence.external):
        notices.append("Your model cannot be asked about edited texts here, so only models trained here are stressed.")
        return None

    def ask(batch: np.ndarray) -> Answers:
        frame = pd.DataFrame({settings.text: batch}, dtype=TEXT)
        return evidence.ask(frame, np.full(len(batch), -1), within(progress, "Stress testing your model"), notices)

    return ask if settings.has_user_model else None


def _stressed(
    problem: Problem, candidates: list[Candidate], ask: TextScorer | None, progress: Progress, notices: list[str]
) -> pd.DataFrame:
    """The user's model on the first seed's test rows and their twins, and each penalised model on its seed's."""
    twins, source, target, originals = problem.twins, problem.groups.codes, problem.twin_group, problem.inputs.texts
    assert twins is not None
    assert target is not None
    assert originals is not None

    def edited(seed: int) -> np.ndarray:
        report = problem.splits[seed].report
        return np.asarray(report[twins.target.codes[report] >= 0])

    @cache
    def encoded(encoder: Encoder, seed: int) -> np.ndarray:
        return encoder.encode(twins.texts[edited(seed)], within(progress, "Encoding the twins"))[0]

    @cache
    def rescored(seed: int) -> np.ndarray | None:
        """The user's model's probabilities for the twins, which a correction adds to."""
        return ask(twins.texts[edited(seed)]).probabilities if ask and problem.settings.correct else None

    def figures(rows: np.ndarray, before: Answers, after: Answers, penalty: str) -> dict[str, Any]:
        both = (problem.label[rows] >= 0) & ~np.isnan(before.probabilities + after.probabilities).any(1)
        if lost := int((~both).sum()):
            notices.append(f"The stress test leaves out {counted(lost, 'text')} without a label or an answer.")
        rows, answers = rows[both], (before[both], after[both])
        return stress_figures(answers, (source[rows], target[rows]), problem.label[rows], problem.design[rows], penalty)

    records = []
    for number, candidate in enumerate(candidates):
        if candidate.method in PENALTIES and candidate.model and len(rows := edited(candidate.seed)):
            progress("Stress testing", number / len(candidates))
            after = candidate.answers(
                rows, target, encoded(candidate.model.encoder, candidate.seed), rescored(candidate.seed)
            )
            measured = figures(rows, candidate.answers(rows, source), after, candidate.method)
            records.append(candidate.identity(number) | {"kind": candidate.kind} | measured)
    if ask:
        rows, seed = edited(problem.settings.seed), problem.settings.seed
        number = next((n for n, candidate in enumerate(candidates) if candidate.method == "yours"), len(candidates))
        measured = figures(rows, ask(originals[rows]), ask(twins.texts[rows]), recommended(problem.settings))
        records.append({"model": number, "method": "yours", "lambda": np.nan, "seed": seed, "kind": "yours"} | measured)
    return pd.DataFrame(records)
