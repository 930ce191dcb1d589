"""The blocks of scores and of the hiring tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...results.blocks import Beside, Blocks, Listing, Text
from ...results.charts import Plot, Series
from ...results.figures import METRICS, decimal, estimates, percent, whole
from ...results.result import select
from ..base import Audited
from .rate_blocks import group_marks, largest_groups

_HIRING_NOTE = (
    "These tables have the form that New York City's Local Law 144 asks for, with ratios against the highest rate. "
    "That law sets no pass mark. It asks for sex, race or ethnicity, and their intersection, by an independent auditor."
)


def score_blocks(audit: Audited, attribute: str, drawn: Sequence[str] | None = None) -> Blocks:
    drawn, auc = largest_groups(audit, attribute) if drawn is None else drawn, select(audit.auc, attribute=attribute)
    bins, curves, tables = [], [], audit.tables
    for group, mark in (own for own in group_marks(audit, attribute).items() if own[0] in drawn):
        name = audit.words.name(attribute, group)
        if len(rows := select(tables["calibration"], attribute=attribute, group=group)):
            bins.append(Series(name, "joined", rows.score, rows.value, mark, rows.low, rows.high))
        if "roc" in tables and len(rows := select(tables["roc"], attribute=attribute, group=group)):
            curves.append(Series(name, "line", rows.fpr, rows.tpr, mark))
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
        if basis == "scoring":
            what, count, rate = f"Scoring rates ({name})", "Past the median", "Scoring rate"
        elif class_ in (None, name):
            what = f"Rates of {'not ' * adverse}{audit.words.being(name)},"
            count, rate = "Spared" if adverse else "Selected", "Selection rate"
        else:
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
