"""Correcting, retraining and the suffix stress test, and the gate on the model that is chosen."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ...data.destinations import InputFiles
from ...errors import InputError, Notice, listing
from ...models.evidence import Evidence
from ...models.export import CARD, COEFFICIENTS, DESCRIPTION, export_targets, has_encoder, with_promise
from ...progress import Progress
from ...results.blocks import Step
from ...results.figures import estimate, points
from ...results.findings import Finding, failing, unmeasured
from ...results.result import Result, select
from ...results.words import joined
from ...stats.intervals import FLAGGED
from ..base import GROUPS, INPUT, LABEL, Analysis, Audited, Need, Remark, Section, Tab, after_decisions
from ..preflight import check_model
from .answer import fix_answer
from .blocks import alternatives_section, criteria, retraining_section
from .card import card, promise_of
from .names import model_name
from .options import FIX, RETRAIN_ONLY, SWEEP, RetrainOptions
from .passed_over import why_no_export
from .promise import promise_result
from .promise_blocks import promise_remarks, promise_section
from .recipes import recipe_for
from .selection import choose, with_choice
from .sentences import SweepView, chosen_sentence, drawbacks, untested_groups, untested_names
from .stress_blocks import stress_remarks, stress_section

_LEAKAGE_NOTE = (
    "A fix is judged on rows that it was not fitted on. If your own model was trained on those rows, its accuracy "
    "there is flattered, and the cost of a fix is overstated."
)


def _retrain(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> Result:
    progress("Loading torch", 0)
    from .sweep import retraining

    return retraining(evidence, settings, progress)


def _stress(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> Result:
    progress("Loading torch", 0)
    from .stress_runs import suffix_stress

    return suffix_stress(evidence, settings, progress)


def _check_retrain(evidence: Evidence, progress: Progress) -> None:
    if (settings := evidence.settings).retrain and settings.has_scorer:
        from .problem import problem_of

        problem = problem_of(evidence.table, evidence.rows, settings, recipe_for(settings).seeds, progress, [])
        problem.inputs.matrix(problem.first.train)
        if settings.compare_inputs:
            problem.without_group()


def _check_stress(evidence: Evidence, progress: Progress) -> None:
    if evidence.settings.stress and evidence.settings.has_scorer:
        from .stress_runs import stress_table

        if not evidence.settings.wants_model:  # Or else it has been checked.
            check_model(evidence, progress)
        stress_table(evidence, evidence.settings)


def _command(given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    rest = {name: value for name, value in given.items() if name not in (*RETRAIN_ONLY, "correct")}
    return "correct" if given.get("correct") else "retrain", rest


def _findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """Findings on the chosen model's test rows: the widest gap between groups, by the criterion of the choice."""
    for chosen in result.tables["chosen"].to_dict("records") if len(result.tables.get("chosen_gaps", ())) else ():
        gaps, kind = select(result.tables["chosen_gaps"], metric=chosen["criterion"]), chosen.get("kind")
        name = f"the {'retrained' if kind in (None, 'retrained') else 'chosen'} model ({model_name(chosen)})"
        for row in gaps.to_dict("records"):
            class_name = audit.words.class_name(row["class"])
            claim = f"With {name}, the widest gap for {class_name} is {estimate(row, points)} points."
            yield Finding(
                row["attribute"], None, None, row["metric"], row["verdict"], claim, name, size=row["value"], row=row
            )
        attribute, absent = gaps.attribute.iloc[0], untested_groups(audit, result.tables["sweep_rates"])
        for group in sorted(set(absent).union(*gaps.dropna(subset="value").skipped)):
            claim = f"Not every rate was measured for {audit.words.name(attribute, group)}: it has too few test rows."
            yield unmeasured(attribute, group, name, claim)


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "chosen" not in audit.tables:
        return
    fix = SweepView(audit)
    yield Remark("answer", " ".join(fix_answer(fix)), "Fix")
    yield Remark("fix", chosen_sentence(audit))
    if fix.chosen is not None and (small := untested_names(fix)):
        yield Remark("unassessed", f"The fix for {joined(small, 2)}: too few rows.")
    if fix.start.method == "yours" and fix.is_labelled:
        yield Remark("limit", _LEAKAGE_NOTE)
    if (chosen := fix.chosen) is not None:
        yield from (Remark("fix", drawback) for drawback in drawbacks(fix, chosen))
        if chosen.get("picked"):
            yield Remark("caveat", "The fix was picked by hand with its test figures in view, which may flatter it.")
        picked = ", picked by hand with the test figures in view" if chosen.get("picked") else ""
        criterion = chosen.criterion.replace("_", " ")
        yield Remark("record", f"number {chosen.model} in the sweep, judged by {criterion}{picked}", "Chosen model")


def _steps(audit: Audited) -> Iterator[Step]:
    settings = audit.settings
    if "chosen" in audit.tables:
        yield Step("See what a fix costs", "Weigh what a fix costs, and the alternatives.", "retraining", 0)
    elif all(need.met(audit) for need in _NEEDS) and any(finding.verdict == FLAGGED for finding in audit.verdicts):
        how, setting = ("adjust your model's scores", "correct") if settings.can_correct else ("retrain", "retrain")
        text = f"Look for a correction: {how} with a penalty on the gap, and see what it costs."
        yield Step("Look for a correction", Notice(text, setting), "retraining", 3)


def _gate(result: Result, fail_on: str) -> list[str]:
    if not (result.findings and result.tables["chosen"].within_max_gap.all()):
        return ["no model is within the largest gap"]
    return [
        f"the chosen model is {verdict} on {'some of ' if verdict == 'not measured' else ''}its test rows"
        for verdict in failing(result.findings, fail_on)
    ]


def picked(audit: Audited, number: int | None, criterion: str | None) -> Result:
    """The latest sweep's result, with model `number` chosen, or else the best model by `criterion`."""
    if "chosen" not in audit.tables:
        raise InputError("There is no model to pick. Correct or retrain first.")
    fix = SweepView(audit)
    if criterion and criterion not in criteria(fix):
        raise InputError(f"A model can be chosen by {listing(criteria(fix))} here, and not by '{criterion}'.")
    return with_choice(audit.current["retrain"], fix.settings, criterion or fix.criterion, number)


def model_files(audit: Audited, number: int | None) -> dict[str, bytes]:
    """The files of the chosen model, or of the one with this number in `sweep`."""
    if "chosen" not in audit.tables:
        raise InputError("There is no model to export. Correct or retrain first.")
    if number is None and audit.chosen.empty:
        raise InputError("There is no model to export: no fix was found. Try smaller λ, or more rows.")
    number, fix = int(audit.chosen.model.iloc[0]) if number is None else number, SweepView(audit)
    if number not in (models := audit.current["retrain"].models):
        why = why_no_export(fix.sweep, fix.settings, number, bool(models))
        raise InputError(f"Model {number} cannot be exported. {why}")
    model = choose(fix.sweep, fix.settings, fix.criterion, number).iloc[0]
    files = with_promise(models[number](), promise_of(fix, model))
    return files | {CARD: card(fix, model, json.loads(files[DESCRIPTION]), COEFFICIENTS in files)}


def export_contents(folder: Path, files: dict[str, bytes], inputs: InputFiles) -> dict[Path, bytes | None]:
    """The contents by path, for `write_files`. An earlier export's coefficients are marked for deletion (None)."""
    for path in export_targets(folder, has_encoder(files)):
        inputs.protect(path)
    return {folder / COEFFICIENTS: None} | {folder / name: data for name, data in files.items()}


def _is_of_an_export(audit: Audited) -> bool:
    external = audit.evidence and audit.evidence.external
    return "promise" in audit.tables or bool(external and external.client.backend.export)


_sweep = partial(Analysis, optional=True, adjustable=True)
_FIXABLE = Need(
    lambda audit: audit.settings.label or audit.settings.can_correct,
    "This needs a column of true labels, or your model's scores.",
)
_UNPROMPTED = Need(lambda audit: not audit.settings.is_prompted, "A prompt has fixes of its own: correct it.")
_NEEDS = _UNPROMPTED, GROUPS, _FIXABLE, INPUT
ANALYSES = {
    "promise": Analysis(
        promise_result,
        (GROUPS, Need(_is_of_an_export, "This needs an exported fix, as the scorer.")),
        after=after_decisions,
        sections={"promise": Section("The fix's promise", "promise", promise_section)},
        tabs=(Tab("Promise", 125, "promise", partial(promise_section, include_rows=False), by=()),),
        remarks=promise_remarks,
    ),
    "retrain": _sweep(
        _retrain,
        _NEEDS,
        options=FIX,
        columns=lambda settings: settings.features if settings.retrain else (),
        check=_check_retrain,
        findings=_findings,
        gate=_gate,
        command=_command,
        sections={
            "retraining": Section("What a fix would cost", "sweep", retraining_section, "tried"),
            "alternatives": Section("Alternatives", "sweep", alternatives_section, "tried"),
        },
        remarks=_remarks,
        steps=_steps,
    ),
    "stress": _sweep(
        _stress,
        (LABEL, Need(lambda audit: audit.settings.text, "This needs a text column.")),
        options=SWEEP,
        check=_check_stress,
        apart={"correct": False, "retrain": False},
        sections={"stress": Section("Stress test", "stress", stress_section, "tried")},
        remarks=stress_remarks,
    ),
}
