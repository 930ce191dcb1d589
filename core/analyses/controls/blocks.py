"""The blocks of the controlled gaps."""

from collections.abc import Sequence

import pandas as pd

from ...disparity.verdicts import Row
from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import GREY, Forest, Mark
from ...results.figures import is_withheld
from ...results.findings import Finding, ranked
from ...results.result import select
from ..base import Audited
from .findings import counterpart, is_overall, raw_findings, size_text

BIAS = (
    "A control may itself carry bias, as a grade or a record can, so a gap that it explains is not thereby justified."
)
_SIDES = {"raw": ("As they are", Mark(GREY, 1)), "gap": ("Like with like", Mark("#0072B2", 0))}
_MAX_PAIRS_DRAWN, _IN_THE_BODY = 4, 8


def _figures(row: Row, name: str = "") -> tuple[float, ...]:
    return tuple(row[key] for key in ((name, f"{name}_low", f"{name}_high") if name else ("value", "low", "high")))


def _text(row: Row, name: str = "") -> str:
    value, low, high = _figures(row, name)
    return size_text(row, value, low, high, "+")


def _pair(audit: Audited, row: Row) -> str:
    pair = " minus ".join(audit.words.short_label(row["attribute"], row[side]) for side in ("group", "reference"))
    return f"{pair}, on {audit.words.class_name(row['class'])}" if row["class"] and not audit.outline.positive else pair


def _chart(audit: Audited, findings: Sequence[Finding]) -> Forest:
    first = findings[0].row
    lines = [
        {
            "label": _pair(audit, finding.row),
            "series": series,
            "mark": mark,
        }
        | dict(zip(("value", "low", "high"), _figures(finding.row, name), strict=True), text=_text(finding.row, name))
        for finding in findings
        for name, (series, mark) in _SIDES.items()
    ]
    what = "the mean" if first["measure"] == "mean" else "the selection rate"
    where = f" {audit.words.where(first['by'], first['segment'])}" if "segment" in first else ""
    title = f"The gap in {what}{where}, before and after the controls"
    band = 0.0
    if all(finding.row["decided_by"] == "gap" for finding in findings):  # Or a flagged ratio would lie inside it.
        title, band = f"{title}; the tolerance is shaded", first["tolerance"]
    return Forest(title, pd.DataFrame(lines), first["measure"] != "mean", (-band, band))


def picture(audit: Audited, finding: Finding) -> Forest | None:
    return None if is_withheld(finding.row) or "measure" not in finding.row else _chart(audit, [finding])


def _listing(audit: Audited, name: str, findings: Sequence[Finding], caption: str) -> Listing:
    def line(finding: Finding) -> dict[str, str]:
        row = finding.row
        return ({"Where": audit.words.place(row["by"], row["segment"])} if "segment" in row else {}) | {
            "Groups": _pair(audit, row),
            "As they are": _text(row, "raw"),
            "Like with like": _text(row, "gap"),
            "Nobody comparable": f"{row['unmatched']:,} and {row['reference_unmatched']:,}",
            "Verdict": finding.reading,
        }

    return Listing(
        name, pd.DataFrame(map(line, findings)), pd.DataFrame(finding.row for finding in findings), caption, 100
    )


def control_blocks(audit: Audited, attribute: str) -> Blocks:
    findings = [finding for finding in audit.current["controls"].findings if finding.attribute == attribute]
    findings = ranked(finding for finding in findings if "measure" in finding.row)
    overall = [finding for finding in findings if is_overall(finding.row)]
    if not overall:
        yield Text("note", "No two groups could be compared.")
        return
    answers = (counterpart(audit, finding) for finding in raw_findings(audit) if finding.attribute == attribute)
    first = next(filter(None, answers), overall[0])  # The one that answers the first raw gap leads.
    overall.sort(key=lambda finding: finding is not first)
    yield from (Text("lead", overall[0].claim), Text("paragraph", overall[0].support), Text("note", BIAS))
    if drawn := [
        finding for finding in overall if finding.support and not (finding.too_few or is_withheld(finding.row))
    ]:
        yield _chart(audit, drawn[:_MAX_PAIRS_DRAWN])
    listing = _listing(audit, "controlled gaps", overall, "The verdict is on the gap among comparable people.")
    yield listing if len(overall) <= _IN_THE_BODY else Detail([listing])
    if "explained" in audit.tables and len(parts := select(audit.explained, attribute=attribute)):
        rows = parts.to_dict("records")
        shown = [
            {"Groups": _pair(audit, row), "Control": row["control"]} | {"Its part of the gap": _text(row)}
            for row in rows
        ]
        caption = "With the gap like with like, these parts add up to the gap as it is."
        yield Detail(
            [Listing("parts of the gap", pd.DataFrame(shown), parts, caption, 100)], "What each control explains"
        )
    if others := [finding for finding in findings if finding.row["challenger"]]:
        yield _listing(audit, "controlled gaps of the challenger", others, "The same for the challenger.")
    if within := [finding for finding in findings if "segment" in finding.row]:
        listing = _listing(audit, "controlled gaps by segment", within, "The gravest in each segment or period.")
        yield Detail([listing], "Like with like, in each segment")
