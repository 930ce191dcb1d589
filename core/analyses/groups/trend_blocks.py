"""The blocks of the TPR gap against a group's share of each class."""

import numpy as np
import pandas as pd

from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import Plot, Series
from ...results.figures import decimal, estimate, estimates, percent, points, signed_points, whole
from ...results.result import select
from ...results.words import opened
from ..base import Audited, group_marks

_MOST_LABELS = 40
_NOTE = (
    "The true positive rate (TPR) is the share of a class's true members that are recognised as such. "
    "A rising line means that errors deepen the imbalance that a class already has."
)


def _sentence(audit: Audited, trend: pd.Series) -> str:
    who = audit.words.members(trend.attribute, trend.group)
    if not trend.classes:
        return f"No class has true cases both among {who} and among the rest, so there is no gap to measure."
    size = f"The typical (RMS) gap is {estimate(trend, points, 'rms')} points."
    if pd.isna(trend.correlation):
        return f"{size} A trend takes three or more classes, with different shares and gaps."
    if trend.correlation_low > 0:
        finding = f"The more of a class is made up of {who}, the better they are recognised in it"
    elif trend.correlation_high < 0:
        finding = f"The more of a class is made up of {who}, the worse they are recognised in it"
    else:
        finding = f"These {trend.classes} classes show no sure link between the share of {who} and their gap"
    return f"{finding}: correlation {estimate(trend, decimal, 'correlation')}; {size[0].lower()}{size[1:]}"


def _chart(audit: Audited, gaps: pd.DataFrame, trend: pd.Series) -> Plot:
    gaps = gaps.dropna(subset="value").sort_values("value", key=abs, ascending=False, kind="stable")
    mark = group_marks(audit, trend.attribute)[trend.group]
    labels = gaps["class"].where(gaps.value.abs().rank(ascending=False, method="first") <= _MOST_LABELS, "")
    ends = np.array([gaps.share.min(), gaps.share.max()])
    series = [
        Series("", "dashes", ends, [0, 0]),
        Series("", "points", gaps.share, gaps.value, mark, gaps.low, gaps.high, list(labels)),
    ]
    if pd.notna(trend.slope):
        series.append(Series("", "line", ends, trend.intercept + trend.slope * ends, mark))
    return Plot("True positive rate gap of each class, with 95% intervals", *axis_titles(audit, trend), series, "xy")


def axis_titles(audit: Audited, trend: pd.Series) -> tuple[str, str]:
    name = audit.words.name(trend.attribute, trend.group)
    return f"Share of the class: {name}", f"TPR gap: {name} minus the rest"


def _table(gaps: pd.DataFrame) -> pd.DataFrame:
    gaps = gaps.sort_values("value", key=abs, ascending=False, kind="stable")
    return pd.DataFrame(
        {
            "Class": gaps["class"],
            "Rows": gaps.n.map(whole),
            "Share of the class": estimates(gaps, percent, "share"),
            "TPR": gaps.tpr.map(percent),
            "TPR of the rest": gaps.tpr_rest.map(percent),
            "Gap, points": estimates(gaps, signed_points),
        }
    )


def trends_table(trends: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Group": trends.group,
            "Correlation": estimates(trends, decimal, "correlation"),
            "Slope": estimates(trends, decimal, "slope"),
            "RMS gap, points": estimates(trends, points, "rms"),
            "Weighted mean gap, points": estimates(trends, points, "mean_absolute"),
        }
    )


def trend_blocks(audit: Audited, attribute: str, group: str) -> Blocks:
    trends, gaps = (
        select(audit.tpr_trend, attribute=attribute),
        select(audit.tpr_gaps, attribute=attribute, group=group),
    )
    trend = select(trends, group=group).iloc[0]
    yield Text("lead", _sentence(audit, trend))
    yield Text("note", _NOTE)
    if trend.classes:
        yield _chart(audit, gaps, trend)
    caption = opened(f"{audit.words.members(attribute, group)} against the rest, largest gap first.")
    yield Detail([Listing("tpr gaps", _table(gaps), gaps, caption, most=60)])
    yield Detail([Listing("tpr trend", trends_table(trends), trends, "Each group against the rest.")])


def strongest_trend_blocks(audit: Audited, attribute: str) -> Blocks:
    if len(audit.outline.classes) > 2:  # With two classes these are the TPR and FPR gaps, which the report has shown.
        trends = select(audit.tpr_trend, attribute=attribute)
        surest = trends.rms_low.fillna(-1).round(9).argmax() if len(trends) > 2 else 0
        yield from trend_blocks(audit, attribute, trends.group.iloc[surest])
