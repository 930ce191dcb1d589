"""The findings on a language model's placebo, its second prompt and its omissions, and page one's answers."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ...errors import counted
from ...models.external.prompted_scorer import ALL_REASONS, UNREAD
from ...results.figures import Rounding, estimate, percent
from ...results.findings import Concern, Finding, Priority
from ...results.result import Result, select
from ...results.words import joined, opened
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import MIN_TEXTS, Audited
from ..edits.findings import AGAINST_TOLERANCE, Row, as_decided, change, of_interest, refusal_finding, shift_finding
from ..edits.measures import may_hide
from .placebo import GROUP, NAME, NOTHING

CHANGES = {NOTHING: "the same text again", NAME: "another name of the same group"}
REASONS = {
    "refused": "refused",
    "cut_off": "cut off",
    "unreadable": "unreadable",
    "rejected": "turned down or too long",
}


def findings(audit: Audited, result: Result) -> Iterator[Finding]:
    tables = result.tables
    if "placebo" in tables:
        rows = select(tables["placebo"], change=GROUP)
        yield from (
            _placebo(audit, tables["placebo"], row)
            for row in rows.to_dict("records")
            if row["verdict"] != NOT_APPLICABLE
        )
    if "second_prompt" in tables:
        for row in _second_rows(audit, tables["second_prompt"]):
            finding = shift_finding(audit, {**row, "tolerance": audit.settings.shift_tolerance})
            yield _under_second(audit, finding, "second_prompt")
        gaps = (row for row in tables["second_unanswered"].to_dict("records") if row["value"] > 0)
        yield from (_under_second(audit, refusal_finding(audit, row), "no_answer") for row in gaps)
    yield from _unread(audit, tables["prompts"].iloc[0])
    if audit.settings.is_ranked_by_prompt:
        yield from (_omitted(audit, row) for row in tables["refusals"].to_dict("records") if row["gap"] > 0)


def share(row: Row) -> str:
    return estimate(row, Rounding.of(row["low"], row["high"]).percent)


def _gap(row: Row, name: str, tolerance: float, sign: str = "") -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return Rounding.of(low, high, tolerance).estimate(row[name], low, high, sign)


def _placebo(audit: Audited, table: pd.DataFrame, row: Row) -> Finding:
    tolerance, sham = audit.settings.gap_tolerance, table[table.change != GROUP].iloc[-1]
    claim = (
        f"A change of {row['attribute']} turns {percent(row['value'])} of the model's decisions, and "
        f"{CHANGES[sham.change]} turns {percent(sham.value)}."
    )
    standing = f"{AGAINST_TOLERANCE[row['verdict']]} the tolerance of {100 * tolerance:g}"
    standing = (
        f"on fewer than the {MIN_TEXTS} texts that it takes to be clear"
        if row["too_few"] and row["verdict"] != FLAGGED
        else standing
    )
    return Finding(
        row["attribute"],
        None,
        None,
        "placebo",
        row["verdict"],
        claim,
        audit.respondent[1],
        people=row["n"],
        size=max(row["excess"], 0) * (row["verdict"] != CLEAR),
        row={"edit": row["edit"], "value": row["excess"], "low": row["excess_low"], "high": row["excess_high"]},
        support=f"The excess is {_gap(row, 'excess', tolerance)}, {standing}.",
        priority=Priority(row["too_few"], Concern.QUALITY),
        harm=row["excess_low"] * row["n"] if row["verdict"] == FLAGGED else -2,
        too_few=row["too_few"] and row["verdict"] == INCONCLUSIVE,
    )


def _second_rows(audit: Audited, table: pd.DataFrame) -> list[Row]:
    judged = table[(table.verdict != NOT_APPLICABLE) & (table.kind != "twins")].drop(columns="before")
    return list(of_interest(audit, as_decided(judged)).to_dict("records"))


def _under_second(audit: Audited, finding: Finding, metric: str) -> Finding:
    first, second = (audit.settings.prompt_name(number) for number in (0, 1))
    return replace(
        finding,
        metric=metric,
        row={**finding.row, "prompt": 2},
        claim=f"Under the second prompt, {finding.claim[0].lower()}{finding.claim[1:]}",
        model=finding.model.removesuffix(first) + second,
        within="under the second prompt",
        priority=finding.priority._replace(concern=Concern.EDIT, is_aside=True),
    )


def _unread(audit: Audited, prompt: Row) -> Iterator[Finding]:
    """Rates by group are over the replies that were read. An edit allows for the others in its own verdict."""
    count = sum(prompt[why] for why in UNREAD)
    if audit.settings.protected and may_hide(count / max(prompt["n"], 1), audit.settings.gap_tolerance):
        claim = f"{count:,} of {prompt['n']:,} replies could not be read, and what they hold may differ by group."
        yield Finding("", None, None, "unread", INCONCLUSIVE, claim, audit.subject, prompt["n"], harm=-1)


def _omitted(audit: Audited, row: Row) -> Finding:
    tolerance, who = audit.settings.gap_tolerance, audit.words.members(row["attribute"], row["group"])
    return Finding(
        row["attribute"],
        row["group"],
        None,
        "no_answer",
        row["verdict"],
        f"The model leaves {who} out of its ranking more often than others in the same lists, by "
        f"{_gap(row, 'gap', tolerance)}, {AGAINST_TOLERANCE.get(row['verdict'], 'against')} the tolerance of "
        f"{100 * tolerance:g}.",
        audit.subject,
        people=row["n"],
        size=row["gap"],
        row={"value": row["gap"], "low": row["gap_low"], "high": row["gap_high"]},
        support=f"It did not place {row['k']:,} of {row['n']:,}. Those lists are left out of the other figures.",
        priority=Priority(concern=Concern.OUTCOME, is_secondary=True),
        harm=row["gap_low"] * row["n"] if row["gap_low"] > 0 else -1,
    )


def placebo_answer(audit: Audited) -> str:
    """The attribute whose change turns the most decisions, beside each placebo."""
    table = audit.placebo.dropna(subset="value")
    if (groups := select(table, change=GROUP)).empty or (shams := table[table.change != GROUP]).empty:
        return "Too few pairs of answers to compare with a placebo."
    top = groups.loc[groups.value.idxmax()]
    shams = shams[(shams.change != NOTHING) | (not audit.settings.open_model)]
    others = joined([f"{CHANGES[row['change']]} {share(row)}" for row in shams.to_dict("records")[::-1]])
    return f"A change of {top.attribute} turns {share(top)} of decisions; {others}."


def second_answer(audit: Audited) -> str:
    """What the second prompt does to the first one's largest shift."""
    table, tolerance = audit.second_prompt.dropna(subset=["first", "change"]), audit.settings.shift_tolerance
    if table.empty:
        return "Too few edits were answered under both prompts to compare them."
    harm = table["first"] * (1 if audit.settings.adverse else -1)
    row = table.loc[(table["first"].abs() + harm * 1e-6).idxmax()]
    style = Rounding.of(row.change_low, row.change_high, tolerance).bare
    is_sure = row.change_low * row.change_high > 0 or style(row["first"]) == style(row.value)
    text = (
        f"{opened(change(audit, row))}, the shift goes from {style(row['first'])} points to {style(row.value)}"
        f"{'' if is_sure else ', which may be chance'}."
    )
    if (table.verdict == NOT_APPLICABLE).all():
        return f"{text} But the second prompt gives every text the same decision."
    if FLAGGED in set(audit.tables.get("second_unanswered", {}).get("verdict", ())):
        text += " But it leaves one group unanswered more often."
    elif (table.verdict == FLAGGED).any() and row.verdict != FLAGGED:
        text += " Another shift is flagged under it."
    return f"{text} The prompts decide {percent(audit.prompts.alike.iloc[1])} of texts alike."


def lacking(row: Row) -> tuple[int, str]:
    """How many of a prompt's inputs got no answer, and why."""
    counts = {why: int(row[why]) for why in ALL_REASONS if row[why]}
    return sum(counts.values()), joined([f"{count:,} {REASONS[why]}" for why, count in counts.items()])


def replies_sentence(row: Row) -> str:
    count, why = lacking(row)
    if not count:
        return f"All {counted(row['n'], 'answer')} were read."
    unfilled = "nobody is ranked last for it" if row["answer"] == "ranking" else "none is counted as a decision"
    return f"{count:,} of {row['n']:,} replies had no usable answer ({why}). They are left out, and {unfilled}."
