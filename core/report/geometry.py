"""Sentences, charts and readable tables for the geometry of the representation and its probes."""

from collections.abc import Collection, Mapping

import pandas as pd

from ..auditing import Audit
from ..results.charts import Plot, Series
from ..results.figures import ERASURES, estimate, estimates, percent
from .groups import group_marks, select

PLANE_NOTE = (
    "V∥ is the part of the representation in which the groups' averages differ, and V⊥ is all the rest. "
    "A counterfactual "
    "keeps a row's place in V⊥ and moves it within V∥, towards the other group's regression line."
)
PROBE_NOTE = (
    "A probe is a model trained to guess the group; the baseline guesses without the representation. After adjusted "
    "erasure both know what is held fixed, so with a label the baseline is the majority group within each label. "
    "Erasure is built to stop a linear probe, not a nonlinear one."
)
MAP_NOTE = "UMAP keeps neighbours together; distances between clusters mean little."
_ARROWS = 4


def sample_note(audit: Audit, points: pd.DataFrame) -> str:
    held_out = int(audit.model.reported.iloc[0])
    if len(points) == held_out:
        return f"All {held_out:,} held-out rows are drawn."
    return f"For drawing only, this is a sample of {len(points):,} of the {held_out:,} held-out rows."


def _clouds(audit: Audit, points: pd.DataFrame, x: str, y: str) -> list[Series]:
    return [
        Series(group, "cloud", own[x], own[y], mark, ids=list(own.row))
        for group, mark in group_marks(audit, points.attribute.iloc[0]).items()
        if len(own := select(points, group=group))
    ]


def plane_chart(audit: Audit, plane: Mapping[str, pd.DataFrame], chosen: Collection[int] = ()) -> Plot:
    """Arrows lead from the rows on the `chosen` lines, or from a few of each group, to their counterfactuals."""
    points, first = plane["geometry"], plane["geometry"].iloc[0]
    own = group_marks(audit, first.attribute)
    lines = [
        Series("", "line", ends.perpendicular, ends.parallel, own[str(group)])
        for group, ends in plane["geometry_lines"].groupby("group")
    ]
    movable = points.dropna(subset="moved")
    moved = movable[movable.row.isin(chosen)] if chosen else movable.groupby("group").head(_ARROWS)
    arrows = Series("", "arrows", moved.perpendicular, moved.parallel, high=moved.moved)
    return Plot(
        "Each group with its regression line, and arrows to counterfactuals",
        "V⊥: the direction in the rest that best predicts V∥",
        f"V∥: from {first['from']} up to {first.to}",
        [*_clouds(audit, points, "perpendicular", "parallel"), *lines, arrows],
    )


def map_chart(audit: Audit, points: pd.DataFrame) -> Plot:
    return Plot(f"UMAP: {ERASURES[points.erasure.iloc[0]].lower()}", "", "", _clouds(audit, points, "x", "y"))


def probe_sentence(probes: pd.DataFrame) -> str:
    if probes.empty:
        return "There are no held-out rows to probe."
    rows = probes.set_index(["erasure", "probe"])
    before, after, deep = (
        rows.loc["original", "linear"],
        rows.loc["adjusted", "linear"],
        rows.loc["adjusted", "nonlinear"],
    )
    return (
        f"A linear probe reads the group with {estimate(before)} accuracy, "
        f"against a baseline of {percent(before.baseline)}. "
        f"After adjusted erasure it gets {percent(after.value)} and a nonlinear probe {percent(deep.value)}, "
        f"against {percent(after.baseline)}."
    )


def probe_table(probes: pd.DataFrame) -> pd.DataFrame:
    linear, nonlinear = select(probes, probe="linear"), select(probes, probe="nonlinear")
    return pd.DataFrame(
        {
            "Representation": linear.erasure.map(ERASURES),
            "Linear probe": estimates(linear),
            "Nonlinear probe": estimates(nonlinear),
            "Baseline": linear.baseline.map(percent),
        }
    )


def default_pair(audit: Audit, attribute: str) -> tuple[str, str]:
    first = select(audit.geometry, attribute=attribute).iloc[0]
    return first["from"], first.to


def plane_of(
    audit: Audit, attribute: str, estimator: str, pair: tuple[str, str] | None = None
) -> Mapping[str, pd.DataFrame]:
    """The plane between a pair of groups. The audit holds that of the two largest; any other takes its rows."""
    if pair and pair != default_pair(audit, attribute):
        return audit.counterfactuals.plane(attribute, estimator, *pair)
    return {
        name: select(audit.tables[name], attribute=attribute, estimator=estimator)
        for name in ("geometry", "geometry_lines")
    }


def selected_table(audit: Audit, points: pd.DataFrame, lines: Collection[int]) -> pd.DataFrame:
    chosen = points[points.row.isin(lines)].set_index("row")
    head = pd.DataFrame({"Row": chosen.index, "Group": chosen.group})
    return head.join(audit.cells(chosen.index).astype("str"), suffixes=("", " (input)"))
