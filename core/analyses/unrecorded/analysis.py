"""The analysis of groups that are known as probabilities, with its words and its picture."""

from collections.abc import Iterator

import pandas as pd

from ...errors import Notice
from ...results.blocks import Blocks, Listing, Step, Text
from ...results.charts import GREY, Forest, Mark
from ...results.figures import Rounding, estimates, percent, rough, shortened, signed_points, whole
from ...results.result import select
from ...results.words import ANSWER_WORDS, within
from ...stats.intervals import INCONCLUSIVE
from ..base import GROUPS, Analysis, Audited, Need, Remark, Section, Tab
from .measures import unrecorded

_NAMES = {
    "weighted": "Rows weighted by probability",
    "likeliest": "Each row's likeliest group",
    "regression": "Regression on the probabilities",
    "known": "The known rows alone",
    "anchored": "Anchored to the known rows",
}
_WHY = (
    "Weighting rows by their probabilities, or giving each its likeliest group, mixes every group with the others, "
    "and so usually understates a gap. Regression undoes that mixing."
)
_ALONE = (
    "Groups' rates come from a regression of the decisions on the probabilities (Chen and others, 2019). Its intervals "
    "allow for sampling only, so it can flag a gap and cannot clear one."
)
_ANCHORED = (
    "Groups' rates are anchored to the rows whose group is known, by augmented inverse-probability weighting. Those "
    "rows are weighed to the rest by their probabilities and outcomes. Poor probabilities widen an interval, and add "
    "no bias."
)
_ASSUMED = {
    "regression": "The probabilities are taken to be right, and to bear on the decision only through the group.",
    "anchored": "Those who gave their group are taken to be like the rest with the same probabilities and outcome.",
}


def _method(audit: Audited) -> str:
    return str(audit.group_estimates.method[audit.group_estimates.used].iloc[0])


def _leading(audit: Audited) -> pd.DataFrame:
    """The rows of `group_estimates` for the pair that the findings name first."""
    rows = audit.group_estimates
    for finding in audit.verdicts:
        pair = [finding.group, finding.reference]
        chosen = rows[rows.group.isin(pair) & rows.reference.isin(pair) & (rows["class"] == finding.row.get("class"))]
        if len(chosen) and finding.attribute == rows.attribute.iloc[0]:
            return chosen
    return select(rows, group=rows.group.iloc[0], class_=rows["class"].iloc[0])


def narrowing(rows: pd.DataFrame) -> float:
    """How much narrower a pair's anchored interval is than that of the known rows alone, as a share."""
    widths = (rows.high - rows.low).set_axis(rows.method)
    return float(1 - widths["anchored"] / widths["known"])


def _answer(audit: Audited) -> str:
    rows = _leading(audit)
    used, weighted = rows[rows.used].iloc[0], select(rows, method="weighted").iloc[0]
    between, style = audit.words.between(used.attribute, used.group, used.reference), Rounding.of(used.low, used.high)
    if "probability_check" in audit.tables:
        known, gain = audit.words.count(int(audit.probability_check.known.iloc[0])), round(narrowing(rows), 2)
        text = f"Groups are estimated from probabilities, and anchored to {known} whose group is known."
        how = f"{gain:.0%} narrower" if gain > 0 else "no narrower"
        return within(ANSWER_WORDS, text, f"The interval {between} is {how} than from them alone." * pd.notna(gain))
    text = "Groups are estimated from probabilities, which can flag a gap and cannot clear one."
    usual, here = (style.bare(abs(row.value)) for row in (weighted, used))
    turned = " the other way" if weighted.value * used.value < 0 and usual.strip("0.") and here.strip("0.") else ""
    return within(
        ANSWER_WORDS, text, f"In points, the usual weighting gives {usual}{turned} {between}, against {here} here."
    )


def _disagreement(audit: Audited) -> Iterator[str]:
    """On the first pair whose anchored interval does not meet that of the probabilities alone."""
    alone, anchored = (select(audit.group_estimates, method=method) for method in ("regression", "anchored"))
    both = anchored.merge(alone, on=["attribute", "class", "group", "reference"], suffixes=("", "_alone"))
    for row in both[(both.low > both.high_alone) | (both.high < both.low_alone)].head(1).itertuples():
        between = audit.words.between(row.attribute, row.group, row.reference)
        yield f"The probabilities and the known groups disagree on the gap {between}, so one of them misleads."


def _chart(audit: Audited, rows: pd.DataFrame) -> Forest:
    first, tolerance = rows.iloc[0], audit.settings.gap_tolerance
    lines = rows.assign(
        label=rows.method.map(_NAMES) + rows.used.map({True: " (used)", False: ""}),
        mark=rows.used.map({True: Mark("#0072B2"), False: Mark(GREY, 1)}),
        text=rows.value.map(signed_points),
    )
    group, reference = (audit.words.who(first.attribute, name) for name in (first.group, first.reference))
    title = f"The gap in {audit.words.being(first['class'])}, by each method: {group} minus {reference}"
    return Forest(title, lines.drop(columns="reference"), band=(-tolerance, tolerance))


def _blocks(audit: Audited, _: object = None) -> Blocks:
    if not len(rows := audit.group_estimates):
        return
    yield from (Text("lead", _answer(audit)), _chart(audit, _leading(audit)))
    yield Text("paragraph", f"{_WHY} {_ASSUMED[_method(audit)]}")
    rows = rows.sort_values(["class", "group"], kind="stable")
    shown = {
        "Group": rows.group + ("" if audit.outline.positive else ": " + rows["class"]),
        "Method": rows.method.map(_NAMES),
    }
    shown |= {"Its rate": rows.group_value.map(percent), "The reference's": rows.reference_value.map(percent)}
    caption = f"Each group against {shortened(rows.reference.iloc[0])}." if rows.reference.nunique() == 1 else ""
    yield Listing(
        "group estimates", pd.DataFrame(shown | {"Gap, in points": estimates(rows, signed_points)}), rows, caption, 40
    )
    if "probability_check" in audit.tables:
        rows = audit.probability_check
        shown = {"Group": rows.group, "Known": rows.n.map(whole), "Their share": estimates(rows)}
        shown |= {"Mean probability": rows.expected.map(percent), "Slope": estimates(rows, rough, "slope")}
        caption = (
            "The probabilities, among those who gave their group. Right ones match the share, and have a slope of 1."
        )
        yield Listing("probability check", pd.DataFrame(shown), rows, caption)


def _remarks(audit: Audited) -> Iterator[Remark]:
    if len(audit.tables.get("group_estimates", ())):
        method = _method(audit)
        yield Remark("answer", _answer(audit), "Estimated groups")
        yield from (Remark("but", text) for text in _disagreement(audit))
        yield Remark("caveat", _ASSUMED[method])
        yield Remark("method", _ALONE if method == "regression" else _ANCHORED)
        yield Remark("limit", "No person's group is inferred. A group's size is the sum of its probabilities.")


def _steps(audit: Audited) -> Iterator[Step]:
    if "group_estimates" in audit.tables and "probability_check" not in audit.tables:
        text = "Add the groups of a few hundred people who gave theirs, to check the probabilities and anchor the gaps."
        yield Step("Add known groups", Notice(text, "known_groups"), "data", 0)
    elif "probability_check" in audit.tables and any(finding.verdict == INCONCLUSIVE for finding in audit.verdicts):
        text = "Ask more people for their group. The intervals rest on those who gave it, far more than on the rest."
        yield Step("Add known groups", text, "data", -1)


ANALYSES = {
    "unrecorded": Analysis(
        unrecorded,
        (GROUPS, Need(lambda audit: audit.settings.group_probabilities, "This needs the groups' probabilities.")),
        sections={"unrecorded": Section("Groups that were not recorded", "group_estimates", _blocks)},
        tabs=(Tab("Estimated groups", 5, "group_estimates", _blocks, "estimate_blocks", by=()),),
        remarks=_remarks,
        steps=_steps,
    )
}
