"""The blocks of real edits' shifts."""

import math
from pathlib import PurePath

import pandas as pd

from ...errors import counted
from ...results.blocks import Blocks, Listing, Text
from ...results.charts import Forest, Mark, marks
from ...results.figures import figures, percent, shortened, signed_points, whole
from ...results.findings import GRAVEST_FIRST, Finding, tally
from ...results.result import select
from ...results.words import opened
from ..base import Audited
from ..leads import is_stand_in, with_leads
from .disclosure import shareable_finding
from .findings import METRICS, dependence, described, is_drawn, is_net, outranking_shift, share_text, shift_text

View = tuple[str, str]
"""An edit and one of its attributes."""
_CHART_ROWS = 12
_NOTES = {
    "gender": "Pronouns, titles, gendered nouns and first names change together; surnames stay.",
    "names": "Each text is given a name of each race and gender, drawn from US statistics. Race is compared within a "
    "gender, and the intervals allow for the choice of names. A name also hints at age and class.",
    "identity": "Each text that describes someone in this way is rewritten for each group.",
    "terms": "Each text that has one of your terms is rewritten for each group.",
    "column": "Only this column changes, which may make a row that no real person has. Whatever else goes with the "
    "group stays as it was, so a model can be clear here and still treat groups differently.",
}


def views(audit: Audited, twins: bool = True) -> dict[View, str]:
    """Each (edit, attribute) with its title, the most severe first. Twins are judged only as anchored shifts."""
    if "edits" not in audit.tables:
        return {}
    reach = audit.edit_reach.sort_values("used", key=lambda used: used == 0, kind="stable")
    reach = reach if twins else reach[reach.kind != "twins"]
    titles = {
        (row.edit, row.attribute): shortened(
            row.edit if row.attribute in (row.edit, PurePath(row.edit).stem) else f"{row.edit}, by {row.attribute}"
        )
        for row in reach.itertuples()
    }
    first = [(finding.row["edit"], finding.attribute) for finding in _findings_and_leads(audit) if finding.row]
    if outranking_shift(audit):
        first = [view for view in titles if view[0] == "twins"] + first
    return {view: titles[view] for view in (*first, *titles)}


def rows_of(table: pd.DataFrame, view: View) -> pd.DataFrame:
    return select(table, edit=view[0], attribute=view[1])


def view_findings(audit: Audited, view: View) -> list[Finding]:
    """The findings and leads about one edit and attribute, by verdict and then by the size of the shift."""
    shifts = (finding for finding in _findings_and_leads(audit) if finding.row and finding.metric in METRICS.values())
    return sorted((finding for finding in shifts if (finding.row["edit"], finding.attribute) == view), key=_severity)


def _severity(finding: Finding) -> tuple[int, float]:
    return GRAVEST_FIRST.index(finding.verdict), 0 if math.isnan(finding.size) else -round(finding.size, 9)


def _findings_and_leads(audit: Audited) -> list[Finding]:
    result = audit.current["edits"]
    leads = described(audit, result) if is_stand_in(audit, really_edited=True) else ()
    shown = (shareable_finding(audit, lead) if audit.is_shareable else lead for lead in leads)
    return with_leads(result.findings, shown)


def group_colours(audit: Audited, view: View) -> dict[str, Mark]:
    """A protected column's groups keep the colours that they have elsewhere."""
    return marks(list(rows_of(audit.edits, view).source.unique())) | marks(list(audit.outline.groups.get(view[1], ())))


def reach_sentence(audit: Audited, view: View) -> str:
    row = rows_of(audit.edit_reach, view).iloc[0]
    noun = "row" if row.kind == "column" else "text"
    names = f", with {row.names:,} names or terms" if row.names else ""
    sampled = f", and was made on a random {row.used:,} of them" if row.used < row.touched else ""
    if row.kind == "twins":
        return f"You gave twins for {row.touched:,} of {counted(row.rows, noun)}."
    return f"The edit could change {row.touched:,} of {counted(row.rows, noun)}{sampled}{names}."


def luck_note(audit: Audited) -> str:
    text = " This model's decisions also change with no edit, so a single change may be luck. See the placebo."
    return text if is_drawn(audit) else ""


def opening_blocks(audit: Audited, view: View) -> Blocks:
    kind, findings = rows_of(audit.edit_reach, view).kind.iloc[0], view_findings(audit, view)
    yield Text("lead", findings[0].claim if findings else "This edit was not measured.")
    if findings:
        yield Text(
            "paragraph", findings[0].support + (f" Of these shifts: {tally(findings)}." if len(findings) > 1 else "")
        )
    if kind == "names" and (depends := dependence(audit)):
        yield Text("paragraph", depends[0])
    yield Text("note", f"{reach_sentence(audit, view)} {_NOTES[kind]} This describes {audit.respondent[1]}.")


def shift_chart(audit: Audited, view: View, limit: int, lead: Finding | None = None) -> Forest:
    findings = sorted(view_findings(audit, view), key=lambda finding: finding is not lead)
    rows, tolerance = pd.DataFrame([finding.row for finding in findings[:limit]]), audit.settings.shift_tolerance
    of_class = "" if audit.outline.positive else ": " + rows["class"]
    texts = [shift_text(audit, finding.row) for finding in findings[:limit]]
    rows = rows.assign(
        label=rows.source + " → " + rows.target + of_class, mark=rows.target.map(group_colours(audit, view))
    )
    positive = audit.outline.positive
    what = audit.words.being(positive) if positive else "each class"
    cut = f" (the first {limit} of {len(findings)})" if len(findings) > limit else ""
    measures = " or ".join(sorted({"rate" if is_net(finding.row) else "chance" for finding in findings[:limit]}))
    what = f"the {measures} of {what}"
    if positive and audit.settings.chance == "score":
        what = (
            what.replace("the chance or rate", "the score or the rate")
            if "rate" in measures
            else audit.words.chance(positive)
        )
    title = f"Real edits ({views(audit)[view]}): change in {what}{cut}; the tolerated range is shaded"
    return Forest(title, rows.assign(text=texts), band=(-tolerance, tolerance))


def picture(audit: Audited, finding: Finding) -> Forest | None:
    is_shift = finding.row and finding.metric in METRICS.values()
    return shift_chart(audit, (finding.row["edit"], finding.attribute), 6, finding) if is_shift else None


def shift_table(audit: Audited, view: View) -> Listing:
    findings = view_findings(audit, view)
    keys = ["source", "target", "class"]
    rows = pd.DataFrame([finding.row for finding in findings])[keys].merge(rows_of(audit.edits, view), "left")
    shown = {"From": rows.source, "To": rows.target} | ({} if audit.outline.positive else {"Class": rows["class"]})
    shown |= {"Rows": rows.n.map(whole), f"{opened(audit.settings.chance)} before": figures(rows, "before", percent)}
    shown |= {
        "Shift": [shift_text(audit, finding.row) for finding in findings],
        "Decisions changed": [share_text(finding.row, "flips") for finding in findings],
    }
    if "largest" in rows and rows.largest.notna().any() and not is_drawn(audit):
        shown["Largest in one text"] = rows.largest.map(signed_points) + " points"
    shown |= {"Verdict": [finding.reading for finding in findings]}
    caption = "Real edits, the gravest first: by verdict, and then by the size of the shift." + luck_note(audit)
    return Listing("edits", pd.DataFrame(shown), rows_of(audit.edits, view), caption, 30)


def shift_blocks(audit: Audited, view: View) -> Blocks:
    if view_findings(audit, view):
        yield from (shift_chart(audit, view, _CHART_ROWS), shift_table(audit, view))


def moves(audit: Audited, view: View) -> list[tuple[str, str]]:
    """The (source, target) pairs of a view, the most severe first."""
    rows = [finding.row for finding in view_findings(audit, view)]
    rows = rows or rows_of(audit.edits, view).dropna(subset="value").to_dict("records")
    return list(dict.fromkeys((row["source"], row["target"]) for row in rows))
