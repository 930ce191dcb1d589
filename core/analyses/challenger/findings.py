"""The challenger in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...disparity.findings import gap_findings
from ...disparity.left_out import OF_THE_CHALLENGER, uneven_blanks
from ...disparity.metrics import RATES
from ...disparity.table import pair_rows
from ...disparity.verdicts import Row
from ...results.figures import Rounding, is_withheld
from ...results.findings import Finding
from ...results.result import Result, select
from ...results.words import opened
from ...stats.intervals import FLAGGED
from ..base import Audited, omitted_groups
from ..blank_gaps import blank_gap_findings

VERBS = {"widened": "widens", "narrowed": "narrows", "reversed": "reverses", "moved": "moves"}
_NOT_BETTER = "widened", "reversed", "moved"
_GAPS = {
    "demographic_parity": "the gap in selection",
    "equal_opportunity": "the gap in true positive rates",
    "equalized_odds": "the widest gap in error rates",
}


def _where(audit: Audited, row: Row) -> str:
    return audit.words.where(row["by"], row["segment"]) if "segment" in row else ""


def _size(value: float, low: float, high: float) -> str:
    """The absolute value of a change, with its interval."""
    low, high = sorted([-low, -high] if value < 0 else [low, high])
    return Rounding.of(low, high).estimate(abs(value), low, high)


def challenger_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """A verdict is on the challenger's own gap, as any other is on the audited model's."""
    yield from gap_findings(audit.voice, pair_rows(result.tables.get("comparisons")))
    if "paired_blanks" in result.tables:
        voice = audit.voice.of_challenger(result.tables["challenger"].threshold.iloc[0])
        blanks, tolerance = result.tables["paired_blanks"].to_dict("records"), audit.settings.gap_tolerance
        yield from uneven_blanks(voice, blanks, "decision", tolerance, omitted_groups(audit.tables), OF_THE_CHALLENGER)
    yield from blank_gap_findings(audit, result)


def challenger_verdicts(audit: Audited, attribute: str | None = None) -> list[Finding]:
    """The findings on the challenger, of whichever analysis."""
    findings = (finding for finding in audit.verdicts if finding.row.get("challenger"))
    return [finding for finding in findings if attribute in (None, finding.attribute)]


def _pair_change(audit: Audited, row: Row) -> str:
    """A clause on one row of `gap_changes`."""
    style = Rounding.of(row["low"], row["high"])
    before, after = (style.percent(abs(row[side])).removesuffix("%") for side in ("before", "after"))
    verb = VERBS[row["change"]]
    between = audit.words.between(row["attribute"], row["group"], row["reference"])
    gap = ("" if pd.isna(row["adjustment"]) else "like-with-like ") + audit.voice.gap(
        row["measure"], row["class"], between
    )
    turned = " the other way" if row["before"] * row["after"] < 0 and row["change"] != "reversed" else ""
    figures = f", from {before} to {after} points{turned}, a change of {_size(row['value'], row['low'], row['high'])}"
    return f"{verb} the {gap}{'' if is_withheld(row) else figures}"


def _strongest_pair_change(audit: Audited, changes: pd.DataFrame, words: tuple[str, ...]) -> list[Row]:
    """The change of these kinds whose interval is furthest from 0. Precision and accuracy come after other rates."""
    if not len(changes := changes[changes.change.isin(words)]):
        return []
    order = {
        "is_derived": changes.measure.isin(RATES[3:]),
        "is_joint": ~changes.attribute.isin(audit.settings.protected),
    }
    order["least"] = np.minimum(-changes.low, changes.high)
    return list(changes.loc[pd.DataFrame(order).sort_values(list(order)).index[:1]].to_dict("records"))


def _gap_change(audit: Audited, row: Row) -> str:
    percent = Rounding.of(row["low"], row["high"]).percent
    before, after = (percent(row[side]).removesuffix("%") for side in ("before", "after"))
    on = "" if audit.outline.positive else f" for {audit.words.class_name(row['class'])}"
    verb = VERBS[row["change"]]
    size = "" if row["change"] == "reversed" else f", a change of {_size(row['value'], row['low'], row['high'])}"
    turned = ", with the other group behind" if row["turned"] and row["change"] != "reversed" else ""
    return f"{verb} {_GAPS[row['metric']]}{on} by {row['attribute']}, from {before} to {after} points{size}" + turned


def _accuracy(row: Row) -> str:
    percent = Rounding.of(row["low"], row["high"]).percent
    how = {"higher": "more often", "lower": "less often"}.get(row["change"], "about as often")
    size = _size(row["value"], row["low"], row["high"])
    return f"is right {how}: {percent(row['after'])} against {percent(row['before'])}, a change of {size}"


def _largest_change(rows: pd.DataFrame, words: tuple[str, ...]) -> list[Row]:
    """The largest change in a criterion, of the first kind in `words` that occurs."""
    rows = rows[rows.metric.isin(_GAPS) & rows.change.isin(words)]
    order = pd.DataFrame({"kind": rows.change.map(words.index), "size": -rows.value.abs()}).sort_values(
        ["kind", "size"]
    )
    return list(rows.loc[order.index[:1]].to_dict("records"))


def widest_change(audit: Audited, attribute: str | None) -> str:
    """A clause on the largest sure change in a criterion over all groups, or nothing. Every saved audit has these."""
    rows = select(audit.paired, attribute=attribute) if attribute else audit.paired
    return "".join(_gap_change(audit, row) for row in _largest_change(rows, tuple(VERBS)))


def _gravest_controlled(audit: Audited, attribute: str | None = None) -> tuple[Finding, ...]:
    """The challenger's gravest controlled gap, if it has any."""
    return tuple(finding for finding in challenger_verdicts(audit, attribute) if "adjustment" in finding.row)[:1]


def comparison_sentences(audit: Audited, attribute: str) -> Iterator[str]:
    """What changes over all rows, and then any segment or period in which the challenger is surely worse."""
    tables, keys = audit.tables, {"attribute": attribute}

    def lookup(name: str, **values: object) -> pd.DataFrame:
        if name not in tables:
            return pd.DataFrame(columns=["metric", "change", "value", "high", "by"])
        return select(tables[name], **values) if values else tables[name]

    parts = [f"{_accuracy(row)}. It" for row in lookup("paired_overall", metric="accuracy").dropna().to_dict("records")]
    widest = _largest_change(lookup("paired", **keys), ("widened", "reversed", "narrowed"))
    pairs = lookup("gap_changes", **keys)
    overall = pairs[pairs.by.isna()]
    worse_pairs = _strongest_pair_change(audit, overall, _NOT_BETTER)
    if not widest:
        others = [*worse_pairs, *_strongest_pair_change(audit, overall, ("narrowed",))]
    else:
        others = worse_pairs if widest[0]["change"] == "narrowed" else []
    changes = [_gap_change(audit, row) for row in widest] + [_pair_change(audit, row) for row in others]
    none = "makes no sure change to any gap" + (" over all rows" if len(overall) < len(pairs) else "")
    yield f"On the same rows, {audit.voice.challenger} {' '.join([*parts, '. It also '.join(changes) or none])}."
    for finding in challenger_verdicts(audit, attribute)[:1]:  # A gap can narrow while its ratio grows.
        if finding.verdict == FLAGGED and finding.row["decided_by"] != "gap" and "adjustment" not in finding.row:
            yield f"It is flagged on a ratio. {finding.claim}"
    for row in lookup("paired_overall", metric="selection_rate").dropna().to_dict("records"):
        if abs(row["value"]) > audit.settings.gap_tolerance and row["change"] != "unsure":
            percent = Rounding.of(row["low"], row["high"]).percent
            yield f"It moves the share of positive decisions from {percent(row['before'])} to {percent(row['after'])}."
    for controlled in _gravest_controlled(audit, attribute):
        yield f"{controlled.claim} Its verdict: {controlled.reading[2:].lower()}."
    less_accurate = lookup("paired_overall", metric="accuracy", change="lower")
    is_worse = len(less_accurate) or len(lookup("paired", change="widened", **keys))
    opening = "" if is_worse or worse_pairs else "but "
    for by in filter(None, (audit.settings.time, audit.settings.segment)):
        worse = lookup("segment_paired_overall", by=by, metric="accuracy", change="lower")
        wider = lookup("segment_paired", by=by, change="widened", **keys)
        if by == audit.settings.time and len(wider := wider[wider.metric.isin(_GAPS)]):  # The latest matters most.
            periods = list(select(tables["segment_paired"], by=by).segment.unique())
            wider = select(wider, segment=max(wider.segment, key=periods.index))
        worst = worse.tail(1) if by == audit.settings.time else worse.sort_values("high").head(1)
        texts = [(row, _accuracy(row)) for row in worst.to_dict("records")]
        widened = [(row, _gap_change(audit, row)) for row in _largest_change(wider, ("widened",))]
        of_pairs = _strongest_pair_change(audit, select(pairs, by=by), _NOT_BETTER)
        if not (of_pairs or changes):  # The only news, where nothing changed over all rows.
            of_pairs = _strongest_pair_change(audit, select(pairs, by=by), ("narrowed",))
        for row, text in texts + (widened or [(row, _pair_change(audit, row)) for row in of_pairs]):
            yield opened(f"{opening}{_where(audit, row)}, it {text}.")
            opening = ""
