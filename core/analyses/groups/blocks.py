"""The blocks of the hiring tables, and the range of thresholds to try."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data.harms import BENEFIT, HARM, UNCLEAR, outcome_polarity
from ...results.blocks import Blocks, Listing, Text
from ...results.figures import decimal, estimates, percent, whole
from ...results.result import select
from ..base import Audited, Choice

_HIRING_NOTE = (
    "These tables have the form that New York City's Local Law 144 asks for, with ratios against the highest rate. "
    "That law sets no pass mark. It asks for sex, race or ethnicity, and their intersection, by an independent auditor."
)
_DIRECTIONS = {
    BENEFIT: "Going by its name, this class is favourable: the lowest rate is the worst off.",
    HARM: "Going by its name, this class is unfavourable: the highest rate is the worst off, not the lowest ratio.",
    UNCLEAR: "This class may help or harm, so a low ratio need not be a disadvantage.",
}


def class_polarity(audit: Audited, class_: str) -> int:
    """Which way one of a tool's several classes cuts, by its name."""
    return outcome_polarity(audit.settings.prediction or audit.settings.label, class_)


def hiring_tables(audit: Audited, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """For each table among these rows: its caption, its counts under the law's headings, and its rows."""
    adverse, by = audit.settings.adverse, audit.settings.segment
    keys = [name for name in ("segment", "basis", "class", "attribute") if name in rows]
    for _, table in rows.groupby(keys, sort=False):
        first = table.iloc[0]
        if first.basis == "scoring":
            what, count = f"Scoring rates ({first['class']})", "Past the median"
        else:
            what = f"Rates of {'not ' if adverse else ''}{audit.words.being(first['class'])},"
            count = "Spared" if adverse else "Selected" if audit.outline.positive else "In this class"
        where = f", {audit.words.where(by, first.segment)}" if "segment" in table else ""
        shown = {"Category": table.group, "Applicants": table.applicants.map(whole), count: table.selected.map(whole)}
        once = ", counting each person once" if audit.outline.by_person else ""
        caption = f"{what} by {first.attribute}{where}{once}. People whose group is not known: {first.unknown:,}."
        if first.basis == "selection" and audit.outline.positive is None:
            caption += f" {_DIRECTIONS[class_polarity(audit, first['class'])]}"
        yield caption, pd.DataFrame(shown), table


def hiring_blocks(audit: Audited, class_: str | None = None, segment: str | None = None) -> Blocks:
    """The hiring tables of all rows, or of one `segment`."""
    yield Text("note", _HIRING_NOTE)
    rows = audit.hiring if segment is None else select(audit.segment_hiring, segment=segment)
    rows = rows if class_ is None else rows[(rows.basis == "scoring") | (rows["class"] == class_)]
    for number, (caption, shown, table) in enumerate(hiring_tables(audit, rows), 1):
        shown[f"{table.basis.iloc[0].capitalize()} rate"] = estimates(table, percent, "rate")
        shown["Impact ratio"] = np.where(table.omitted, "left out: under 2%", estimates(table, decimal, "impact_ratio"))
        yield Listing(f"hiring {number}", shown, table, caption)
    if segment is None and "segment_hiring" in audit.tables:
        yield Text("note", f"The hiring summary has these tables for each value of '{audit.settings.segment}' too.")


def segment_choice(audit: Audited, _: str) -> Choice:
    segments = list(audit.segment_hiring.segment.unique()) if "segment_hiring" in audit.tables else []
    return Choice("maybe", "view.segment", "Within", segments, "All applicants")


def has_threshold(audit: Audited) -> bool:
    """Whether there are different scores, and two classes for them to decide between."""
    score = audit.source.rows.score if audit.has_rows and not audit.settings.is_ranked else None
    return score is not None and len(audit.outline.classes) == 2 and bool(np.fmin.reduce(score) < np.fmax.reduce(score))


def threshold_choice(audit: Audited, _: str) -> Choice:
    score = pd.Series(audit.source.rows.score).dropna().to_numpy()
    step = max(10 ** np.floor(np.log10(np.ptp(score) / 50)), 1 if (score % 1 == 0).all() else 0)
    start = np.round(np.median(score) / step) * step if audit.settings.threshold is None else audit.settings.threshold
    ends = min(np.floor(score.min() / step) * step, start), max(np.ceil(score.max() / step) * step, start)
    options = round(float(ends[0]), 12), round(float(ends[1]), 12), float(step)
    return Choice("threshold", "view.threshold", "Try a threshold", options, round(float(start), 12))
