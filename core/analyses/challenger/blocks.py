"""The blocks of the challenger."""

import numpy as np
import pandas as pd

from ...disparity.sentences import is_in_lists
from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import GREY, Forest, Mark, Plot, Series
from ...results.figures import METRICS, decimal, estimates, percent, points, shortened, signed, signed_points, whole
from ...results.findings import Finding
from ...results.result import select
from ..base import Audited, largest_groups
from ..gap_charts import gap_picture
from .answer import answer
from .findings import challenger_verdicts, comparison_sentences

_MODELS = {"before": ("Audited model", Mark(GREY, 1)), "after": ("Challenger", Mark("#D55E00", 0))}
_WORDS = {"unsure": "No sure change", "not_applicable": "Undefined"}


def _sides(rows: pd.DataFrame) -> list[pd.DataFrame]:
    return [
        rows.assign(value=rows[side], low=rows[f"{side}_low"], high=rows[f"{side}_high"], series=name, mark=mark)
        for side, (name, mark) in _MODELS.items()
    ]


def picture(audit: Audited, finding: Finding) -> Forest | None:
    if "measure" not in finding.row or "adjustment" in finding.row:
        return None
    if is_in_lists(finding.row):
        return gap_picture(audit, finding)
    row, where = finding.row, {key: finding.row[key] for key in ("by", "segment") if key in finding.row}
    rows = audit.tables["segment_paired_groups" if where else "paired_groups"]
    rows = select(rows, attribute=finding.attribute, class_=row["class"], metric=row["measure"], **where)
    drawn = [finding.group, finding.reference, *largest_groups(audit, finding.attribute, 3)]
    measured = rows[rows.n > 0]
    if (rows := measured[measured.group.isin(drawn)]).empty:
        return None
    title = f"{METRICS[row['measure']]} under the two models, by {finding.attribute}"
    title += f", {audit.words.where(*where.values())}" if where else ""
    title += f" ({len(rows)} of {len(measured)} groups)" if len(rows) < len(measured) else ""
    labels = [audit.words.short_label(finding.attribute, group) for group in rows.group]
    return Forest(title, pd.concat(_sides(rows.assign(label=labels))))


def _reading(rows: pd.DataFrame) -> pd.Series:
    return rows.change.map(lambda word: _WORDS.get(word, word.capitalize()))


def _criteria(audit: Audited, name: str, rows: pd.DataFrame) -> Listing:
    is_ratio = (rows.metric == "impact_ratio").to_numpy()
    shown = {"Where": rows.segment} if "segment" in rows else {}
    shown["Criterion"] = rows.metric.map(METRICS) + ("" if audit.outline.positive else ": " + rows["class"])
    for side, (label, _) in _MODELS.items():
        shown[label] = np.where(is_ratio, rows[side].map(decimal), rows[side].map(points))
    shown |= {
        "Change": np.where(is_ratio, estimates(rows, signed), estimates(rows, signed_points)),
        "Reading": _reading(rows),
    }
    caption = "The widest gaps, in points, and the lowest impact ratio. Each row is decided by both models."
    return Listing(name, pd.DataFrame(shown), rows, caption, 60)


def _rates(audit: Audited, rows: pd.DataFrame) -> Listing:
    shown = {
        "Group": rows.group,
        "Rate": rows.metric.map(METRICS) + ("" if audit.outline.positive else ": " + rows["class"]),
    }
    shown |= {"Rows": rows.n.map(whole)} | {label: rows[side].map(percent) for side, (label, _) in _MODELS.items()}
    shown |= {"Change, in points": estimates(rows, signed_points), "Reading": _reading(rows)}
    return Listing("rates under both models", pd.DataFrame(shown), rows, most=60)


def _over_time(rows: pd.DataFrame, title: str) -> Plot:
    periods = list(rows.segment)
    series = [
        Series(
            line.series.iloc[0], "joined", list(range(len(line))), line.value, line.mark.iloc[0], line.low, line.high
        )
        for line in _sides(rows)
    ]
    ticks = {float(at): shortened(name, 20) for at, name in list(enumerate(periods))[:: -(-len(periods) // 6)]}
    return Plot(f"{title}, in each period", "", title, series, "y", ticks)


def challenger_blocks(audit: Audited, attribute: str) -> Blocks:
    yield Text("lead", answer(audit, attribute))
    yield Text("paragraph", " ".join(comparison_sentences(audit, attribute)))
    findings = challenger_verdicts(audit, attribute)
    for finding in findings[:1]:
        yield from filter(None, [Text("paragraph", f"{finding.sentence} {finding.reading}."), picture(audit, finding)])
    yield _criteria(audit, "paired gaps", select(audit.paired, attribute=attribute))
    shown = pd.DataFrame({"Finding": finding.sentence, "Verdict": finding.reading} for finding in findings[1:])
    others = Listing(
        "findings on the challenger", shown, pd.DataFrame(finding.row for finding in findings[1:]), most=40
    )
    yield Detail([others], "The other findings on the challenger")
    if (by := audit.settings.time) and audit.outline.positive:
        gaps = select(audit.segment_paired, by=by, attribute=attribute, metric="demographic_parity")
        yield _over_time(gaps, "The gap in selection")
    if by and audit.settings.label and attribute == audit.settings.protected[0]:
        yield _over_time(select(audit.segment_paired_overall, by=by, metric="accuracy"), "Accuracy")
    yield Detail([_rates(audit, select(audit.paired_groups, attribute=attribute))], "Each group's rates")
    if "segment_paired" in audit.tables:
        rows = select(audit.segment_paired, attribute=attribute)
        rows = rows.sort_values("change", key=lambda change: change != "widened", kind="stable")
        yield Detail([_criteria(audit, "paired gaps by segment", rows)], "In each segment and period")
