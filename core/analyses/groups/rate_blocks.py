"""The blocks of the groups' rates. Every gap and verdict in them is a finding's, and is written as it is there."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...disparity.metrics import RATES
from ...disparity.sentences import has_sides, is_in_lists, is_spared, points_text, ratio_text, rounding
from ...disparity.verdicts import Row
from ...errors import counted
from ...results.blocks import Blocks, Deferred, Detail, Listing, Text
from ...results.charts import Forest
from ...results.figures import (
    METRICS,
    UNDEFINED,
    Rounding,
    decimal,
    estimate,
    estimates,
    p_value,
    points,
    rough,
    signed_points,
    whole,
)
from ...results.findings import Finding, ranked
from ...results.result import select
from ...stats.intervals import CLEAR, NOT_APPLICABLE
from ..base import Audited, group_marks
from ..gap_charts import gap_picture
from .disparities import at_threshold
from .findings import rate_findings

_CLASSES_IN_DETAIL = 3
_LEADING, _MAX_GROUPS_DRAWN, _GROUPS_IN_THE_BODY = 6, 6, 8
_WIDEST_NOTE = (
    "The usual criteria take all groups at once, small ones too: the highest rate minus the lowest, and the lowest "
    "ratio. Each interval is for that extreme, and belongs to no one pair of groups."
)
_SCREENS_NOTE = (
    "The plain four-fifths check, against the highest rate or your reference. It is not corrected for chance or for "
    "the number of comparisons. The shortfall is how many more would have the favourable outcome at that rate."
)


def _pair_findings(audit: Audited, attribute: str, class_: str | None = None) -> list[Finding]:
    findings = (finding for finding in audit.current["groups"].findings if finding.attribute == attribute)
    return ranked(
        finding for finding in findings if "measure" in finding.row and class_ in (None, finding.row["class"])
    )


def leading_classes(audit: Audited, attribute: str) -> list[str]:
    """Every class that is reported, in the order of their findings."""
    rest = select(audit.gaps, attribute=attribute)["class"]
    return list(dict.fromkeys([*(finding.row["class"] for finding in _pair_findings(audit, attribute)), *rest]))


def _out_of(audit: Audited, metric: str, class_: str) -> str:
    words = audit.words
    among = audit.voice.denominator(metric, class_)
    return f"Of {words.people} {among}" if among else f"Of all {words.people}"


def _records(table: pd.DataFrame, metrics: Sequence[str]) -> list[Row]:
    """The rows of these metrics. On a small table, this is many times quicker than selecting with pandas."""
    names = table.columns.tolist()
    rows = (dict(zip(names, cells, strict=True)) for cells in table.to_numpy(object).tolist())
    return [row for row in rows if row["metric"] in metrics]


def _rate_chart(
    audit: Audited, rates: Sequence[Row], findings: Sequence[Finding], suffix: str = "", against: str | None = None
) -> Forest:
    """A rate that a finding quotes is rounded as it is there. `against` is marked in place of the usual reference."""
    first, lines, counts = rates[0], [], audit.voice.counts
    references = {finding.row["measure"]: against or finding.row["base"] for finding in findings}
    quoted = {
        (finding.row["measure"], group): rounding(finding.row)
        for finding in reversed(findings)
        for group in (finding.group, finding.reference)
    }
    marks = group_marks(audit, first["attribute"])
    for row in rates:
        metric, group = row["metric"], row["group"]
        rate = quoted.get((metric, group), Rounding(0)).percent(row["value"])
        line = {
            "label": audit.words.short_label(row["attribute"], group),
            "panel": _out_of(audit, metric, row["class"]),
            "mark": marks[group],
        }
        line["text"] = (
            f"{rate} ({counts(row['value'], row['n'], audit.voice.is_estimated(row['attribute'], metric))})"
            if row["n"]
            else ""
        )
        lines.append({**row, **line, "reference": references.get(metric) == group})
    what = (
        "whose decision was right"
        if first["metric"] in RATES[3:]
        else f"{audit.words.relative} {audit.voice.decision(first['class'])}"
    )
    suffix = f", over all lists together{suffix}" if audit.outline.lists else suffix
    return Forest(f"The share {what}, by {first['attribute']}{suffix}", pd.DataFrame(lines))


def picture(audit: Audited, finding: Finding, groups: pd.DataFrame | None = None) -> Forest | None:
    """The rates behind a finding, with those of the other large groups. `groups` stands for the audit's table."""
    if "measure" not in (row := finding.row):
        return None
    if is_in_lists(row):
        return gap_picture(audit, finding)
    table = select(audit.groups if groups is None else groups, attribute=finding.attribute, class_=row["class"])
    pair = finding.group, finding.reference, row["base"]
    rates = [{**rate, "pair": rate["group"] in pair} for rate in _records(table, [row["measure"]])]
    drawn = sorted(rates, key=lambda rate: (rate["pair"], rate["n"]), reverse=True)[:_MAX_GROUPS_DRAWN]
    overall = [] if finding.within else _pair_findings(audit, finding.attribute, row["class"])
    others = [other for other in overall if other.row["measure"] == row["measure"]]
    suffix = f", {finding.within}" if finding.within else ""
    if len(rates) > len(drawn):
        suffix += f" ({len(drawn)} of {len(rates)} groups)"
    return _rate_chart(audit, drawn, [finding, *others], suffix, finding.reference)


def comparison_listing(
    audit: Audited, name: str, findings: Sequence[Finding], caption: str, most: int | None = None
) -> Listing:
    voice, settings = audit.voice, audit.settings
    ratios = [
        ("ratio", "impact ratio", settings.ratio_tolerance),
        ("harm", "ratio of the harm", settings.harm_tolerance),
    ]

    def is_shown(row: Row, scale: str) -> bool:
        return row["decided_by"] == scale or (scale == "ratio" and pd.notna(row.get(scale)))

    def line(finding: Finding) -> dict[str, str]:
        row, style = finding.row, rounding(finding.row).percent
        is_estimate = voice.is_estimated(finding.attribute, row["measure"])
        has_counts = not (is_in_lists(row) or row["measure"] == "percentile")
        figure, other = (
            style(row[value]) + (f" ({voice.counts(row[value], row[n], is_estimate)})" if has_counts else "")
            for value, n in (("group_value", "n"), ("reference_value", "reference_n"))
        )
        names_class = row["measure"] in ("pass_rate", "top_share") or not audit.outline.positive
        is_sided = row["gap"] and has_sides(voice, row) and not is_spared(voice, row)
        side = "" if not is_sided else ", better off" if row["ahead"] else ", worse off"
        group, reference = (
            audit.words.short_label(finding.attribute, str(name)) for name in (finding.group, finding.reference)
        )
        return {
            "Measure": METRICS[row["measure"]] + (f": {row['class']}" if names_class else ""),
            "Group": f"{group}: {figure}",
            "Against": f"{reference}: {other}",
            "Gap": points_text(row)
            + side
            + "".join(
                f"; {name} {ratio_text(row, tolerance, scale)}"
                for scale, name, tolerance in ratios
                if is_shown(row, scale)
            ),
            "Verdict": finding.reading,
        }

    caption += " Each is list for list." if audit.outline.lists else ""
    findings = [finding for finding in findings if finding.verdict != NOT_APPLICABLE or not is_in_lists(finding.row)]
    shown, data = pd.DataFrame(map(line, findings)), pd.DataFrame(finding.row for finding in findings)
    return Listing(name, shown, data, caption, most)


def _comparison_blocks(audit: Audited, findings: Sequence[Finding], where: str = "") -> Blocks:
    """A table of the findings that are not clear, and then one of the rest."""
    leading = [finding for finding in findings if finding.verdict != CLEAR and not finding.too_few][:_LEADING]
    if leading:
        yield comparison_listing(audit, f"leading comparisons{where}", leading, "The leading comparisons.")
    if rest := [finding for finding in findings if finding not in leading]:
        caption = f"{'The other' if leading else 'All'} comparisons."
        listing = Deferred(lambda: [comparison_listing(audit, f"comparisons{where}", rest, caption, 200)])
        yield Detail(listing, caption[:-1] if leading else "")


def _rate_listing(audit: Audited, rates: pd.DataFrame, name: str) -> Listing:
    rates = rates[rates.metric != "impact_ratio"]
    cells = rates.assign(text=estimates(rates)).pivot(index="group", columns="metric", values="text")
    cells = cells.loc[rates.group.unique(), rates.metric.unique()].rename(columns=METRICS)
    cells.index += " (" + select(rates, metric="selection_rate").n.map(whole).to_numpy(object) + ")"
    shown = cells.rename_axis(index="Group (rows)", columns=None).reset_index()
    return Listing(name, shown, rates, f"Every rate of {audit.words.being(rates['class'].iloc[0])}, with its interval.")


def _widest_listing(gaps: pd.DataFrame, name: str) -> Listing:
    ratio = gaps.metric == "impact_ratio"
    shown = {"Criterion": gaps.metric.map(METRICS) + np.where(ratio, ", lowest", ", widest gap in points")}
    shown["Over all groups"] = np.where(ratio, estimates(gaps, decimal), estimates(gaps, points))
    return Listing(name, pd.DataFrame(shown), gaps, _WIDEST_NOTE)


def rate_blocks(audit: Audited, attribute: str, class_: str, threshold: float | None = None) -> Blocks:
    """The chart and tables of one class's rates. With a `threshold`, they are recomputed at it."""
    tables, where, findings = audit.tables, "", _pair_findings(audit, attribute, class_)
    if threshold is not None:
        tables, where = at_threshold(audit.source.rows, threshold, audit.settings, attribute), " at this threshold"
        audit = copy(audit)
        audit.settings = replace(audit.settings, threshold=threshold, prediction=None)
        findings = ranked(rate_findings(audit, tables))
        yield from (Text("paragraph", finding.sentence) for finding in findings[:1])
        findings = [finding for finding in findings if "measure" in finding.row]
    rates = select(tables["groups"], attribute=attribute, class_=class_)
    chart = _rate_chart(audit, _records(rates, RATES[:3]), findings, where)
    yield chart if len(chart.labels) <= _GROUPS_IN_THE_BODY else Detail([chart])
    yield from _comparison_blocks(audit, findings, where)

    def every() -> list[Listing]:
        gaps = select(tables["gaps"], attribute=attribute, class_=class_)
        return [_rate_listing(audit, rates, f"rates{where}"), _widest_listing(gaps, f"gaps{where}")]

    yield Detail(Deferred(every), "Every rate, and the usual criteria")


def _screen_table(screens: pd.DataFrame) -> pd.DataFrame:
    screens = screens[screens.group != screens.against]
    shown = {"Group": screens.group, "Against": screens.against, "Impact ratio": screens.impact_ratio.map(decimal)}
    shown["Four-fifths"] = screens.four_fifths.map({"below": "Below 4/5", "meets": "4/5 or more"}).fillna(UNDEFINED)
    shown |= {"z": screens.z.map(rough), "Fisher's p": screens.fisher_p.map(p_value)}
    return pd.DataFrame(shown | {"Shortfall": screens.shortfall.map(lambda people: points(people / 100))})


def _asides(audit: Audited, attribute: str, class_: str) -> list[str]:
    """What rows of unknown group could change, and the signed gaps of two groups."""
    tables, sentences = audit.tables, []
    if "unknown" in tables and not audit.outline.lists:
        for row in select(tables["unknown"], attribute=attribute, class_=class_).dropna().itertuples():
            sentences.append(
                f"The group is not known for {counted(row.n)}, of which {row.favoured:,} had the favourable outcome. "
                f"If it were, the lowest impact ratio, now {decimal(row.value)}, "
                f"could be from {decimal(row.low)} to {decimal(row.high)}."
            )
    if "signed_gaps" in tables and len(signed := select(tables["signed_gaps"], attribute=attribute, class_=class_)):
        both = "; ".join(
            f"{METRICS[row['metric']].lower()} {estimate(row, signed_points)}" for row in signed.to_dict("records")
        )
        sentences.append(
            f"{signed.group.iloc[0]} minus {signed.minus.iloc[0]}, in points: {both}. Signed gaps can cancel, "
            "so they get no verdict."
        )
    return sentences


def ratio_blocks(audit: Audited, attribute: str, class_: str) -> Blocks:
    tolerance, marks = audit.settings.ratio_tolerance, group_marks(audit, attribute)
    rows: list[dict[str, Any]] = [
        {"label": f"{finding.group} against {finding.reference}", "mark": marks[finding.row["group"]]}
        | {"value": finding.row["ratio"], "low": finding.row["ratio_low"], "high": finding.row["ratio_high"]}
        | {"text": ratio_text(finding.row, tolerance)}
        for finding in _pair_findings(audit, attribute, class_)
        if finding.row["measure"] == "selection_rate" and "ratio" in finding.row
    ]
    if rows:
        top = max(end for row in rows for end in (1, row["value"], row["high"]) if np.isfinite(end))
        title = f"Impact ratios of the favourable outcome; {tolerance:g} and above is shaded"
        yield Forest(title, pd.DataFrame(rows), percent=False, band=(tolerance, top))
    screens = select(audit.screens, attribute=attribute, class_=class_)
    pooled = " It takes all lists together, however crowded each is." if audit.outline.lists else ""
    yield Listing("screens", _screen_table(screens), screens, _SCREENS_NOTE + pooled)
    yield from (Text("paragraph", sentence) for sentence in _asides(audit, attribute, class_))


def attribute_blocks(audit: Audited, attribute: str) -> Blocks:
    first, *others = leading_classes(audit, attribute)
    if not others:
        yield from (*rate_blocks(audit, attribute, first), Detail(list(ratio_blocks(audit, attribute, first))))
        return
    rates, findings = select(audit.groups, attribute=attribute), _pair_findings(audit, attribute)
    for number, class_ in enumerate([first, *others][:_CLASSES_IN_DETAIL]):
        rows = select(rates, class_=class_)
        chart = _rate_chart(audit, _records(rows, RATES[:3]), _pair_findings(audit, attribute, class_))
        yield Detail([chart]) if number or len(chart.labels) > _GROUPS_IN_THE_BODY else chart
        yield Detail([_rate_listing(audit, rows, "rates"), *ratio_blocks(audit, attribute, class_)])
    if len(others) >= _CLASSES_IN_DETAIL:
        yield Detail([Text("note", f"Those are the {_CLASSES_IN_DETAIL} leading classes; the JSON has every class.")])
    yield from _comparison_blocks(audit, findings)
