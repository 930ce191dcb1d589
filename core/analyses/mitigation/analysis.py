"""Retraining and the suffix stress test, and the gate on the model that is chosen."""

from collections.abc import Callable, Iterator
from functools import partial

from ...errors import InputError, Notice
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.blocks import Step
from ...results.figures import estimate, points
from ...results.findings import Finding, failing, unmeasured
from ...results.result import Result, select
from ...stats.intervals import FLAGGED
from ..base import GROUPS, INPUT, LABEL, Analysis, Audited, Need, Section
from .blocks import chosen_sentence, retraining_section
from .names import model_name
from .options import SWEEP, RetrainOptions
from .stress_blocks import stress_section


def _with_torch(name: str) -> Callable[[Evidence, RetrainOptions, Progress], Result]:
    def run(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> Result:
        progress("Loading torch", 0)
        from .sweep import retraining, suffix_stress

        return (retraining if name == "retrain" else suffix_stress)(evidence.table, evidence.rows, settings, progress)

    return run


def _findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """Those of the chosen model on its test rows, by the criterion that it was chosen by, over all groups at once."""
    for chosen in result.tables["chosen"].to_dict("records"):
        gaps, name = (
            select(result.tables["chosen_gaps"], metric=chosen["criterion"]),
            f"the retrained model ({model_name(chosen)})",
        )
        for row in gaps.to_dict("records"):
            about = audit.words.class_name(row["class"])
            claim = f"With {name}, the widest gap for {about} is {estimate(row, points)} points."
            yield Finding(
                row["attribute"], None, None, row["metric"], row["verdict"], claim, name, size=row["value"], row=row
            )
        rates, attribute = select(result.tables["sweep_rates"], model=chosen["model"]), gaps.attribute.iloc[0]
        absent = {group for group, size in audit.outline.groups[attribute].items() if size} - set(rates.group)
        for group in sorted(absent.union(*gaps.dropna(subset="value").skipped)):
            claim = f"Not every rate was measured for {audit.words.name(attribute, group)}: it has too few test rows."
            yield unmeasured(attribute, group, name, claim)


def _steps(audit: Audited) -> Iterator[Step]:
    if "chosen" in audit.tables:
        yield Step("See what a fix costs", f"Weigh the retrained model. {chosen_sentence(audit)}", "retraining", 0)
    elif audit.settings.label and audit.settings.has_input and any(one.verdict == FLAGGED for one in audit.verdicts):
        text = "Look for a correction: retrain with a penalty on the gap, and see what it costs in accuracy."
        yield Step("Look for a correction", Notice(text, "retrain"), "retraining", 3)


def _gate(result: Result, fail_on: str) -> list[str]:
    if not (result.findings and result.tables["chosen"].within_max_gap.all()):
        return ["no model is within the largest gap"]
    return [
        f"the chosen model is {verdict} on {'some of ' * (verdict == 'not measured')}its test rows"
        for verdict in failing(result.findings, fail_on)
    ]


def model_files(audit: Audited, number: int | None) -> dict[str, bytes]:
    """The files of the chosen model, or of the one with this number in `sweep`."""
    if "chosen" not in audit.tables:
        raise InputError("There is no model to export. Retrain first.")
    if number is None and audit.chosen.empty:
        raise InputError("There is no model to export: every one has collapsed. Try smaller λ, or more rows.")
    number = int(audit.chosen.model.iloc[0]) if number is None else number
    if number not in (models := audit.current["retrain"].models):
        raise InputError(f"Model {number} cannot be exported. Choose one of the first seed that reads only the input.")
    return models[number]()


_sweep = partial(Analysis, options=SWEEP, optional=True, adjustable=True)
ANALYSES = {
    "retrain": _sweep(
        _with_torch("retrain"),
        (GROUPS, LABEL, INPUT),
        findings=_findings,
        gate=_gate,
        sections={"retraining": Section("What a fix would cost", "sweep", retraining_section, "tried")},
        steps=_steps,
    ),
    "stress": _sweep(
        _with_torch("stress"),
        (LABEL, Need(lambda audit: audit.settings.text, "This needs a text column.")),
        sections={"stress": Section("Stress test", "stress", stress_section, "tried")},
    ),
}
