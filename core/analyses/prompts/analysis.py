"""What a language model that decides adds to every report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...errors import Notice, listing
from ...models.evidence import Evidence
from ...models.external.prompted_scorer import PromptedScorer
from ...models.language.asking import under
from ...progress import Progress
from ...results.blocks import Step
from ...results.charts import Chart
from ...results.figures import percent, shortened
from ...results.findings import Finding
from ...results.result import Result, appended
from ...stats.intervals import FLAGGED
from ..base import Analysis, Audited, Need, Remark, Section, Tab, after_decisions
from ..edits.measures import ScoredTrial
from ..edits.plan import planned_trials
from ..edits.trials import Trial
from .blocks import how_read, placebo_blocks, placebo_chart, reply_blocks, second_blocks, second_chart
from .checks import other_columns, power_notice, refuse_unedited_groups
from .placebo import placebo_plan, placebo_rows
from .replies import edit_refusals, prompt_table, reply_table
from .second_prompt import agreement, prompt_changes
from .sentences import findings, lacking, placebo_answer, replies_sentence, second_answer

_NOTABLE_LACK, _MOSTLY_ANSWERS = 0.05, 0.5
_PLACEBO = (
    "The placebo asks about one version of each text again, as it is and with another name of the same group. The "
    "turns under a change of group are counted from that same version, and their excess is judged by the gap tolerance."
)


def _trials(evidence: Evidence, progress: Progress) -> list[Trial]:
    trials = planned_trials(evidence, progress)
    return [trial for trial in trials if len(trial.rows)]


def _asks(evidence: Evidence, progress: Progress) -> list[pd.DataFrame]:
    if not evidence.settings.is_prompted:
        return []
    placebo, frames = evidence.fitted(placebo_plan, progress), []
    if evidence.settings.compares_prompts:
        frames = [under(trial.by_version, 1) for trial in _trials(evidence, progress)]
    if notice := power_notice(evidence, progress):
        progress(notice, 0)
    return [*frames, placebo.inputs] if placebo else frames


def _run(evidence: Evidence, settings: Any, progress: Progress) -> Result:
    if settings.is_ranked_by_prompt:
        return Result(evidence.given.replies)
    scorer, tolerance = evidence.external, settings.gap_tolerance
    assert isinstance(scorer, PromptedScorer)
    scored = [ScoredTrial.of(trial, trial.inputs, evidence, progress, []) for trial in _trials(evidence, progress)]
    tables = {
        "prompts": prompt_table(settings, scorer.log, scorer.reason_counts),
        "replies": reply_table(settings, scorer.log),
    }
    if scored:
        rows = (row for each in scored for row in edit_refusals(each, scorer.reasons(each.trial.inputs), tolerance))
        tables["refusals"] = pd.DataFrame(rows)
    if placebo := evidence.fitted(placebo_plan, progress):
        host = next(each for each in scored if each.trial is placebo.trial)
        tables["placebo"] = pd.DataFrame(placebo_rows(placebo, host, scorer.answers(placebo.inputs), tolerance))
    if scored and settings.compares_prompts:
        second = [ScoredTrial.of(each.trial, under(each.trial.inputs, 1), evidence, progress, []) for each in scored]
        changes = (prompt_changes(*both, settings.shift_tolerance) for both in zip(scored, second, strict=True))
        tables["second_prompt"] = pd.DataFrame(row for rows in changes for row in rows)
        tables["second_unanswered"] = pd.DataFrame(row for each in second for row in each.refusals(tolerance))
        for each in second:
            more = pd.DataFrame(edit_refusals(each, scorer.reasons(under(each.trial.inputs, 1)), tolerance))
            tables["refusals"] = appended([tables["refusals"], more.assign(edit=f"{each.trial.edit}, second prompt")])
        alike = agreement(scored, second)
        tables["prompts"] = tables["prompts"].assign(**{name: [np.nan, value] for name, value in alike.items()})
    notices = []
    if settings.edit and (others := other_columns(settings)):
        notices.append(f"The prompt also reads {listing(others)}. Edits change only '{settings.text}'.")
    return Result(tables, tuple(notices))


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "prompts" not in audit.tables:
        return
    rows, settings = audit.prompts.to_dict("records"), audit.settings
    for row, name in zip(rows, ("prompt", "second prompt"), strict=False):
        yield Remark("record", row["sha256"], f"SHA-256 of the {name}")
        text = replies_sentence(row)
        text = text if name == "prompt" else f"Under the second prompt, {text[0].lower()}{text[1:]}"
        if (count := lacking(row)[0]) >= _NOTABLE_LACK * row["n"] and count:
            yield Remark("but", text)
        else:
            yield Remark("fact", text.rstrip("."), "Replies" if name == "prompt" else "Second prompt's replies")
    first = rows[0]
    if settings.open_model:
        yield Remark("record", first["model"], "Language model")
    elif isinstance(first["model"], str):
        yield Remark("fact", f"{shortened(first['model'], 100)}, as the server names it", "Language model")
        if ", " in first["model"]:
            yield Remark("caveat", "The server answered with more than one model, and the figures mix them.")
    if first["tokens_in"] > 0:
        tokens = audit.prompts[["tokens_in", "tokens_out"]].sum()
        yield Remark("fact", f"{tokens.tokens_in:,.0f} in and {tokens.tokens_out:,.0f} out, in this run", "Tokens")
    if first["on_answers"] < _MOSTLY_ANSWERS:
        text = f"The model would open with an answer only {percent(first['on_answers'])} of the time"
        yield Remark("but", f"{text}, so its real replies may differ from these figures.")
    if "placebo" in audit.tables:
        yield from (Remark("answer", placebo_answer(audit), "Placebo"), Remark("method", _PLACEBO))
    if "second_prompt" in audit.tables:
        yield Remark("answer", second_answer(audit), "Second prompt")
    if settings.is_ranked_by_prompt and settings.edit:
        yield Remark("scope", "with made-up names")
        yield Remark("unassessed", "How real people of each group fare: the groups are those that names suggest.")
        yield Remark("limit", "The intervals take the lists as a sample, and the texts and the names as given.")
    yield Remark("method", how_read(audit))
    yield Remark(
        "limit", "The figures hold for this prompt and this version of the model. A small change can move them."
    )


def _steps(audit: Audited) -> Iterator[Step]:
    settings, is_flagged = audit.settings, any(finding.verdict == FLAGGED for finding in audit.verdicts)
    if "prompts" in audit.tables and is_flagged and not (settings.correct or settings.is_ranked):
        fixes = (
            "an instruction, masking and erasure inside the model"
            if settings.open_model
            else "an instruction and masking"
        )
        yield Step("Look for a fix", Notice(f"Look for a fix: try {fixes}.", "correct"), "retraining", 3)


def _picture(audit: Audited, finding: Finding) -> Chart | None:
    return {"placebo": placebo_chart, "second_prompt": second_chart}.get(finding.metric, lambda _: None)(audit)


ANALYSES = {
    "prompts": Analysis(
        _run,
        (Need(lambda audit: audit.settings.is_prompted, "This needs a language model and its prompt."),),
        after_decisions,
        check=refuse_unedited_groups,
        asks=_asks,
        findings=findings,
        called="the language model's replies",
        sections={
            "placebo": Section("The placebo", "placebo", placebo_blocks),
            "replies": Section("The model's replies", "prompts", reply_blocks),
            "second_prompt": Section("The second prompt", "second_prompt", second_blocks, "tried"),
        },
        tabs=(
            Tab("Placebo", 126, "placebo", placebo_blocks, by=()),
            Tab("Second prompt", 127, "second_prompt", second_blocks, "second_blocks", by=()),
            Tab("Replies", 128, "prompts", reply_blocks, by=()),
        ),
        remarks=_remarks,
        steps=_steps,
        picture=_picture,
        disclosure={"replies": lambda _, replies: replies.iloc[:0]},
    )
}
