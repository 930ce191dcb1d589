"""The drivers of a gap, and their blocks."""

from collections.abc import Collection, Iterator
from itertools import islice

import pandas as pd

from ...errors import Notice
from ...results.blocks import Blocks, Detail, Listing, Step, Text
from ...results.charts import Forest, marks
from ...results.figures import Style, estimate, estimates, points, rough, signed, signed_points
from ...results.findings import Finding
from ...results.result import select
from ...results.words import joined, opened
from ...stats.intervals import FLAGGED
from ..base import Analysis, Audited, Choice, Need, Section, Tab, by_attribute
from .decomposition import UNEXPLAINED, asks, drivers

_CHART_ROWS, _GROUPS_IN_REPORT = 10, 2
_NOTE = (
    "Each feature's part is its Shapley value: what it adds to the gap, on average over the orders in which the "
    "features of one group's rows could be given to the other's. The parts add up to the gap. They describe the model "
    "and not the world, and a model that is retrained without a feature may lean on others in its place."
)


def decomposed_groups(audit: Audited, attribute: str) -> list[str]:
    """The groups whose gap is decomposed, ordered by the gap's limit nearest to 0 times the group's size."""
    rows = select(audit.drivers, attribute=attribute).drop_duplicates("group")
    min_gap = rows.gap_low.clip(lower=0) - rows.gap_high.clip(upper=0)
    harm = min_gap * rows.group.map(audit.outline.groups[attribute])
    return list(rows.group[harm.sort_values(ascending=False, kind="stable").index])


def _group_choice(audit: Audited, attribute: str) -> Choice:
    return Choice("single", f"view.driven.{attribute}", "Group", decomposed_groups(audit, attribute))


def _style(measure: str) -> tuple[Style, str]:
    return (signed, "") if measure == "score" else (signed_points, " points")


def _sentence(audit: Audited, rows: pd.DataFrame) -> str:
    first, words = rows.iloc[0], audit.words
    (style, unit), named = _style(first.of), words.class_name(first["class"])
    what = {"score": "mean score", "rate": f"share given {named}", "probability": f"mean probability of {named}"}
    who = words.members(first.attribute, first.group), words.members(first.attribute, first.reference, again=True)
    if first.gap_low <= 0 <= first.gap_high:
        gap = f"{estimate(first, style, 'gap')}{unit}"
        return f"For {who[0]}, the {what[first.of]} differs from that for {who[1]} by {gap}, which may be chance."
    low, high = sorted([abs(first.gap_low), abs(first.gap_high)])
    gap = estimate({"value": abs(first.gap), "low": low, "high": high}, points if unit else rough)
    side = "higher" if first.gap > 0 else "lower"
    text = f"For {who[0]}, the {what[first.of]} is {gap}{unit} {side} than for {who[1]}."
    significant = rows[(rows.low * first.gap > 0) & (rows.high * first.gap > 0)].head(3)
    names = {UNEXPLAINED: "what the features do not explain"}
    parts = [f"{names.get(row.feature, repr(row.feature))} ({style(row.value)})" for row in significant.itertuples()]
    return f"{text} The largest part{'s are' if len(parts) > 1 else ' is'} {joined(parts)}." if parts else text


def driver_blocks(audit: Audited, attribute: str, group: str | None) -> Blocks:
    if group is None:
        yield Text("note", "Gaps are split for each protected column by itself, between groups of 30 rows or more.")
        return
    rows = select(audit.drivers, attribute=attribute, group=group).sort_values("value", key=abs, ascending=False)
    first = rows.iloc[0]
    (style, unit), mark = _style(first.of), marks(list(audit.outline.groups[attribute]))[group]
    whose = f"This splits the scores of {first.model}."
    if (rows.feature == UNEXPLAINED).any():
        whose = f"This is not from your model itself, but from {first.model}. "
        whose += f"'{UNEXPLAINED}' is the part of the gap that it misses."
    yield from (Text("lead", _sentence(audit, rows)), Text("paragraph", whose))
    shown = rows.assign(label=rows.feature, mark=mark, text=estimates(rows, style), reference=False)
    title = f"Each feature's part of the gap{', in' if unit else ''}{unit}"
    if len(rows) > _CHART_ROWS:
        title += f"; the largest {_CHART_ROWS} of {len(rows):,}"
    yield from (Forest(title, shown.head(_CHART_ROWS), percent=bool(unit), band=(0, 0)), Text("note", _NOTE))
    table = pd.DataFrame({"Feature": shown.label, opened(f"part of the gap{',' if unit else ''}{unit}"): shown.text})
    yield Detail([Listing("drivers", table, rows, f"{group} against {first.reference}.", most=30)], "Every feature")


def _leading(audit: Audited, attribute: str) -> Blocks:
    for group in (groups := decomposed_groups(audit, attribute))[:_GROUPS_IN_REPORT]:
        yield from driver_blocks(audit, attribute, group)
    if len(groups) > _GROUPS_IN_REPORT:
        yield Text("note", f"The JSON has the drivers for {len(groups) - _GROUPS_IN_REPORT} more groups.")


def _top_driver(audit: Audited, finding: Finding, excluded: Collection[str]) -> str | None:
    """The feature that most surely adds to the gap between a finding's two groups, if any does."""
    if "drivers" not in audit.tables:
        return None
    rows, pair = select(audit.drivers, attribute=finding.attribute), [finding.group, finding.reference]
    rows = rows[rows.group.isin(pair) & rows.reference.isin(pair)]
    rows = rows[rows.feature.isin(audit.settings.features) & ~rows.feature.isin(excluded)]
    least_part = rows.low.where(rows.gap > 0, -rows.high)
    return str(rows.feature[least_part.idxmax()]) if (least_part > 0).any() else None


def _steps(audit: Audited) -> Iterator[Step]:
    """Suggest editing the top driver of a flagged gap, if the model can be asked, and holding fixed that of a shift."""
    settings, flagged = audit.settings, [finding for finding in audit.verdicts if finding.verdict == FLAGGED]
    if settings.has_scorer and not settings.edit:
        for name in islice(filter(None, (_top_driver(audit, gap, settings.protected) for gap in flagged)), 1):
            text = f"Set '{name}' to each of its values, and ask your model again: it drives the gap."
            yield Step(f"Edit {name}", Notice(text, "edit"), "shifts", 1, {"edit": (name,)})
    shifted = next((finding for finding in flagged if finding.metric == "shift"), None)
    if shifted and (driver := _top_driver(audit, shifted, [*settings.adjust_for, *settings.protected])):
        text, fixed = f"Hold '{driver}' fixed: it drives the gap, and may account for the shift.", settings.adjust_for
        yield Step(f"Hold {driver} fixed", Notice(text, "adjust_for"), "shifts", 2, {"adjust_for": (*fixed, driver)})


ANALYSES = {
    "drivers": Analysis(
        drivers,
        (Need(lambda audit: audit.settings.features, "This needs feature columns."),),
        lambda _: ["shifts"],
        asks=asks,
        sections={"drivers": Section("Drivers of the gap", "drivers", by_attribute("drivers", _leading))},
        tabs=(Tab("Drivers", 110, "drivers", driver_blocks, "drivers", choice=_group_choice),),
        steps=_steps,
    )
}
