"""Each name's own effect."""

import numpy as np
import pandas as pd

from ...results.blocks import Blocks, Detail, Listing
from ...results.charts import Forest, marks
from ...results.figures import estimates, signed_points, whole
from ...results.result import select
from ..base import Audited
from .blocks import (
    View,
    rows_of,
    view_findings,
)
from .findings import shift_text

_N_EXTREMES = 5


def has_names(audit: Audited, view: View) -> bool:
    return "edit_names" in audit.tables and len(_names(audit, view)) > 0


def _names(audit: Audited, view: View) -> pd.DataFrame:
    rows = select(audit.edit_names, edit=view[0])
    return rows if view[0] == "names" else rows_of(rows, view)


def name_groups(audit: Audited, view: View) -> list[str]:
    return list(_names(audit, view).group.unique())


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
    title = f"{which}: the chance of {audit.words.being(class_)}, against the same texts' average"
    yield Forest(title, extremes, band=(0, 0))
    shown = {
        "Name": rows.name,
        "Group": rows.group,
        "Texts": rows.n.map(whole),
        "Effect, points": estimates(rows, signed_points),
    }
    caption = (
        "Each name's own effect, the lowest first. Each interval stands alone, so among many names a few lie far from "
        "0 by chance. A text gets only the parts of a name that it had."
    )
    yield Detail([Listing("names", pd.DataFrame(shown), rows, caption, 20)])
