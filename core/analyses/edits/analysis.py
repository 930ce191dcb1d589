"""Real edits, and what they add to every report."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...data.table import Table
from ...errors import Notice, counted, listing
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.blocks import Step
from ...results.figures import points
from ...results.result import Result, select
from ...results.words import joined, opened
from ...stats.intervals import FLAGGED, INCONCLUSIVE
from ..base import Analysis, Audited, Need, Remark, Section
from ..leads import is_stand_in
from .blocks import picture
from .disclosure import shareable_edits, shareable_finding
from .findings import METRICS, dependence, edit_findings, largest_change
from .measures import PAIR_COLUMNS, ScoredTrial
from .plan import budget_warnings, edit_plan, has_edits, planned_trials, text_editors
from .row_blocks import largest_edits
from .section import edit_section
from .templates import template_texts

_METHOD = (
    "A real edit changes the group in the input and nothing else, and the model answers both versions. Its interval "
    "takes the rows, and any names that were drawn, as random samples; texts that differ only in a name count as one. "
    "The intervals of one edit and attribute hold together (Bonferroni). The verdict is the graver of those on the "
    "mean chance and on the net change in decisions."
)


def _prepare(table: Table, rows: Rows, settings: Any) -> Rows:
    """A bad file of terms is refused before the texts are encoded, not after."""
    if settings.text:
        text_editors(settings.edit)
    return rows


def _asks(evidence: Evidence, progress: Progress) -> list[pd.DataFrame]:
    """The edited inputs that the scorer will be sent, a frame for each trial, indexed by the target group."""
    trials = planned_trials(evidence, progress)
    return [trial.by_version for trial in trials]


def _run(evidence: Evidence, settings: Any, progress: Progress) -> Result:
    plan = evidence.fitted(edit_plan, progress)
    notices = list(plan.notices)
    if not plan.trials:  # No twin is of a row that is reported on, and the counterfactuals say so.
        return Result()
    scored, noise = [], evidence.external.client.noise if evidence.external else 0
    for trial in plan.trials:
        answered = ScoredTrial.of(trial, trial.inputs, evidence, progress, [] if trial.kind == "twins" else notices)
        scored.append(answered)
        if failed := Counter(np.resize(trial.versions, len(trial.inputs))[answered.answers.decided < 0].tolist()):
            lacking = (
                "The model gave no usable answer" if settings.is_prompted else "The scorer gave NaN, or no answer,"
            )
            notices.append(
                f"{lacking} for {counted(failed.total(), 'version')} under the edit "
                f"'{trial.edit}' ({listing((f'{group}: {n:,}' for group, n in failed.most_common()), quote=False)}). "
                "Their pairs are left out."
            )
        if answered.has_few_wordings:
            wordings = counted(len(set(trial.wording)), "wording")
            notices.append(
                f"The texts under the edit '{trial.edit}' have only {wordings}, and its figures hold for those alone."
            )
    if settings.frequency_weights:
        notices.append("Under an edit, a row has its weight but counts as one draw, so those intervals are cautious.")
    progress("Measuring the edits", 0)
    tables = {
        "edits": pd.DataFrame(row for each in scored for row in each.shifts(settings.shift_tolerance)),
        "edit_reach": _summed_reach(pd.DataFrame(row for each in scored for row in each.reach(plan.offered, noise))),
        "edit_decisions": pd.DataFrame((row for each in scored for row in each.pairs()), columns=PAIR_COLUMNS),
        "edit_names": pd.DataFrame(row for each in scored for row in each.names()),
        "edit_unanswered": pd.DataFrame(row for each in scored for row in each.refusals(settings.gap_tolerance)),
    }
    examples = pd.concat([part for each in scored for part in each.examples()], ignore_index=True)
    evidence.kept["edit examples"] = examples
    if _is_on_templates(evidence):
        tables["edit_examples"] = largest_edits(examples, settings.adverse).drop(columns="line").reset_index(drop=True)
    return Result(tables, tuple(dict.fromkeys(notices)))


def _is_on_templates(evidence: Evidence) -> bool:
    """Whether every text is a built-in template, and so is nobody's data. The setting alone does not prove that."""
    subjects = evidence.settings.templates
    return bool(subjects) and evidence.inputs.iloc[:, 0].isin(template_texts(subjects)).all()


def _summed_reach(reach: pd.DataFrame) -> pd.DataFrame:
    """One row for each edit and attribute: the counts of twins, which have a trial for each move, are summed."""
    counts = reach.groupby(["edit", "attribute"])[["touched", "used"]].transform("sum")
    return reach.assign(**counts).drop_duplicates(["edit", "attribute"])


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "edits" not in audit.tables:
        return
    reach = audit.edit_reach
    touched = [
        f"{edit}, on {counts.used.max():,} of {counts.rows.max():,} rows"
        for edit, counts in reach.groupby("edit", sort=False)
    ]
    yield Remark("fact", "; ".join(touched), "Real edits")
    if "shifts" not in audit.tables:
        yield Remark("fact", f"shifts up to {100 * audit.settings.shift_tolerance:g} points", "Tolerances")
    is_lead = is_stand_in(audit, really_edited=True)
    if not is_lead and (depends := dependence(audit)):
        yield Remark("but" if depends[1] else "answer", depends[0], "Names")
    largest = largest_change(audit, audit.edits[audit.edits.kind != "twins"])
    if not is_lead and largest > audit.settings.shift_tolerance:
        text = f"The largest change that an edit made to one text is {points(largest)} points."
        yield Remark("answer", f"{text} The verdicts are on averages.", "Single texts")
    if audit.settings.templates:
        yield Remark("scope", "from built-in templates")
        yield Remark("unassessed", "Real texts: only model-written templates were tested.")
    columns = select(audit.edits, kind="column")
    inert = [
        f"'{name}'" for name, shifts in columns.groupby("edit", sort=False) if shifts.n.any() and not shifts.moves.any()
    ]
    if is_lead:
        yield Remark("unassessed", "What edits do to the model: it was not there to ask.")
    elif inert:
        text = "the model ignores it, or does not know the values as they are spelled here"
        yield Remark("caveat", f"No answer changes with {joined(inert)}: {text}.")
    if not audit.settings.protected and (positive := audit.outline.positive):
        effect = "harm" if audit.settings.adverse else "help"
        taken = f"{opened(audit.words.being(positive))} is taken to {effect} the person"
        yield (
            Remark("fact", taken, "Outcome")
            if audit.settings.adverse
            else Remark("caveat", f"{taken}. If it harms, the other group is the worse off.")
        )
    if not audit.settings.protected:
        yield Remark("unassessed", "How real people of each group fare: their groups were not given.")
    for _, counts in reach.groupby("edit", sort=False):
        if counts.used.any() and len(untouched := counts.attribute[counts.used == 0]):
            yield Remark("unassessed", f"Edits of {joined(list(untouched), 4)}: no text has such words.")
    if len(rows := select(audit.edits, kind="gender")) and rows.n.any() and not rows.n.all():
        people = "women" if rows.source[rows.n == 0].iloc[0] == "female" else "men"
        yield Remark("unassessed", f"Gender edits of texts about {people}: there are none.")
    is_sampled = audit.settings.is_prompted and not audit.settings.open_model
    yield Remark("method", _METHOD + " For a chat model, those of all edits and prompts hold together." * is_sampled)


def _steps(audit: Audited) -> Iterator[Step]:
    settings, flagged = audit.settings, [finding for finding in audit.verdicts if finding.verdict == FLAGGED]
    if "edits" in audit.tables:
        if is_stand_in(audit, really_edited=True):
            text = Notice("Give your model as the scorer: a stand-in answered the edits.", "scorer")
            yield Step("Give your model", text, "data", 1)
        if any(finding.metric in METRICS.values() for finding in flagged) or (dependence(audit) or ("", False))[1]:
            yield Step("See the edits", "Read the edits that move the model most, before and after.", "shifts", 0)
        inconclusive = (finding for finding in audit.verdicts if finding.verdict == INCONCLUSIVE)
        if not flagged and any(finding.metric in METRICS.values() for finding in inconclusive):
            more = "Audit a few hundred texts of your own" if settings.templates else "Edit more of your own rows"
            more += ", with a budget that covers them" * bool(settings.is_prompted and not settings.templates)
            yield Step("Add more rows", f"{more}, to narrow the shifts that are still open.", "data", 1)
        if not (settings.protected or settings.fail_on):
            text = Notice("Keep this as a gate in your tests, so that no later model does worse.", "fail_on")
            yield Step("Save this audit", text, "report", 6)
    elif flagged and settings.text and settings.wants_counterfactuals:
        text = Notice(
            "Test with real edits: change the gender and the names in the texts, and ask the model again.", "edit"
        )
        yield Step("Test with real edits", text, "shifts", 2, {"edit": ("gender", "names")})


ANALYSES = {
    "edits": Analysis(
        _run,
        (Need(lambda audit: has_edits(audit.settings), "This needs an edit: gender, names, identity or a column."),),
        lambda settings: ["scorer" if settings.has_scorer else "model"],
        ("edit", "shift_tolerance"),
        prepare=_prepare,
        warnings=budget_warnings,
        asks=_asks,
        findings=edit_findings,
        sections={"edits": Section("Real edits", "edit_reach", edit_section)},
        remarks=_remarks,
        steps=_steps,
        picture=picture,
        disclosure={"edits": shareable_edits},
        shareable_finding=shareable_finding,
    )
}
