"""Report blocks that compare a model with the baseline that it would replace."""

import numpy as np
import pandas as pd

from ...errors import listing
from ...results.blocks import Blocks, Bullets, Detail, Listing, Text
from ...results.charts import METHOD_MARKS, Forest, Mark
from ...results.figures import METRICS, decimal, estimate, estimates, percent, points, rough, signed_points, whole
from ...results.result import select
from ...results.words import opened
from .sentences import GAP_NAMES, SweepView, basis_sentence, drawbacks, importance_sentence, widening

_OVERALL = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "cost": "Cost of errors, for each row",
    "selection_rate": "Selection rate",
    "auc": "AUC",
}


def widest_classes(fix: SweepView) -> list[str]:
    """The classes, by the width of their gap before any mitigation."""
    rates = select(fix.audit.sweep_rates, model=fix.start.model)
    rates = rates[(rates.metric == "selection_rate") == (fix.criterion == "demographic_parity")]
    values = rates.groupby(["class", "metric"]).value
    return list((values.max() - values.min()).groupby("class").max().sort_values(ascending=False, kind="stable").index)


def verdict_blocks(fix: SweepView, model: pd.Series) -> Blocks:
    """The model's drawbacks, its most important features and the evidence for its gap."""
    yield Bullets(list(filter(None, [*drawbacks(fix, model), importance_sentence(fix, model)])))
    yield Text("note", basis_sentence(fix, model))


def rate_blocks(fix: SweepView, model: pd.Series, class_: str) -> Blocks:
    before, after = (
        select(fix.part("sweep_rates", row), class_=class_).reset_index(drop=True) for row in (fix.start, model)
    )
    rates = pd.concat([before.assign(series="Before"), after.assign(series="After")], ignore_index=True)
    marks = rates.series.map({"Before": Mark(shape=1), "After": METHOD_MARKS["marginal"]})
    rows = rates.assign(label=rates.group, panel=rates.metric.map(METRICS), mark=marks)
    what = fix.rate if fix.audit.outline.positive else f"classed as {fix.audit.words.class_name(class_)}"
    yield Forest(f"The share {what} on test rows, before and after, with 95% intervals", rows)
    shown = {"Measure": before.metric.map(METRICS), "Group": before.group, "Rows": before.n.map(whole)}
    shown |= {"Before": estimates(before), "After": estimates(after)}
    yield Detail([Listing("rates before and after", pd.DataFrame(shown), rates)])


def effect_blocks(fix: SweepView, model: pd.Series) -> Blocks:
    if len(changes := fix.part("sweep_changes", model)):
        yield from (Text("subsection", "What it costs"), _overall(fix.start, model))
        yield from _people(fix, fix.part("sweep_people", model))
        yield from (Text("subsection", "Every gap, before and after"), _gaps(changes, fix.settings.gap_tolerance))
        yield from _ratios(fix, model)
        yield from _importances(fix.part("sweep_leans", model), model)


def _overall(start: pd.Series, model: pd.Series) -> Listing:
    lines = []
    for name, title in _OVERALL.items():
        if pd.notna(model.get(name)):
            style, change = (rough, rough) if name in ("cost", "auc") else (percent, signed_points)
            difference = estimate(model, change, f"{name}_change") if f"{name}_change" in model else ""
            lines.append([title, estimate(start, style, name), estimate(model, style, name), difference])
    lines.append(["Decisions that change", "", estimate(model, percent, "changed"), ""])
    caption = "Both models decide the same test rows, so a change is known better than either figure."
    return Listing("costs", pd.DataFrame(lines, columns=["Measure", "Before", "After", "Change"]), caption=caption)


def _people(fix: SweepView, people: pd.DataFrame) -> Blocks:
    if people.empty:
        return
    shown = {"Who": [fix.audit.words.name(*who) for who in zip(people.attribute, people.group, strict=True)]}
    shown |= {"Rows": people.n.map(whole), "Gain": people.gain.map(whole), "Lose": people.lose.map(whole)}
    shown |= {"Before": people.before.map(percent), "After": people.after.map(percent)}
    shown |= {"Change, points": estimates(people, signed_points)}
    caption = f"The test rows whose decision turns for or against them, and the share {fix.rate}."
    caption += " The groups' intervals hold together." if "impact_ratio" in fix.sweep else ""
    if (people.kind == "feature").any():
        caption += " After the protected groups come the values of features that move most surely."
    yield Text("subsection", "Who gains and who loses")
    yield Listing("gains and losses", pd.DataFrame(shown), people, caption)


def _gaps(changes: pd.DataFrame, tolerance: float) -> Listing:
    widens = widening(changes, tolerance)
    shown = {"Gap in": changes.metric.map(GAP_NAMES).map(opened), "By": changes.attribute}
    shown |= {"Before": changes.before.map(points), "After": changes.after.map(points)}
    shown |= {"Change": estimates(changes, signed_points)}
    notes = {"Widens": widens & (changes.low > 0), "May widen": widens, "Changes sides": changes["reversed"]}
    notes |= {"Narrows": changes.high < 0}
    shown["Note"] = np.select(list(notes.values()), list(notes), "")
    caption = "In points, between the highest and the lowest group. A rate over fewer than 10 test rows is left out."
    return Listing("gaps before and after", pd.DataFrame(shown), changes, caption)


def _ratios(fix: SweepView, model: pd.Series) -> Blocks:
    if pd.isna(model.get("impact_ratio")):
        return
    lines = [[fix.attribute, *(estimate(row, decimal, "impact_ratio") for row in (fix.start, model))]]
    before, after = (fix.part("sweep_ratios", row) for row in (fix.start, model))
    if len(after):
        lines += map(list, zip(after.attribute, estimates(before, decimal), estimates(after, decimal), strict=True))
    caption = "The lowest group's rate of the favourable decision, over the highest group's."
    if watched := fix.settings.watched:
        caption += f" The fix does not aim at {listing(watched)}."
    yield Text("subsection", "Impact ratios, before and after")
    yield Listing("impact ratios", pd.DataFrame(lines, columns=["Impact ratio by", "Before", "After"]), caption=caption)


def _importances(importances: pd.DataFrame, model: pd.Series) -> Blocks:
    if importances.empty:
        return
    rows = importances.sort_values("value", ascending=False, kind="stable")
    fixed = ", and your model's score is held" if model.kind == "correction" else ""
    title = f"Decisions that change when one feature is shuffled among {rows.n.iloc[0]:,} test rows{fixed}"
    if len(rows) > 10:
        title += f"; the first 10 of {len(rows):,} features"
    yield Text("subsection", "What it leans on")
    yield Forest(title, rows.head(10).assign(label=rows.feature, mark=METHOD_MARKS["marginal"]))
