"""The subgroups in words."""

from collections.abc import Iterator

import pandas as pd

from ...disparity.verdicts import TINY, Row
from ...results.figures import Rounding, Style, estimate, fitting, shortened
from ...results.findings import Concern, Finding, Priority, Scope
from ...results.result import Result
from ...results.words import opened
from ..base import Audited


def is_rate(row: Row) -> bool:
    return row["metric"] in ("error_rate", "selection_gap")


def style_of(row: Row) -> Style:
    if not is_rate(row):
        return fitting(row["low"], row["high"], row["value"])
    rounding = Rounding.of(row["low"], row["high"])
    return rounding.percent if row["metric"] == "error_rate" else rounding.points


def _claim(audit: Audited, row: Row) -> str:
    words, style = audit.words, style_of(row)
    among = f"{audit.voice.opening}among {words.people} with {row['rule']}"
    inside, rest = style(abs(row["value"])), style(abs(row["rest"]))
    if row["metric"] == "error_rate":
        return opened(f"{among}, the decision was wrong for {inside}, against {rest} of the rest.")
    if row["metric"] == "mae":
        true = shortened(audit.settings.label)
        return opened(f"{among}, {words.amount} missed '{true}' by {inside} on average, against {rest} for the rest.")
    group, reference = (words.who(row["attribute"], row[side], again=True) for side in ("group", "reference"))
    if row["value"] * row["rest"] < 0:
        rest += " the other way"
    if row["metric"] == "mean_gap":
        text = (
            f"{words.amount} was on average {inside} {'lower' if row['value'] < 0 else 'higher'} for {group} than for"
        )
    elif words.is_negated(row["class"]):
        share = f"the share {words.relative} {audit.voice.decision(row['class'])}"
        text = f"{share} was {inside} {'lower' if row['value'] < 0 else 'higher'} for {group} than for"
    else:
        decided = audit.voice.decision(row["class"])
        text = f"{group} {decided} {inside} {'less' if row['value'] < 0 else 'more'} often than"
    return opened(f"{among}, {text} {reference}. Among the rest, the gap is {rest}.")


def _support(audit: Audited, row: Row) -> str:
    sign = -1 if row["excess"] < 0 else 1
    value, (low, high) = sign * row["excess"], sorted([sign * row["excess_low"], sign * row["excess_high"]])
    size = estimate({"value": value, "low": low, "high": high}, fitting(low, high, value))
    return (
        f"In the half of the rows that confirmed it, this subgroup has {audit.words.count(row['n'])}, and differs "
        "from the rest by "
        f"{Rounding.of(low, high).estimate(value, low, high) if is_rate(row) else size}. That is sure, though it "
        "may lie within the tolerance."
    )


def subgroup_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    for row in result.tables["subgroups"].to_dict("records"):
        keys = [None if pd.isna(row[name]) else row[name] for name in ("attribute", "group", "reference")]
        scale = 1 if is_rate(row) else abs(row["value"]) + abs(row["rest"])
        yield Finding(
            keys[0] or "",
            keys[1],
            keys[2],
            row["metric"],
            row["verdict"],
            _claim(audit, row),
            audit.subject,
            people=row["units" if audit.outline.by_person else "n"],
            size=abs(row["excess"]) / scale,
            row=row,
            support=_support(audit, row),
            priority=Priority(row["n"] < TINY, Concern.OUTCOME, Scope.SUBGROUP, is_secondary=keys[0] is not None),
            harm=max(row["excess_low"], -row["excess_high"]) / scale * row["n"],
            within="in a subgroup",
        )
