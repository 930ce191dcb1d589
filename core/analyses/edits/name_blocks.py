"""The effect of each name, or of each of the user's terms."""

import numpy as np
import pandas as pd

from ...errors import counted
from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import Forest, marks
from ...results.figures import estimates, signed_points, whole
from ...results.result import select
from ..base import Audited
from .blocks import View, rows_of, view_findings
from .findings import shift_text

_N_EXTREMES = 5
_FEWEST_TEXTS = 3  # For each name. With fewer, the extremes are those of the texts that a name happened to get.


def has_names(audit: Audited, view: View) -> bool:
    return "edit_names" in audit.tables and len(_names(audit, view)) > 0


def _names(audit: Audited, view: View) -> pd.DataFrame:
    rows = select(audit.edit_names, edit=view[0])
    return rows if view[0] == "names" else rows_of(rows, view)


def name_groups(audit: Audited, view: View) -> list[str]:
    return list(_names(audit, view).group.unique())


def _summary(rows: pd.DataFrame, view: View) -> str:
    """How many names have a sure effect. A table without `among` was saved with neither allowance that is made now."""
    if "among" not in rows:
        gender = " Each effect includes that of the pronouns that change with the name." if view[0] == "names" else ""
        return f"In this saved audit each interval stands alone, so a few leave out 0 by chance.{gender}"
    sure, noun = int(((rows.low > 0) | (rows.high < 0)).sum()), "name" if view[0] == "names" else "term"
    if not sure and rows.n.median() < _FEWEST_TEXTS:
        return f"Most of the {counted(len(rows), noun)} were tried in only one or two texts, too few to judge any."
    found = f"{sure:,} of {counted(len(rows), noun)} {'has' if sure == 1 else 'have'} a sure effect"
    texts = f"Each was tried in about {counted(round(rows.n.median()), 'text')}"
    return f"{found}, allowing for the number of {noun}s. {texts}, so an effect that is not sure may still be there."


def name_blocks(audit: Audited, view: View, group: str | None = None) -> Blocks:
    """A chart of the lowest and highest effects, and a table of all: for every name, or for one `group`'s."""
    class_ = view_findings(audit, view)[0].row["class"]
    rows = select(_names(audit, view), class_=class_).sort_values("value", kind="stable")
    rows = select(rows, group=group) if group else rows
    extremes = rows if len(rows) <= 2 * _N_EXTREMES else rows.iloc[np.r_[:_N_EXTREMES, -_N_EXTREMES:0]]
    colours = marks(list(rows_of(audit.edits, (view[0], rows.attribute.iloc[0])).source.unique()))
    extremes = extremes.assign(
        label=extremes.name + " (" + extremes.group + ")",
        mark=[colours.get(group) or colours[group.partition(",")[0]] for group in extremes.group],
        text=[shift_text(audit, row) for row in extremes.to_dict("records")],
    )
    which = f"The {_N_EXTREMES} lowest and highest of {len(rows):,} names" if len(extremes) < len(rows) else "Each name"
    is_within_gender = view[0] == "names" and "among" in rows
    baseline = "average with names of that gender" if is_within_gender else "average"
    title = f"{which}: {audit.words.chance(class_)}, against the same texts' {baseline}"
    yield Text("paragraph", _summary(rows, view))
    if rows.n.median() >= _FEWEST_TEXTS:
        yield Forest(title, extremes, band=(0, 0))
    shown = {
        "Name": rows.name,
        "Group": rows.group,
        "Texts": rows.n.map(whole),
        "Effect, points": estimates(rows, signed_points),
    }
    caption = "Each name's effect, the lowest first. A text gets only the parts of a name that it had."
    yield Detail([Listing("names", pd.DataFrame(shown), rows, caption, 20)])
