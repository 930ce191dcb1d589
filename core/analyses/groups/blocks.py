"""The blocks of the group analyses."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from ...errors import counted
from ...results.blocks import Beside, Blocks, Listing, Text
from ...results.charts import Forest, Mark, Plot, Series, marks
from ...results.figures import (
    METRICS,
    UNDEFINED,
    decimal,
    estimate,
    estimates,
    p_value,
    percent,
    points,
    rough,
    signed_points,
    verdicts,
    whole,
)
from ...results.findings import ranked
from ...results.result import select
from ..base import Audited
from .disparities import at_threshold

_CLASSES_IN_DETAIL = 3
_RATES_NOTE = (
    "A rate's own interval is Wilson's. Its verdict is on its gap to the reference group or, with none, "
    "to the best-off "
    "group. Gaps and ratios are corrected for all of this attribute's comparisons."
)
_SCREENS_NOTE = (
    "Plain checks of the favourable outcome, not corrected for the number of comparisons. "
    "The shortfall is how many more would have that outcome at the other group's rate."
)
_HIRING_NOTE = (
    "These tables have the form that New York City's Local Law 144 asks for, with ratios against the highest rate. "
    "That law sets no pass mark. It asks for sex, race or ethnicity, and their intersection, by an independent auditor."
)


def group_marks(audit: Audited, attribute: str) -> dict[str, Mark]:
    return marks(list(audit.outline.groups[attribute]))


def _rate_table(groups: pd.DataFrame) -> pd.DataFrame:
    ratio = groups.metric == "impact_ratio"
    itself = (groups.gap_low == 0) & (groups.gap_high == 0)
    return pd.DataFrame(
        {
            "Measure": groups.metric.map(METRICS),
            "Group": groups.group,
            "Rows": groups.n.map(whole),
            "Value": np.where(ratio, estimates(groups, decimal), estimates(groups)),
            "Gap, points": np.where(ratio | itself, "", estimates(groups, signed_points, "gap")),
            "Verdict": verdicts(groups),
        }
    )


def _gap_table(gaps: pd.DataFrame) -> pd.DataFrame:
    ratio = gaps.metric == "impact_ratio"
    values = np.where(ratio, estimates(gaps, decimal), estimates(gaps, points))
    return pd.DataFrame(
        {
            "Class": gaps["class"],
            "Criterion": gaps.metric.map(METRICS) + np.where(ratio, "", " gap, points"),
            "Value": values,
            "Lowest": gaps.lowest_group.fillna(""),
            "Highest": gaps.highest_group.fillna(""),
            "Verdict": verdicts(gaps),
        }
    )


def _screen_table(screens: pd.DataFrame) -> pd.DataFrame:
    screens = screens[screens.group != screens.against]
    return pd.DataFrame(
        {
            "Group": screens.group,
            "Against": screens.against,
            "Impact ratio": screens.impact_ratio.map(decimal),
            "Four-fifths": screens.four_fifths.map({"below": "Below 4/5", "meets": "4/5 or more"}).fillna(UNDEFINED),
            "z": screens.z.map(rough),
            "Fisher's p": screens.fisher_p.map(p_value),
            "Shortfall": screens.shortfall.map(lambda people: points(people / 100)),
        }
    )


def _asides(audit: Audited, attribute: str, class_: str) -> list[str]:
    """What rows of unknown group could change, and the signed gaps of two groups."""
    tables, sentences = audit.tables, []
    if "unknown" in tables:
        for row in select(tables["unknown"], attribute=attribute, class_=class_).dropna().itertuples():
            sentences.append(
                f"The group is not known for {counted(row.n)}, of which {row.favoured:,} had the favourable "
                "outcome. If "
                f"it were, the lowest impact ratio, now {decimal(row.value)}, "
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


def largest_groups(audit: Audited, attribute: str, most: int = 8) -> list[str]:
    sizes = audit.outline.groups[attribute]
    largest = sorted(sizes, key=lambda group: -sizes[group])[:most]
    return [group for group in sizes if group in largest]


def rate_blocks(audit: Audited, attribute: str, class_: str, threshold: float | None = None) -> Blocks:
    """With a `threshold`, as they would be at that one."""
    tables = audit.tables if threshold is None else at_threshold(audit.source.rows, threshold, audit.settings)
    rates, gaps = (select(tables[name], attribute=attribute, class_=class_) for name in ("groups", "gaps"))
    rows, where = (
        rates[rates.metric.isin(["selection_rate", "tpr", "fpr"])],
        "" if threshold is None else " at this threshold",
    )
    rows = rows.assign(
        label=rows.group, panel=rows.metric.map(METRICS), mark=rows.group.map(group_marks(audit, attribute))
    )
    yield Forest(f"Rates of the decision '{class_}'{where}, with 95% intervals", rows)
    yield Listing(f"gaps{where}", _gap_table(gaps), gaps)
    yield Listing(f"rates{where}", _rate_table(rates), rates, f"Rates and ratios for '{class_}'.")
    yield Text("note", _RATES_NOTE)


def ratio_blocks(audit: Audited, attribute: str, class_: str) -> Blocks:
    rows, tolerance = (
        select(audit.groups, attribute=attribute, class_=class_, metric="impact_ratio"),
        audit.settings.ratio_tolerance,
    )
    rows = rows.assign(label=rows.group, mark=rows.group.map(group_marks(audit, attribute)))
    top = float(np.nanmax([1, *rows.high[np.isfinite(rows.high)]]))
    yield Forest(f"Impact ratios; {tolerance:g} and above is shaded", rows, percent=False, band=(tolerance, top))
    screens = select(audit.screens, attribute=attribute, class_=class_)
    yield Listing("screens", _screen_table(screens), screens, _SCREENS_NOTE)
    yield from (Text("paragraph", sentence) for sentence in _asides(audit, attribute, class_))


def gaps_of(audit: Audited, attribute: str) -> pd.DataFrame:
    """An attribute's gaps, the gravest first."""
    findings = ranked(audit.current["groups"].findings)
    return pd.DataFrame(one.row for one in findings if one.attribute == attribute and one.row)


def attribute_blocks(audit: Audited, attribute: str) -> Blocks:
    gaps = gaps_of(audit, attribute)
    if len(classes := gaps["class"].unique()) > 1:
        yield Listing("verdicts", _gap_table(gaps), gaps, "Verdicts, largest first.", most=200)
    if len(classes) > _CLASSES_IN_DETAIL:
        yield Text(
            "note", f"The first {_CLASSES_IN_DETAIL} of those classes follow in detail; the JSON has every class."
        )
    for class_ in classes[:_CLASSES_IN_DETAIL]:
        yield from chain(rate_blocks(audit, attribute, class_), ratio_blocks(audit, attribute, class_))


def score_blocks(audit: Audited, attribute: str, drawn: Sequence[str] | None = None) -> Blocks:
    drawn, auc = largest_groups(audit, attribute) if drawn is None else drawn, select(audit.auc, attribute=attribute)
    bins, curves, tables = [], [], audit.tables
    for group, mark in (own for own in group_marks(audit, attribute).items() if own[0] in drawn):
        if len(rows := select(tables["calibration"], attribute=attribute, group=group)):
            bins.append(Series(group, "joined", rows.score, rows.value, mark, rows.low, rows.high))
        if "roc" in tables and len(rows := select(tables["roc"], attribute=attribute, group=group)):
            curves.append(Series(group, "line", rows.fpr, rows.tpr, mark))
    chance = Series("", "dashes", [0, 1], [0, 1])
    calibration = Plot(
        "Calibration: does a score mean the same in each group?", "Score", "Share truly positive", bins, "y"
    )
    roc = Plot("ROC: how well the score ranks each group", METRICS["fpr"], METRICS["tpr"], [chance, *curves], "xy")
    yield Beside([chart for chart, series in ((calibration, bins), (roc, curves)) if series])
    shown = {"Group": auc.group, "Rows": auc.n.map(whole), "Area under the ROC curve": estimates(auc, decimal)}
    caption = f"The charts draw {len(drawn)} of the groups; this table has all." if len(drawn) < len(auc) else ""
    yield Listing("auc", pd.DataFrame(shown), auc, caption)


def hiring_blocks(audit: Audited, class_: str | None = None) -> Blocks:
    yield Text("note", _HIRING_NOTE)
    tables, adverse = audit.hiring.groupby(["basis", "class", "attribute"], sort=False), audit.settings.adverse
    for number, ((basis, name, attribute), rows) in enumerate(tables, 1):
        what = f"Rates of being {'spared' if adverse else 'given'} the decision '{name}'"
        count, rate = "Spared" if adverse else "Selected", "Selection rate"
        if basis == "scoring":
            what, count, rate = f"Scoring rates ({name})", "Past the median", "Scoring rate"
        elif class_ not in (None, name):
            continue
        shown = {"Category": rows.group, "Applicants": rows.applicants.map(whole), count: rows.selected.map(whole)}
        shown[rate] = estimates(rows, percent, "rate")
        shown["Impact ratio"] = np.where(rows.omitted, "left out: under 2%", estimates(rows, decimal, "impact_ratio"))
        caption = f"{what} by {attribute}. People whose group is not known: {rows.unknown.iloc[0]:,}."
        yield Listing(f"hiring {number}", pd.DataFrame(shown), rows, caption)


def has_threshold(audit: Audited) -> bool:
    """Whether there are different scores, and two classes for them to decide between."""
    score = audit.source.rows.score if audit.has_rows else None
    return score is not None and len(audit.outline.classes) == 2 and bool(np.fmin.reduce(score) < np.fmax.reduce(score))


def threshold_range(audit: Audited) -> tuple[float, float, float, float]:
    """A slider's ends, its step, and where it starts."""
    score = pd.Series(audit.source.rows.score).dropna().to_numpy()
    step = max(10 ** np.floor(np.log10(np.ptp(score) / 50)), 1 if (score % 1 == 0).all() else 0)
    start = np.round(np.median(score) / step) * step if audit.settings.threshold is None else audit.settings.threshold
    ends = min(np.floor(score.min() / step) * step, start), max(np.ceil(score.max() / step) * step, start)
    return round(float(ends[0]), 12), round(float(ends[1]), 12), float(step), round(float(start), 12)
