"""Sentences, charts and readable tables for the group analyses. Each takes the rows of a tidy table that it shows."""

import numpy as np
import pandas as pd

from ..auditing import Audit
from ..errors import counted
from ..results.charts import Forest, Mark, Plot, Series, marks
from ..results.figures import (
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

RATES_NOTE = (
    "A rate's own interval is Wilson's. Its verdict is on its gap to the reference group or, with none, "
    "to the best-off "
    "group. Gaps and ratios are corrected for all of this attribute's comparisons."
)
SCREENS_NOTE = (
    "Plain checks of the favourable outcome, not corrected for the number of comparisons. "
    "The shortfall is how many more would have that outcome at the other group's rate."
)
HIRING_NOTE = (
    "These tables have the form that New York City's Local Law 144 asks for, with ratios against the highest rate. "
    "That law sets no pass mark. It asks for sex, race or ethnicity, and their intersection, by an independent auditor."
)
_MOST_LABELS = 40


def select(frame: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows with these values; `class_` stands for the column `class`."""
    return frame[np.logical_and.reduce([frame[name.removesuffix("_")] == value for name, value in values.items()])]


def group_marks(audit: Audit, attribute: str) -> dict[str, Mark]:
    return marks(list(audit.outline.groups[attribute]))


def rate_chart(audit: Audit, groups: pd.DataFrame) -> Forest:
    rows = groups[groups.metric.isin(["selection_rate", "tpr", "fpr"])]
    own = group_marks(audit, rows.attribute.iloc[0])
    rows = rows.assign(label=rows.group, panel=rows.metric.map(METRICS), mark=rows.group.map(own))
    return Forest(f"Rates of the decision '{rows['class'].iloc[0]}', with 95% intervals", rows)


def ratio_chart(audit: Audit, groups: pd.DataFrame) -> Forest:
    rows = select(groups, metric="impact_ratio")
    rows = rows.assign(label=rows.group, mark=rows.group.map(group_marks(audit, rows.attribute.iloc[0])))
    tolerance = audit.settings.ratio_tolerance
    top = float(np.nanmax([1, *rows.high[np.isfinite(rows.high)]]))
    return Forest(f"Impact ratios; {tolerance:g} and above is shaded", rows, percent=False, band=(tolerance, top))


def rate_table(groups: pd.DataFrame) -> pd.DataFrame:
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


def gap_table(gaps: pd.DataFrame) -> pd.DataFrame:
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


def screen_table(screens: pd.DataFrame) -> pd.DataFrame:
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


def asides(audit: Audit, attribute: str, class_: str) -> list[str]:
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


def calibration_chart(audit: Audit, calibration: pd.DataFrame) -> Plot:
    own = group_marks(audit, calibration.attribute.iloc[0])
    series = [
        Series(str(group), "joined", rows.score, rows.value, own[str(group)], rows.low, rows.high)
        for group, rows in calibration.groupby("group", sort=False)
    ]
    return Plot("Calibration: does a score mean the same in each group?", "Score", "Share truly positive", series, "y")


def roc_chart(audit: Audit, roc: pd.DataFrame) -> Plot:
    own = group_marks(audit, roc.attribute.iloc[0])
    series = [
        Series(str(group), "line", rows.fpr, rows.tpr, own[str(group)])
        for group, rows in roc.groupby("group", sort=False)
    ]
    chance = Series("", "dashes", [0, 1], [0, 1])
    return Plot("ROC: how well the score ranks each group", METRICS["fpr"], METRICS["tpr"], [chance, *series], "xy")


def largest_groups(audit: Audit, attribute: str, most: int = 8) -> list[str]:
    sizes = audit.outline.groups[attribute]
    largest = sorted(sizes, key=lambda group: -sizes[group])[:most]
    return [group for group in sizes if group in largest]


def auc_table(auc: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"Group": auc.group, "Rows": auc.n.map(whole), "Area under the ROC curve": estimates(auc, decimal)}
    )


def hiring_title(audit: Audit, hiring: pd.DataFrame) -> str:
    first, adverse = hiring.iloc[0], audit.settings.adverse
    what = (
        f"Scoring rates ({first['class']})"
        if first.basis == "scoring"
        else f"Rates of being {'spared' if adverse else 'given'} the decision '{first['class']}'"
    )
    return f"{what} by {first.attribute}. People whose group is not known: {first.unknown:,}."


def hiring_table(audit: Audit, hiring: pd.DataFrame) -> pd.DataFrame:
    scoring = hiring.basis.iloc[0] == "scoring"
    return pd.DataFrame(
        {
            "Category": hiring.group,
            "Applicants": hiring.applicants.map(whole),
            "Past the median" if scoring else "Spared" if audit.settings.adverse else "Selected": hiring.selected.map(
                whole
            ),
            "Scoring rate" if scoring else "Selection rate": estimates(hiring, percent, "rate"),
            "Impact ratio": np.where(hiring.omitted, "left out: under 2%", estimates(hiring, decimal, "impact_ratio")),
        }
    )


def proxy_sentence(proxies: pd.DataFrame) -> str:
    if proxies.empty:
        return (
            "No proxy could be measured: it takes an input besides the protected column, "
            "and five held-out rows in a group."
        )
    best = proxies.loc[proxies.low.idxmax()]
    if best.low <= 0.5:
        return f"No single {best.kind} predicts a group clearly better than chance on held-out rows."
    return (
        f"The {best.kind} '{best.proxy}' is the surest sign of {best.group}: an AUC of {estimate(best, decimal)} on "
        "held-out rows, where 0.5 is chance. A model can use such a proxy without seeing the group."
    )


def proxy_table(proxies: pd.DataFrame) -> pd.DataFrame:
    proxies = proxies.sort_values("low", ascending=False, kind="stable")
    return pd.DataFrame(
        {
            "Feature or word": proxies.proxy,
            "Predicts": proxies.group,
            "AUC on held-out rows": estimates(proxies, decimal),
        }
    )


def trend_sentence(trend: pd.Series) -> str:
    if not trend.classes:
        return f"No class has true cases both in {trend.group} and outside it, so there is no gap to measure."
    size = f"The typical (RMS) gap is {estimate(trend, points, 'rms')} points."
    if pd.isna(trend.correlation):
        return f"{size} A trend takes three or more classes, with different shares and gaps."
    if trend.correlation_low > 0:
        finding = f"The more of a class {trend.group} makes up, the better its members are recognised in it"
    elif trend.correlation_high < 0:
        finding = f"The more of a class {trend.group} makes up, the worse its members are recognised in it"
    else:
        finding = f"These {trend.classes} classes show no sure link between the share of {trend.group} and its gap"
    return (
        f"{finding}: correlation {estimate(trend, decimal, 'correlation')}, "
        f"slope {estimate(trend, decimal, 'slope')}. {size}"
    )


def trend_chart(audit: Audit, gaps: pd.DataFrame, trend: pd.Series) -> Plot:
    gaps, mark = gaps.dropna(subset="value"), group_marks(audit, trend.attribute)[trend.group]
    labels = gaps["class"].where(gaps.value.abs().rank(ascending=False, method="first") <= _MOST_LABELS, "")
    ends = np.array([gaps.share.min(), gaps.share.max()])
    series = [
        Series("", "dashes", ends, [0, 0]),
        Series("", "points", gaps.share, gaps.value, mark, gaps.low, gaps.high, list(labels)),
    ]
    if pd.notna(trend.slope):
        series.append(Series("", "line", ends, trend.intercept + trend.slope * ends, mark))
    title = "True positive rate gap of each class, with 95% intervals"
    return Plot(
        title, f"Share of the class that is {trend.group}", f"TPR of {trend.group} minus the rest", series, "xy"
    )


def trend_table(gaps: pd.DataFrame) -> pd.DataFrame:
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


def has_threshold(audit: Audit) -> bool:
    """Whether there are different scores, and two classes for them to decide between."""
    score = audit.data.score if audit.has_rows else None
    return score is not None and len(audit.data.classes) == 2 and bool(np.fmin.reduce(score) < np.fmax.reduce(score))


def threshold_range(audit: Audit) -> tuple[float, float, float, float]:
    """A slider's ends, its step, and where it starts."""
    assert audit.data.score is not None
    score = audit.data.score[~np.isnan(audit.data.score)]
    step = max(10 ** np.floor(np.log10(np.ptp(score) / 50)), 1 if (score % 1 == 0).all() else 0)
    start = np.round(np.median(score) / step) * step if audit.settings.threshold is None else audit.settings.threshold
    ends = min(np.floor(score.min() / step) * step, start), max(np.ceil(score.max() / step) * step, start)
    return round(float(ends[0]), 12), round(float(ends[1]), 12), float(step), round(float(start), 12)
