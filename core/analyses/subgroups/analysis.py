"""The subgroup search, and its blocks."""

from collections.abc import Iterator

import pandas as pd

from ...disparity.verdicts import Row
from ...errors import InputError, counted
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.blocks import Blocks, Listing, Text
from ...results.charts import GREY, Forest, Mark
from ...results.figures import METRICS, Rounding, estimate, estimate_keys, whole
from ...results.findings import Finding, ranked
from ...results.words import ANSWER_WORDS, fullest, joined, spoken
from ..base import GROUPS, Analysis, Audited, Need, Remark, Section, Tab, after_decisions
from .findings import is_rate, style_of, subgroup_findings
from .measures import search_targets, subgroups

_METHOD = (
    "Every rule of up to three conditions is searched on each random half of the rows. The few that stand out most, "
    "each about other people, are tested on the other half with a correction for their number. One is reported if it "
    "surely differs from the rest there, and its estimate does so by more than the tolerance."
)


def _outcome(audit: Audited) -> str:
    names = joined([spoken(name, 30) for name in audit.settings.subgroups], 4)
    search, columns = audit.subgroup_search.iloc[0], fullest(15, names, "the columns")
    if not search.suggested:
        return f"No subgroup of {columns} could be searched: there are too few rows, or nothing varies."
    if not search.confirmed:
        return f"A search of {columns} confirmed no subgroup that stands out. A small one may still have been missed."
    confirmed = counted(int(search.confirmed), "subgroup")
    return f"A search of {columns} confirmed {confirmed} in which errors or a gap concentrate."


def _answer(audit: Audited) -> str:
    """Page one's answer: the gravest subgroup, as fully as room allows."""
    if not (findings := ranked(audit.current["subgroups"].findings)):
        return _outcome(audit)
    count = f"{counted(len(findings), 'subgroup')} stand{'s' if len(findings) == 1 else ''} out"
    rule = f"{count}, {'that' if len(findings) == 1 else 'above all that'} with {findings[0].row['rule']}."
    return fullest(ANSWER_WORDS, f"{count}. {findings[0].claim}", rule, _outcome(audit))


def picture(audit: Audited, finding: Finding) -> Forest:
    row, style = finding.row, style_of(finding.row)
    sides = {row["rule"]: ("value", "low", "high", "n"), "The rest": ("rest", "rest_low", "rest_high", "rest_n")}
    lines = [
        {"label": label, "value": row[value], "low": row[low], "high": row[high], "mark": mark}
        | {"text": f"{style(row[value])} ({audit.words.count(row[n])})"}
        for (label, (value, low, high, n)), mark in zip(sides.items(), (Mark("#D55E00"), Mark(GREY, 1)), strict=True)
    ]
    return Forest(f"{_measure(finding)}, in the confirming half", pd.DataFrame(lines), is_rate(row))


def _measure(finding: Finding) -> str:
    return METRICS[finding.metric] + (f", {finding.group} minus {finding.reference}" if finding.group else "")


def _figure(row: Row, name: str = "") -> str:
    if row["metric"] != "selection_gap":
        return estimate(row, style_of(row), name)
    return Rounding.of(row["low"], row["high"]).estimate(*(row[key] for key in estimate_keys(name)))


def _line(finding: Finding) -> dict[str, str]:
    row = finding.row
    return {
        "Subgroup": row["rule"],
        "Measure": _measure(finding),
        "Rows": whole(row["n"]),
        "In it": _figure(row),
        "In the rest": _figure(row, "rest"),
    }


def subgroup_blocks(audit: Audited, _: bool = False) -> Blocks:
    findings = ranked(audit.current["subgroups"].findings)
    yield Text("lead", _outcome(audit))
    for finding in findings[:1]:
        yield from (Text("paragraph", finding.sentence), picture(audit, finding))
    shown = map(_line, findings)
    yield Listing("subgroups", pd.DataFrame(shown), audit.subgroups, "The figures are those of the confirming half.")


def _check(evidence: Evidence, _: Progress) -> None:
    if evidence.settings.subgroups:
        if evidence.rows.share is not None:
            raise InputError(
                "The subgroup search needs a yes or a no for each row, and some tie at the cut. Give a threshold "
                "(--threshold), or go without the search (--subgroups)."
            )
        list(search_targets(evidence, evidence.settings, []))


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "subgroups" in audit.tables:
        yield from (Remark("answer", _answer(audit), "Subgroups"), Remark("method", _METHOD))


ANALYSES = {
    "subgroups": Analysis(
        subgroups,
        (GROUPS, Need(lambda audit: audit.settings.subgroups, "This needs columns to search.")),
        after_decisions,
        ("subgroups",),
        columns=lambda settings: settings.subgroups,
        check=_check,
        findings=subgroup_findings,
        sections={"subgroups": Section("Subgroups", "subgroups", subgroup_blocks)},
        tabs=(Tab("Subgroups", 60, "subgroups", subgroup_blocks, "subgroup_blocks", by=()),),
        remarks=_remarks,
        picture=picture,
    )
}
