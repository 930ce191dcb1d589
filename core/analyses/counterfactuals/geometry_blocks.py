"""The blocks of the geometry of the representation and its probes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...errors import counted
from ...results.blocks import Blocks, Listing, SideBySide, Text
from ...results.charts import Plot, Series
from ...results.figures import ERASURES, estimate, estimates, percent
from ...results.result import select
from ..base import Audited, group_marks
from .fitted import counterfactuals
from .shift_blocks import model_blocks

_PLANE_NOTE = (
    "V∥ is the part of the representation in which the groups' averages differ, and V⊥ is all the rest. "
    "A counterfactual "
    "keeps a row's place in V⊥ and moves it within V∥, towards the other group's regression line."
)
_PROBE_NOTE = (
    "A probe is a model trained to guess the group; the baseline guesses without the representation. After adjusted "
    "erasure both know what is held fixed, so with a label the baseline is the majority group within each label. "
    "Erasure is built to stop a linear probe, not a nonlinear one."
)
_MAP_NOTE = "UMAP keeps neighbours together; distances between clusters mean little."
_DENSITY_NOTE = (
    f"No single row is drawn. A bubble's area is the number of a group's rows there, if {FEWEST_PEOPLE} or more."
)
_ARROWS = 4
_MAX_BROWSER_POINTS = 500


def drawn(audit: Audited, name: str) -> pd.DataFrame:
    """The points of `geometry` or `umap` or, in an audit that is shared, their density."""
    return audit.tables.get(f"{name}_density", audit.tables[name])


def _is_density(points: pd.DataFrame) -> bool:
    return "row" not in points


def _sample_note(audit: Audited, points: pd.DataFrame) -> str:
    held_out = int(audit.model.reported.iloc[0])
    if _is_density(points):
        return f"{_DENSITY_NOTE} The bubbles hold {points.n.sum():,} of the {held_out:,} held-out rows."
    if len(points) == held_out:
        return f"All {held_out:,} held-out rows are drawn."
    return f"For drawing only, this is a sample of {len(points):,} of the {held_out:,} held-out rows."


def _scatter_series(audit: Audited, points: pd.DataFrame, x: str, y: str) -> list[Series]:
    marks = group_marks(audit, points.attribute.iloc[0])
    groups = {group: rows for group in marks if len(rows := select(points, group=group))}
    if not _is_density(points):
        return [
            Series(name, "cloud", rows[x], rows[y], marks[name], ids=list(rows.row)) for name, rows in groups.items()
        ]
    # Within a cell the groups are set a little apart, or one bubble would hide the rest. More would look like a gap.
    offsets = (np.arange(len(groups)) - (len(groups) - 1) / 2) * np.ptp(points[x]) * min(0.025, 0.07 / len(groups))
    return [
        Series(name, "density", rows[x] + offset, rows[y], marks[name], counts=rows.n)
        for offset, (name, rows) in zip(offsets, groups.items(), strict=True)
    ]


def _plane_chart(audit: Audited, plane: Mapping[str, pd.DataFrame], arrows: int = _ARROWS) -> Plot:
    """That many `arrows` lead from each group's rows to their counterfactuals."""
    points, first = plane["geometry"], plane["geometry"].iloc[0]
    marks = group_marks(audit, first.attribute)
    lines = [
        Series("", "line", ends.perpendicular, ends.parallel, marks[str(group)])
        for group, ends in plane["geometry_lines"].groupby("group")
        if group in set(points.group)
    ]
    title = "Each group with its regression line"
    if not _is_density(points):
        movable, title = points.dropna(subset="moved"), f"{title}, and arrows to counterfactuals"
        moved = movable.groupby("group").head(arrows)
        lines.append(Series("", "arrows", moved.perpendicular, moved.parallel, high=moved.moved))
    return Plot(
        title,
        "V⊥: the direction in the rest that best predicts V∥",
        f"V∥: from {first['from']} up to {first.to}",
        [*_scatter_series(audit, points, "perpendicular", "parallel"), *lines],
    )


def _probe_sentence(probes: pd.DataFrame) -> str:
    if probes.empty:
        return "There are no held-out rows to probe."
    rows = probes.set_index(["erasure", "probe"])
    before = rows.loc["original", "linear"]
    after = rows.loc["adjusted", "linear"]
    nonlinear = rows.loc["adjusted", "nonlinear"]
    return (
        f"A linear probe reads the group with {estimate(before)} accuracy, "
        f"against a baseline of {percent(before.baseline)}; "
        f"after adjusted erasure it gets {percent(after.value)} and a nonlinear probe {percent(nonlinear.value)}, "
        f"against {percent(after.baseline)}."
    )


def default_pair(audit: Audited, attribute: str) -> tuple[str, str]:
    first = select(drawn(audit, "geometry"), attribute=attribute).iloc[0]
    return first["from"], first.to


def plane_of(
    audit: Audited, attribute: str, estimator: str, pair: tuple[str, str] | None = None
) -> Mapping[str, pd.DataFrame]:
    """The plane between a pair of groups. The audit holds that of the two largest; any other takes its rows."""
    if pair and pair != default_pair(audit, attribute):
        return audit.source.fitted(counterfactuals).plane(attribute, estimator, *pair)
    return {
        name: select(drawn(audit, name), attribute=attribute, estimator=estimator)
        for name in ("geometry", "geometry_lines")
    }


def probe_opening(audit: Audited, attribute: str) -> Blocks:
    if "probes" in audit.tables:
        yield Text("lead", _probe_sentence(select(audit.probes, attribute=attribute)))
    yield from model_blocks(audit)


def plane_blocks(audit: Audited, plane: Mapping[str, pd.DataFrame]) -> Blocks:
    if plane["geometry"].empty:
        yield Text("note", "There are too few held-out rows to draw without showing single people.")
        return
    yield _plane_chart(audit, plane)
    yield Text("note", f"{_PLANE_NOTE} {_sample_note(audit, plane['geometry'])}")


def thinned_plane(audit: Audited, attribute: str, estimator: str, pair: tuple[str, str] | None) -> Blocks:
    """For a browser, which is slow to draw many points. Each group keeps its share of them, and its first few."""
    plane = plane_of(audit, attribute, estimator, pair)
    if _is_density(points := plane["geometry"]):
        return plane_blocks(audit, plane)
    place, step = points.groupby("group").cumcount(), -(-len(points) // _MAX_BROWSER_POINTS)
    kept = (place % step == 0) | (place < _ARROWS)
    return plane_blocks(audit, {**plane, "geometry": points[kept]})


def probe_blocks(audit: Audited, attribute: str) -> Blocks:
    if "probes" in audit.tables and len(probes := select(audit.probes, attribute=attribute)):
        linear, nonlinear = select(probes, probe="linear"), select(probes, probe="nonlinear")
        shown = {"Representation": linear.erasure.map(ERASURES), "Linear probe": estimates(linear)}
        shown |= {"Nonlinear probe": estimates(nonlinear), "Baseline": linear.baseline.map(percent)}
        yield Listing("probes", pd.DataFrame(shown), probes, f"Can the group still be read? {_PROBE_NOTE}")


def map_blocks(audit: Audited, attribute: str, estimator: str) -> Blocks:
    charts = [
        Plot(f"UMAP: {ERASURES[stage].lower()}", "", "", _scatter_series(audit, points, "x", "y"))
        for stage in ("original", estimator)
        if len(points := select(drawn(audit, "umap"), attribute=attribute, erasure=stage))
    ]
    note = f"{_MAP_NOTE} {_DENSITY_NOTE}" if audit.is_shareable else _MAP_NOTE
    yield from (
        SideBySide(charts),
        Text("note", note if charts else "There are too few rows or dimensions for a map."),
    )


def selected_blocks(audit: Audited, plane: Mapping[str, pd.DataFrame], rows: Collection[int]) -> Blocks:
    """The cells of the rows with these numbers, and an arrow from each to its counterfactual."""
    if not rows:
        return
    points = plane["geometry"][plane["geometry"].row.isin(rows)]
    if audit.has_rows:
        head = pd.DataFrame({"Row": points.row, "Group": points.group}).set_axis(points.row.to_numpy())
        yield Listing("selected rows", audit.source.with_input_columns(head), caption=f"{counted(len(head))} selected.")
    if points.moved.notna().any():
        chart = _plane_chart(audit, {**plane, "geometry": points}, arrows=len(points))
        yield replace(chart, title="The selected rows, with arrows to their counterfactuals")


def attribute_geometry(audit: Audited, attribute: str) -> Blocks:
    yield from chain(probe_opening(audit, attribute), plane_blocks(audit, plane_of(audit, attribute, "adjusted")))
    yield from probe_blocks(audit, attribute)
    yield from map_blocks(audit, attribute, "adjusted") if "umap" in audit.tables else ()
