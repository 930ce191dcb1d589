"""The model that is explained, its counterfactuals, and what they add to every report."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from ...data.rows import Rows
from ...data.table import Table
from ...errors import Notice, counted, listing
from ...models.evidence import Evidence
from ...models.model import TooFewRows
from ...progress import Progress
from ...results.blocks import Step
from ...results.figures import percent
from ...results.result import Result, stacked
from ...results.words import joined
from ...stats.intervals import FLAGGED
from ..base import (
    DECISIONS,
    GROUPS,
    INPUT,
    LABEL,
    PLAIN_GROUPS,
    UNRANKED,
    AboutRows,
    Analysis,
    Audited,
    Need,
    Remark,
    Section,
    after_decisions,
    by_attribute,
)
from ..leads import is_stand_in
from ..preflight import check_model
from .fidelity_blocks import fidelity_blocks
from .findings import shift_findings
from .fitted import Counterfactuals, counterfactuals
from .geometry import DISCLOSURE
from .geometry_blocks import attribute_geometry
from .observed import observed_pairs
from .options import CounterfactualOptions
from .pair_blocks import pair_section
from .shift_blocks import attribute_shifts, fitted_groups, picture, shown_shifts

_METHODS = [
    "Counterfactual representations follow Lemberger and Saillenfest (2024). The adjusted estimator first removes what "
    "the columns held fixed explain, and keeps each row's own residual.",
    "They are fitted on training rows and reported on held-out rows. Their intervals join the rows' sampling error "
    "with a jackknife over 20 refits, and take the model itself as given.",
]
_ANCHORED = (
    "An anchored shift is the mean effect of the real edits, plus a tuned multiple of the difference between the "
    "counterfactuals' mean effect on all rows and on the edited ones (prediction-powered inference, Angelopoulos and "
    "others 2023). If the edited rows are a random sample, it is unbiased however poor the counterfactuals are."
)


def _model(evidence: Evidence, settings: CounterfactualOptions, progress: Progress) -> Result:
    try:
        model = evidence.model(progress)
    except TooFewRows as error:
        if not settings.has_decisions:
            raise
        return Result(notices=(why := f"There are no counterfactuals. {error}",), lacking=why)
    return Result({"model": pd.DataFrame([model.summary])}, model.notices)


def _columns(settings: CounterfactualOptions) -> list[str]:
    held = [name for name in settings.adjust_for if name != settings.label]
    return [*settings.features, *held] if settings.wants_model else []


def _observed(evidence: Evidence, *_: object) -> Result:
    return Result({"pairs": stacked([observed_pairs(name, evidence.decided) for name in evidence.rows.attributes])})


def _remarks(audit: Audited) -> Iterator[Remark]:
    settings, tables = audit.settings, audit.tables
    if not settings.takes_input:
        yield Remark("unassessed", "Why any gap arises: that was outside this audit's scope.")
    elif settings.protected and not settings.is_continuous:
        yield from _unassessed(audit)
    if settings.adjust_for and not settings.has_input:
        yield Remark("caveat", f"Nothing was adjusted for {listing(settings.adjust_for, 3)}.")
    if "shifts" in tables:
        yield Remark("fact", f"shifts up to {100 * settings.shift_tolerance:g} points", "Tolerances")
        if (model := audit.model.iloc[0]).warning:
            yield Remark("limit", model.warning)
            if any(lead.model == model.description for lead in audit.verdicts[:1]):  # As earlier releases judged.
                match = f"matches {percent(model.value)} of its decisions"
                yield Remark("caveat", f"This rests on a poor imitation of the model, which {match}.")
        if "anchored" in set(audit.shifts.estimator):
            yield Remark("method", _ANCHORED)
    if "model" in tables and not settings.open_model and (model := audit.model.iloc[0]).revision:
        yield Remark("record", f"{model.revision}, {model.pooling} pooling", "Encoder revision")
    if settings.has_input:
        yield Remark("record", "anticausal" if settings.anticausal else "causal", "direction")
        yield Remark("record", settings.erasure, "erasure")
    if tables.keys() & {"shifts", "concepts"}:
        yield from (Remark("method", text) for text in _METHODS)


def _unassessed(audit: Audited) -> Iterator[Remark]:
    """Page one says in a phrase that the gap was not explained, and the limits have the details."""
    settings = audit.settings
    is_flagged = any(finding.verdict == FLAGGED for finding in audit.verdicts)
    question = f"Why {'the' if is_flagged else 'any'} gap arises"
    if not settings.has_input:
        yield Remark("unassessed", f"{question}: the model itself was not available.")
    elif not settings.wants_counterfactuals:
        yield Remark("unassessed", f"{question}: that was outside this audit's scope.")
    elif lacking := audit.lacks("shifts"):
        yield Remark("unassessed", f"{question}: that analysis could not be run.")
        yield Remark("limit", lacking)
    elif audit.has_run("shifts"):
        fitted, groups = fitted_groups(audit), audit.outline.groups
        everyone = ((name, group) for name, names in groups.items() for group in names)
        small = [audit.words.name(name, group) for name, group in everyone if group not in fitted.get(name, ())]
        if is_stand_in(audit, really_edited=True):
            yield Remark("unassessed", f"{question}: the model itself was not available.")
        elif small:
            yield Remark("unassessed", f"{question} for {counted(len(small), 'small group')}: too few rows.")
        if small:
            yield Remark("limit", f"There are no counterfactuals of {joined(small, 3)}: too few rows.")
        if settings.anticausal and not settings.label:
            doubt = "Without true outcomes, a shift may be due to those and not to the group."
            yield Remark("caveat" if audit.current["shifts"].findings else "limit", doubt)


def _steps(audit: Audited) -> Iterator[Step]:
    if "shifts" not in audit.tables or not any(finding.verdict == FLAGGED for finding in audit.verdicts):
        return
    if not (shifts := shown_shifts(audit)):  # Real edits have overruled them all.
        return
    shift = next((shift for shift in shifts if shift.attribute == audit.verdicts[0].attribute), shifts[0])
    if shift.row["low"] > 0 or shift.row["high"] < 0:
        actor = audit.respondent[0] if shift.row["estimator"] == "anchored" else audit.actor
        source = audit.words.members(shift.attribute, shift.row["source"])
        target = audit.words.members(shift.attribute, shift.row["target"], again=True)
        yield Step("See why", f"See how {actor} reacts when {source} are made to look like {target}.", "shifts", 1)
    if audit.settings.text and "fidelity" not in audit.tables:
        text = "Check the counterfactuals: edit a worksheet of random texts by hand, so that only the group changes."
        yield Step("Edit a worksheet", Notice(text, "worksheet"), "shifts", 4)


def _on_fit(run: Callable[[Counterfactuals, Progress], Result], **details: Any) -> Analysis:
    details.setdefault("after", lambda _: ["shifts"])
    return Analysis(lambda evidence, _, step: run(evidence.fitted(counterfactuals, step), step), **details)


def _note_unused(table: Table, rows: Rows, settings: Any) -> Rows:
    """Settings of a model's input and of its counterfactuals, in an audit that has none."""
    chosen, notices = settings.chosen(), []
    of_a_model = ("split", "direction", "erasure", "stochastic", "shift_tolerance", "encoder", "pooling", "head")
    if not settings.has_input and (unused := [name for name in of_a_model if name in chosen]):
        notices.append(f"No text, features or vectors are named, so these settings had no effect: {listing(unused)}.")
    if settings.adjust_for and not settings.has_input:
        notices.append(Notice(_not_adjusted(settings), "control"))
    return replace(rows, notices=(*rows.notices, *notices))


def _not_adjusted(settings: Any) -> str:
    return (
        f"Nothing was adjusted for {listing(settings.adjust_for)}: that setting is for counterfactuals, which need the "
        "model's input. To compare people who are alike in it, give it as a control."
    )


_RUNS_MODEL = Need(lambda audit: audit.settings.wants_model, "This audit has no use for a model.")
_ASKED = Need(
    lambda audit: audit.settings.wants_counterfactuals, "This audit skips the counterfactuals. Run it again with them."
)
_UNFITTED = Need(lambda audit: audit.lacks("shifts"), "The counterfactual pairs take their place.")
_SECTIONS = {
    "shifts": Section("Counterfactual shifts", "flips", by_attribute("flips", attribute_shifts)),
    "fidelity": Section("Counterfactuals against real edits", "fidelity", lambda audit, _: fidelity_blocks(audit)),
    "pairs": Section("Bias pairs", ("pairs", "turns"), pair_section),
    "geometry": Section("Geometry and probes", "probes", by_attribute("probes", attribute_geometry), "appendix"),
}
ANALYSES = {
    "model": Analysis(
        _model,
        (INPUT, _RUNS_MODEL),
        lambda settings: ["scorer"] if settings.has_scorer else [],
        options=("model", "encoder", "pooling", "head"),
        prepare=_note_unused,
        columns=_columns,
        check=lambda evidence, progress: check_model(evidence, progress) if evidence.settings.wants_model else None,
        called="fitting the model",
    ),
    "shifts": _on_fit(
        lambda fitted, _: fitted.result,
        needs=(GROUPS, INPUT, _ASKED),
        after=lambda settings: ["model", "edits"] if settings.edit else ["model"],
        options=("direction", "adjust_for", "erasure", "stochastic", "shift_tolerance"),
        findings=shift_findings,
        sections=_SECTIONS,
        remarks=_remarks,
        steps=_steps,
        picture=picture,
    ),
    "observed": Analysis(
        _observed, (GROUPS, DECISIONS, LABEL, PLAIN_GROUPS, UNRANKED, _UNFITTED), after_decisions, called="bias pairs"
    ),
    "geometry": _on_fit(lambda fitted, _: fitted.geometry(), disclosure=DISCLOSURE),
    "probes": _on_fit(Counterfactuals.probes),
    "umap": _on_fit(
        Counterfactuals.maps, optional=True, disclosure={"umap": AboutRows(("attribute", "erasure"), ("x", "y"))}
    ),
}
