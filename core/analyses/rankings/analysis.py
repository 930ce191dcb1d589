"""The analysis of a ranking."""

from collections.abc import Iterator

import pandas as pd

from ...data.privacy import FEWEST_PEOPLE, round_within
from ...disparity.findings import gap_findings
from ...disparity.table import pair_rows
from ...disparity.verdicts import min_units
from ...errors import Notice
from ...results.blocks import Step
from ...results.findings import LEFT_OUT, Finding, unmeasured
from ...results.result import Result
from ...results.words import joined, opened
from ...stats.intervals import NOT_APPLICABLE
from ..base import GROUPS, Analysis, Audited, Need, Remark, Section, Tab, by_attribute
from ..gap_charts import gap_picture
from .answers import caveats, crowding_answer, four_fifths_answer, order_answer, thinly_compared
from .blocks import groups_to_draw, order_blocks, ranking_blocks
from .measures import rankings, refuse_too_many

_CUT = "People of unknown group compete for places too. Rows that tie at the cut share the places left."
_LISTS = (
    "Two groups are compared within the lists that have both, with Mantel and Haenszel's weights. The list is the "
    "unit, and an interval is never narrower than that of independent rows. With fewer than {} such lists, no gap is "
    "clear."
)
_ORDER = (
    "The effect of the order shown is fitted by least squares, within lists and groups, and is taken out of every gap. "
    "Intervals widen where the order goes with the group."
)
_NO_CUT = "No cut was given, so the top half is judged, and so is any of the top 1, 3, 10 and so on that is flagged."


def _findings(audit: Audited, result: Result) -> Iterator[Finding]:
    for attribute, group, is_most, claim in (
        thinly_compared(audit, result.tables["list_overlap"]) if audit.outline.lists else ()
    ):
        if is_most:
            yield Finding(attribute, group, None, LEFT_OUT, NOT_APPLICABLE, claim, audit.subject)
    if "comparisons" not in result.tables:
        return
    pairs = result.tables["comparisons"]
    yield from (finding for finding in gap_findings(audit.voice, pair_rows(pairs)) if finding.verdict != NOT_APPLICABLE)
    if "lists" in pairs:  # A finding quotes only some pairs, and the others must not pass for measured.
        apart = pairs[(pairs.lists == 0) & ~pairs.quoted & pairs.by.isna() & ~pairs.challenger]
        for attribute, rows in apart[apart.measure == "percentile"].groupby("attribute", sort=False):
            names = [audit.words.between(str(attribute), row.group, row.reference) for row in rows.itertuples()]
            sentence = f"No list has both groups, so there is no comparison {joined(names, 2)}."
            yield unmeasured(str(attribute), None, audit.subject, opened(sentence))


def _remarks(audit: Audited) -> Iterator[Remark]:
    settings, tables = audit.settings, audit.tables
    if not (settings.is_ranked and audit.has_run("rankings")):
        return
    yield Remark("method", _CUT)
    if not settings.top:
        yield Remark("method", _NO_CUT)
    if audit.outline.lists:
        yield Remark("scope", f"in {audit.outline.lists:,} lists")
        yield Remark("method", _LISTS.format(min_units(settings)))
        yield Remark("limit", "Comparing within lists does not show why groups are in different ones.")
        yield from (Remark("but", text) for text in caveats(audit))
    if "top_places" in tables:
        yield from (Remark("answer", text, "Lists") for text in [crowding_answer(audit)] if text)
        yield from [Remark("answer", four_fifths_answer(audit), "Four-fifths")] if settings.top else ()
    if len(tables.get("order_shown", ())):
        yield from (Remark("answer", order_answer(audit), "Order shown"), Remark("method", _ORDER))


def _steps(audit: Audited) -> Iterator[Step]:
    if audit.settings.is_ranked and not audit.settings.top:
        text = "Give the number that is taken from the top of each list, to audit that decision."
        yield Step("Set the cut", Notice(text, "top"), "data", 3)


def _shareable_shares(audit: Audited, shares: pd.DataFrame) -> pd.DataFrame:
    """Exact shares would show at which k a person who is left out of them takes a place."""
    step = (shares.high - shares.low) / 10
    return shares.assign(**{name: round_within(shares[name], step) for name in ("value", "low", "high", "expected")})


ANALYSES = {
    "rankings": Analysis(
        rankings,
        (GROUPS, Need(lambda audit: audit.settings.is_ranked, "This needs ranks, lists or a cut at the top.")),
        prepare=refuse_too_many,
        findings=_findings,
        sections={
            "rankings": Section("Positions", "ranks", by_attribute("ranks", ranking_blocks)),
            "order": Section("The order shown", "order_shown", order_blocks),
        },
        tabs=(
            Tab("Positions", 5, "ranks", ranking_blocks, "ranking_blocks", choice=groups_to_draw),
            Tab("Order shown", 15, "order_shown", order_blocks, "order_blocks", by=()),
        ),
        remarks=_remarks,
        steps=_steps,
        picture=gap_picture,
        disclosure={
            "top_shares": _shareable_shares,
            "order_shown": lambda _, rows: rows[rows.n >= FEWEST_PEOPLE],
        },
    )
}
