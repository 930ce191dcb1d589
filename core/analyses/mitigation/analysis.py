"""Retraining and the suffix stress test, and the gate on the model that is chosen."""

from collections.abc import Callable, Iterator
from functools import partial

from ...errors import InputError
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.findings import Finding, failing, unmeasured
from ...results.result import Result, select
from ..base import GROUPS, INPUT, LABEL, Analysis, Audited, Need, Remark, Section
from ..groups.findings import gap_findings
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
    """Those of the chosen model on its test rows, by the criterion that it was chosen by."""
    for chosen in result.tables["chosen"].to_dict("records"):
        gaps, name = (
            select(result.tables["chosen_gaps"], metric=chosen["criterion"]),
            f"the retrained model ({model_name(chosen)})",
        )
        rates, attribute = select(result.tables["sweep_rates"], model=chosen["model"]), gaps.attribute.iloc[0]
        yield from gap_findings(gaps.to_dict("records"), rates, audit.settings.adverse, name)
        for group in sorted(
            {group for group, size in audit.outline.groups[attribute].items() if size} - set(rates.group)
        ):
            yield unmeasured(attribute, group, name, "it has too few rows in a part of the split")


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
        sections={"retraining": Section("What a fix would cost", "sweep", retraining_section)},
        remarks=lambda audit: [Remark("fact", chosen_sentence(audit), "A fix")] if "chosen" in audit.tables else [],
    ),
    "stress": _sweep(
        _with_torch("stress"),
        (LABEL, Need(lambda audit: audit.settings.text, "This needs a text column.")),
        sections={"stress": Section("Stress test", "stress", stress_section)},
    ),
}
