"""The challenger in words."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import pandas as pd

from ...results.figures import Rounding, shortened
from ...results.findings import Finding, ranked
from ...results.result import Result, select
from ...results.words import opened
from ..against import Row
from ..base import Audited
from ..groups.findings import finding_of

_TURN = 5
_GAPS = {
    "demographic_parity": "the gap in selection",
    "equal_opportunity": "the gap in true positive rates",
    "equalized_odds": "the widest gap in error rates",
}


def name_of(audit: Audited) -> str:
    return f"the challenger '{shortened(audit.settings.challenger)}'"


def as_challenger(audit: Audited, threshold: float) -> Audited:
    """An audit that words the challenger's decisions as its own."""
    own, column = copy(audit), audit.settings.challenger
    roles = (
        {"prediction": column} if pd.isna(threshold) else {"prediction": None, "score": column, "threshold": threshold}
    )
    own.settings = replace(audit.settings, **roles)
    return own


def _where(audit: Audited, row: Row) -> str:
    return audit.words.where(row["by"], row["segment"]) if "segment" in row else ""


def _size(value: float, low: float, high: float) -> str:
    """Without its sign."""
    low, high = sorted([-low, -high] if value < 0 else [low, high])
    return Rounding.of(low, high).estimate(abs(value), low, high)


def _against_the_model(row: Row) -> str:
    if pd.isna(row["change"]):
        return ""
    figures = row["change"], row["change_low"], row["change_high"]
    old = Rounding.of(*figures[1:]).points(abs(row["before_gap"]))
    is_turned, is_sure = row["before_gap"] * row["gap"] < 0, figures[1] > 0 or figures[2] < 0
    verb = "moves" if is_turned else "widens" if row["change"] * row["gap"] > 0 else "narrows"
    change = (
        f"the challenger {verb} it by {_size(*figures)}" if is_sure else f"the change is not sure: {_size(*figures)}"
    )
    return f" Under the audited model this gap is {old}{' the other way' * bool(is_turned)}; {change}."


def challenger_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """A verdict is on the challenger's own gap, as any other is on the audited model's."""
    own = as_challenger(audit, result.tables["challenger"].threshold.iloc[0])
    for name in ("paired_contrasts", "segment_paired_contrasts"):
        for row in result.tables.get(name, pd.DataFrame()).to_dict("records"):
            parts = [f"with {name_of(audit)}", *filter(None, [_where(audit, row)])]
            within, model = ", ".join(["challenger", *parts[1:]]), f"{own.subject} (the challenger)"
            yield finding_of(own, row, model, within, f"{', '.join(parts)}, ", _against_the_model(row), _TURN)


def _gap_change(audit: Audited, row: Row) -> str:
    percent = Rounding.of(row["low"], row["high"]).percent
    before, after = (percent(row[side]).removesuffix("%") for side in ("before", "after"))
    on = "" if audit.outline.positive else f" for {audit.words.class_name(row['class'])}"
    verb = {"widened": "widens", "narrowed": "narrows", "reversed": "reverses"}[row["change"]]
    size = "" if row["change"] == "reversed" else f", a change of {_size(row['value'], row['low'], row['high'])}"
    turned = ", with the other group behind" * (row["turned"] and row["change"] != "reversed")
    return f"{verb} {_GAPS[row['metric']]}{on} by {row['attribute']}, from {before} to {after} points{size}" + turned


def _accuracy(row: Row) -> str:
    percent = Rounding.of(row["low"], row["high"]).percent
    how = {"higher": "more often", "lower": "less often"}.get(row["change"], "about as often")
    size = _size(row["value"], row["low"], row["high"])
    return f"is right {how}: {percent(row['after'])} against {percent(row['before'])}, a change of {size}"


def _gravest_change(rows: pd.DataFrame, words: tuple[str, ...]) -> list[Row]:
    """The largest change of the first kind that there is."""
    rows = rows[rows.metric.isin(_GAPS) & rows.change.isin(words)]
    order = pd.DataFrame({"kind": rows.change.map(words.index), "size": -rows.value.abs()}).sort_values(
        ["kind", "size"]
    )
    return list(rows.loc[order.index[:1]].to_dict("records"))


def comparison_sentences(audit: Audited, attribute: str | None = None) -> Iterator[str]:
    """What changes over all rows, and then any segment or period in which the challenger is surely worse."""
    tables, whose = audit.tables, {"attribute": attribute} if attribute else {}

    def of(name: str, **values: object) -> pd.DataFrame:
        if name not in tables:
            return pd.DataFrame(columns=["metric", "change", "value"])
        return select(tables[name], **values) if values else tables[name]

    parts = [f"{_accuracy(row)}. It" for row in of("paired_overall", metric="accuracy").dropna().to_dict("records")]
    changes = [
        _gap_change(audit, row) for row in _gravest_change(of("paired", **whose), ("widened", "reversed", "narrowed"))
    ]
    yield f"On the same rows, {name_of(audit)} {' '.join([*parts, *(changes or ['changes no gap for sure'])])}."
    for row in of("paired_overall", metric="selection_rate").dropna().to_dict("records"):
        if abs(row["value"]) > audit.settings.gap_tolerance and row["change"] != "unsure":
            percent = Rounding.of(row["low"], row["high"]).percent
            yield f"It moves the share of positive decisions from {percent(row['before'])} to {percent(row['after'])}."
    controlled = (one for one in audit.current.get("controls", Result()).findings if "threshold" in one.row)
    for one in ranked(own for own in controlled if attribute in (None, own.attribute))[:1]:
        yield f"{one.claim} Its verdict: {one.reading[2:].lower()}."
    is_worse = len(of("paired_overall", metric="accuracy", change="lower")) or len(
        of("paired", change="widened", **whose)
    )
    opening = "" if is_worse else "but "
    for by in filter(None, (audit.settings.time, audit.settings.segment)):
        worse = of("segment_paired_overall", by=by, metric="accuracy", change="lower")
        wider = of("segment_paired", by=by, change="widened", **whose)
        if by == audit.settings.time and len(wider := wider[wider.metric.isin(_GAPS)]):  # The latest matters most.
            periods = list(select(tables["segment_paired"], by=by).segment.unique())
            wider = select(wider, segment=max(wider.segment, key=periods.index))
        worst = worse.tail(1) if by == audit.settings.time else worse.sort_values("high").head(1)
        texts = [(row, _accuracy(row)) for row in worst.to_dict("records")]
        for row, text in texts + [(own, _gap_change(audit, own)) for own in _gravest_change(wider, ("widened",))]:
            yield opened(f"{opening}{_where(audit, row)}, it {text}.")
            opening = ""
