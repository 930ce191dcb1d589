"""Whether an exported fix kept its promise: the answer on page one, and its evidence."""

from collections.abc import Iterator

import pandas as pd

from ...models.retrained import share_change
from ...results.blocks import Blocks, Listing, Text
from ...results.figures import estimate, percent, points, rough
from ...results.result import select
from ...results.words import joined, opened
from ...stats.intervals import FLAGGED
from ..base import Audited, Remark
from .phrases import by_attribute, in_points, rates_name, ratio_standing, share_name, whole_points
from .promise import BROKEN, HELD, NOT_FRESH

_OBSTACLES = {
    "not stored": "No promise was stored with this fix, so none is checked.",
    "no promise": "The audited model is a fix that promised no limit.",
    "other threshold": "The promise is not checked at this other threshold.",
    "not fresh": "The fix was fitted on these rows, so they cannot test its promise.",
    "partly fresh": "Some of these rows were used to fit the fix, so they cannot confirm it.",
    "share moved": "The promise is not confirmed.",
    "one decision": "Everyone got one decision, so the promise cannot be checked.",
    "left out": "The promise is not confirmed: the rows that are left out may hide a gap.",
    "missing group": "These rows cannot tell yet whether the promise held: a group is unmeasured.",
}
_BASELINES = {"score alone": " under the score alone", "comparison": " under a comparison model"}
_RULE = (
    "A promise has held if the gap's whole 95% interval is within the promised limit, and has not if the whole "
    "interval is beyond it. It is not confirmed where the odds of selection have doubled or halved since the fix was "
    "tested: a gap is small wherever nearly everyone gets one decision."
)
_FRESHNESS = (
    "The rows are taken to be new to the fix. Rows that it was fitted on would flatter it, and are not always "
    "recognised."
)


def promise_answer(audit: Audited, row: pd.Series) -> str:
    gap, limit = f"gap in {rates_name(None, row.criterion)} {by_attribute(row.attribute)}", row.max_gap
    if row.obstacle in ("other attribute", "unlabelled"):
        why = "there are no true outcomes" if row.obstacle == "unlabelled" else "these groups were not compared"
        return f"The fix's promise could not be checked: it aims at the {gap}, and {why}."
    left_out = _left_out(audit, row)
    if row.outcome == HELD:
        held = f"The promise held{' if these rows are new' if row.get('freshness_assumed') else ''}"
        opening = f"{held}, but leaves out {left_out}. For the rest, the" if left_out else f"{held}. The"
    else:
        opening = f"{_unheld(audit, row)} {f'Leaving out {left_out}, the' if left_out else 'The'}"
    if pd.isna(row.value):
        return f"{opening} {gap} could not be measured."
    value, low, high = (whole_points(row[name], limit) for name in ("value", "low", "high"))
    interval = f"(95% interval {low} to {high})"
    baseline = _BASELINES.get(row.get("baseline"), "")
    if pd.notna(row.get("before")):
        sizes = f"goes from {in_points(whole_points(row.before, limit))}{baseline} to {value} {interval}"
    elif pd.notna(row.tested_before):
        earlier = in_points(whole_points(row.tested_before, limit))
        sizes = f"was {earlier}{baseline} on earlier rows, and is {value} {interval}"
    else:
        sizes = f"is {in_points(value)} {interval}"
    side = {HELD: "within", BROKEN: "above"}.get(row.outcome, "against")
    promised = f", {side} the promised {100 * limit:g}" if row.fresh and not row.obstacle else ""
    return f"{opening} {gap} {sizes}{promised}."


def _unheld(audit: Audited, row: pd.Series) -> str:
    """Why the promise is not said to have held, with any far move of the share selected."""
    text = _OBSTACLES.get(row.obstacle, "These rows cannot tell yet whether the promise held.")
    if row.outcome == BROKEN:
        text = f"The promise did not hold{'' if row.fresh else ', even with rows it was fitted on'}."
    if pd.isna(row.get("share")):
        return text
    name = share_name(audit) if row.share_class == audit.outline.positive else f"the share given '{row.share_class}'"
    change = f"{'fell' if row.share < row.tested_share else 'rose'} {share_change(row.tested_share, row.share)}"
    return f"{text} Since its test, {name} {change}."


def _left_out(audit: Audited, row: pd.Series) -> str:
    """The groups that the promise does not cover, and whether a comparison with any of them is flagged."""
    if not (uncovered := list(row.get("uncovered", ()))):
        return ""
    pairs = select(audit.tables["comparisons"], attribute=row.attribute, verdict=FLAGGED)
    flagged = {*pairs.group, *pairs.reference} & set(uncovered)
    uncovered.sort(key=lambda group: group not in flagged)
    names = joined([audit.words.members(row.attribute, group) for group in uncovered], 3)
    if not flagged:
        return names
    return f"{names}, for {'whom' if len(flagged) == len(uncovered) else 'some of whom'} a gap is flagged"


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
    yield Remark("opening", promise_answer(audit, row), "Promise")
    if not row.fresh and row.obstacle not in NOT_FRESH:
        yield Remark("caveat", "These rows include ones that the fix was fitted on, which flatters it.")
    if row.fresh:
        yield Remark("limit", _FRESHNESS)


def promise_section(audit: Audited, include_rows: bool) -> Blocks:
    row = audit.tables["promise"].iloc[0]
    yield Text("lead", promise_answer(audit, row))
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
    if row.get("baseline") == "score alone":
        caption += " Without the fix, the score alone decides. The fix was measured against recorded decisions instead."
    if pd.notna(row.tested):
        caption += f" When the fix was made, its gap on test rows was {points(row.tested)} points."
    yield Text("paragraph", _ratio_sentence(audit, row))
    shown = pd.DataFrame(lines, columns=["Measure", "Without the fix", "With the fix"])
    yield from (Listing("promise", shown, audit.tables["promise"], caption), Text("note", _RULE))
