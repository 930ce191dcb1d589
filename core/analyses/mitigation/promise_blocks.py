"""Whether an exported fix kept its promise: the answer on page one, and its evidence."""

from collections.abc import Iterator

import pandas as pd

from ...results.blocks import Blocks, Listing, Text
from ...results.figures import estimate, percent, points, rough
from ...results.words import joined, opened
from ..base import Audited, Remark
from .phrases import by_attribute, in_points, rates_name, ratio_standing, whole_points
from .promise import BROKEN, HELD

_OBSTACLES = {
    "not stored": "No promise was stored with this fix, so none is checked.",
    "no promise": "This fix made no promise.",
    "other threshold": "The promise is not checked at this other threshold.",
    "not fresh": "The fix was fitted on these rows, so they cannot test its promise.",
    "one decision": "Everyone got one decision, so the promise cannot be checked.",
    "missing group": "These rows cannot tell yet whether the promise held: a group is unmeasured.",
}
_RULE = (
    "A promise has held if the gap's whole 95% interval is within the promised limit, and has not if the whole "
    "interval is beyond it."
)
_FRESHNESS = (
    "The rows are taken to be new to the fix. The table that it was fitted on would be recognised, but a part of it, "
    "or a larger one that holds it, would not, and would flatter the fix."
)


def promise_answer(row: pd.Series) -> str:
    gap, limit = f"gap in {rates_name(None, row.criterion)} {by_attribute(row.attribute)}", row.max_gap
    if row.obstacle in ("other attribute", "unlabelled"):
        why = "there are no true outcomes" if row.obstacle == "unlabelled" else "these groups were not compared"
        return f"The fix's promise could not be checked: it aims at the {gap}, and {why}."
    if row.outcome == BROKEN:
        opening = f"The promise did not hold{'' if row.fresh else ', even on the rows it was fitted on'}."
    elif row.obstacle:
        opening = _OBSTACLES[row.obstacle]
    else:
        opening = "The promise held." if row.outcome == HELD else "These rows cannot tell yet whether the promise held."
    if pd.isna(row.value):
        return f"{opening} The {gap} could not be measured."
    value, low, high = (whole_points(row[name], limit) for name in ("value", "low", "high"))
    interval = f"(95% interval {low} to {high})"
    if pd.notna(row.get("before")):
        sizes = f"goes from {in_points(whole_points(row.before, limit))} to {value} {interval}"
    elif pd.notna(row.tested_before):
        sizes = f"was {in_points(whole_points(row.tested_before, limit))} on earlier rows, and is {value} {interval}"
    else:
        sizes = f"is {in_points(value)} {interval}"
    side = {HELD: "within", BROKEN: "above"}.get(row.outcome, "against")
    promised = f", {side} the promised {100 * limit:g}" if row.fresh and not row.obstacle else ""
    return f"{opening} The {gap} {sizes}{promised}."


def _ratio_sentence(audit: Audited, row: pd.Series) -> str:
    if pd.isna(row.get("ratio")):
        return ""
    before = row.get("before_ratio", float("nan"))
    standing = ratio_standing(row, "ratio", audit.settings.ratio_tolerance, before)
    without = "" if pd.isna(before) else f" Without it, the ratio is {estimate(row, rough, 'before_ratio')}."
    ratio = f"{by_attribute(row.attribute)} is {estimate(row, rough, 'ratio')}"
    return f"With the fix, the impact ratio {ratio}{standing}.{without}"


def promise_remarks(audit: Audited) -> Iterator[Remark]:
    if "promise" not in audit.tables:
        return
    row = audit.tables["promise"].iloc[0]
    yield Remark("opening", promise_answer(row), "Promise")
    if not row.fresh and row.obstacle != "not fresh":
        yield Remark("caveat", "The fix was fitted on these very rows, which flatters it.")
    if uncovered := [audit.words.name(row.attribute, group) for group in row.get("uncovered", ())]:
        yield Remark("unassessed", f"The promise does not cover {joined(uncovered, 3)}.")
    if row.fresh:
        yield Remark("limit", _FRESHNESS)


def promise_section(audit: Audited, include_rows: bool) -> Blocks:
    row = audit.tables["promise"].iloc[0]
    yield Text("lead", promise_answer(row))
    if pd.isna(row.value):
        return
    measures = {
        f"Gap in {rates_name(audit, row.criterion)}, points": (points, "before", ""),
        "Lowest impact ratio": (rough, "before_ratio", "ratio"),
        "Accuracy": (percent, "before_accuracy", "accuracy"),
    }
    lines = [
        [title, estimate(row, style, before) if before in row else "not known", estimate(row, style, after)]
        for title, (style, before, after) in measures.items()
        if not after or after in row
    ]
    caption = opened(f"{by_attribute(row.attribute)}, on the same {row.n:,} rows.")
    if pd.notna(row.tested):
        caption += f" When the fix was made, its gap on test rows was {points(row.tested)} points."
    yield Text("paragraph", _ratio_sentence(audit, row))
    shown = pd.DataFrame(lines, columns=["Measure", "Without the fix", "With the fix"])
    yield from (Listing("promise", shown, audit.tables["promise"], caption), Text("note", _RULE))
