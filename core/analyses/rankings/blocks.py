"""The blocks of a ranking."""

import numpy as np
import pandas as pd

from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import GREY, Mark, Plot, Series
from ...results.figures import METRICS, decimal, estimates, percent, rough, whole
from ...results.findings import ranked
from ...results.result import select
from ...results.words import opened
from ...stats.intervals import CLEAR
from ..base import Audited, Choice, group_marks, largest_groups
from ..groups.rate_blocks import comparison_listing
from .answers import breach_text, breach_words, order_answer, order_cut
from .measures import SHOWN_APART

_DRAWN, _TICKS = 4, 8
_READINGS = {"meets": "4/5 or more", "not_applicable": "Undefined"}
_PLACES_NOTE = (
    "The plain ratio is against the highest rate. A breach could be chance if its ratio list for list, whose interval "
    "allows for how many were looked at, may be 1. That does not show that there is no gap."
)


def groups_to_draw(audit: Audited, attribute: str) -> Choice:
    """By default: the largest groups or, of many, those whose share of the top strays most from chance."""
    groups = list(audit.outline.groups[attribute])
    drawn = largest_groups(audit, attribute, _DRAWN)
    if (
        len(groups) > _DRAWN
        and "top_shares" in audit.tables
        and len(rows := select(audit.top_shares, attribute=attribute))
    ):
        stray = ((rows.value - rows.expected) / (rows.high - rows.low)).groupby(rows.group).mean().sort_values()
        drawn = [group for group in groups if group in (*stray.index[: _DRAWN // 2], *stray.index[-_DRAWN // 2 :])]
    return Choice("several", f"view.ranked.{attribute}", "Groups to draw", groups, drawn)


def share_chart(audit: Audited, attribute: str, groups: tuple[str, ...]) -> Plot | None:
    """The k axis is logarithmic, so that the first places have room."""
    if "top_shares" not in audit.tables or (rows := select(audit.top_shares, attribute=attribute)).empty:
        return None
    marks, series = group_marks(audit, attribute), []
    for group, line in rows[rows.group.isin(groups)].dropna(subset="value").groupby("group", sort=False):
        name, mark, x = audit.words.label(attribute, str(group)), marks[str(group)], np.log(line.k)
        hover = [f"{name}, top {k:,}" for k in line.k]
        series.append(Series("", "band", x, line.value, mark, line.low, line.high))
        series.append(Series(name, "joined", x, line.value, mark, hover=hover))
        series.append(Series("", "dashes", x, line.expected, mark))
    ks = rows.k.unique()
    ticked = ks[np.abs(np.log(ks)[:, None] - np.log(np.geomspace(ks[0], ks[-1], _TICKS))).argmin(0)]
    count = f" ({len(series) // 3} of {len(marks)} groups)" if len(series) // 3 < len(marks) else ""
    title = f"Each group's share of the top k places, and what chance would give (dashed){count}"
    ticks = {float(np.log(k)): f"{k:,}" for k in ticked}
    return Plot(title, "k, the places at the top", "Share of those places", series, "y", ticks) if series else None


def _rank_listing(audit: Audited, attribute: str) -> Listing:
    rows = select(audit.ranks, attribute=attribute)
    first = select(rows, metric="mean_rank")
    shown = {"Group": first.group.tolist(), "Rows": first.n.map(whole).tolist()}
    styles = {"mean_rank": rough if first.value.max() < 100 else whole, "percentile": percent, "exposure": decimal}
    shown |= {METRICS[metric]: estimates(select(rows, metric=metric), style) for metric, style in styles.items()}
    caption = "As they stand. Position is the share of the others in a list that a row is ranked above."
    return Listing("ranks", pd.DataFrame(shown), rows, caption)


def _places_listing(audit: Audited, rows: pd.DataFrame, name: str) -> Listing:
    shown = {"Where": rows.segment} if rows.by.notna().any() else {}
    shown |= {
        "Group": rows.group,
        opened(audit.settings.cut.place): rows.selected.map(whole) + " of " + rows.n.map(whole),
        "By chance": rows.expected.map(whole),
        "Plain ratio": rows.impact_ratio.map(rough),
        "List for list": np.where(rows.group == rows.against, "the highest rate", estimates(rows, rough)),
        "Four-fifths": rows.reading.map(
            _READINGS | {name: f"Below: {words}" for name, words in breach_words(audit).items()}
        ),
    }
    return Listing(name, pd.DataFrame(shown), rows, _PLACES_NOTE, 200)


def _places_blocks(audit: Audited, attribute: str) -> Blocks:
    places = select(audit.top_places, attribute=attribute)
    yield _places_listing(audit, places[places.by.isna()], "top places")
    for by, rows in places.groupby("by", sort=False):
        breached = [(segment, breach_text(audit, part)) for segment, part in rows.groupby("segment", sort=False)]
        lines = [
            {"Where": segment, "Under four-fifths of the highest rate": text or "None."} for segment, text in breached
        ]
        yield Listing(f"breaches by {by}", pd.DataFrame(lines), rows, most=20)
        yield Detail([_places_listing(audit, rows, f"top places by {by}")], f"The places in each value of {by}")


def ranking_blocks(audit: Audited, attribute: str, groups: tuple[str, ...] | None = None) -> Blocks:
    if attribute in audit.settings.group_probabilities:
        yield Text("note", "Positions are not estimated from probabilities.")
        return
    if chart := share_chart(audit, attribute, groups_to_draw(audit, attribute).default if groups is None else groups):
        yield from (chart, Text("note", "The shaded bands hold for every k and every group at once."))
    findings = ranked(
        finding
        for finding in audit.current["rankings"].findings
        if finding.attribute == attribute and "measure" in finding.row
    )
    overall = [finding for finding in findings if not finding.within]
    yield comparison_listing(audit, "positions", overall, "The gaps in position, the gravest first.", 12)
    yield _rank_listing(audit, attribute)
    if "top_places" in audit.tables:
        yield from _places_blocks(audit, attribute)
    if others := [finding for finding in findings if finding.within and finding.verdict != CLEAR]:
        shown = pd.DataFrame({"Finding": finding.sentence, "Verdict": finding.reading} for finding in others)
        listing = Listing("other positions", shown, pd.DataFrame(finding.row for finding in others), most=40)
        yield Detail([listing], "Positions in segments and periods, and with a challenger")


def order_blocks(audit: Audited, _: object = None) -> Blocks:
    rows, within = (audit.order_shown[audit.order_shown.by.isna() == is_overall] for is_overall in (True, False))
    if rows.empty:
        return
    yield Text("lead", order_answer(audit))
    ticks = {float(place): str(place) for place in rows.shown}
    ticks |= {float(SHOWN_APART): f"{SHOWN_APART} or later"} if SHOWN_APART in ticks else {}
    series = [
        Series("Observed", "joined", rows.shown, rows.value, Mark("#0072B2"), rows.low, rows.high),
        Series("By chance", "dashes", rows.shown, rows.expected, Mark(GREY)),
    ]
    title = f"The share that was {order_cut(audit).place}, by the order shown"
    yield Plot(title, "Place in the order shown", "Share", series, "y", ticks)
    shown = {"Shown": list(ticks.values()), "Rows": rows.n.map(whole), opened(order_cut(audit).place): estimates(rows)}
    shown |= {"By chance": rows.expected.map(percent), "Position": estimates(rows, percent, "percentile")}
    first = select(within, shown=1)
    by_segment = {
        "Where": first.segment,
        opened(order_cut(audit).place): estimates(first),
        "By chance": first.expected.map(percent),
    }
    yield Listing("shown first", pd.DataFrame(by_segment), within, "Whoever was shown first.", 12)
    yield Detail([Listing("order shown", pd.DataFrame(shown), rows)], "The figures")
