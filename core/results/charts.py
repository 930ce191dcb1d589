"""Charts as plain data. They are drawn with Plotly or as HTML on a page, and with Matplotlib in the PDF."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

# Okabe and Ito's colours, then Tol's: both sets are safe for colour-blind readers.
_COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#999933",
    "#AA4499",
    "#44AA99",
    "#8877DD",
)
GREY = "#888888"
DIVERGING = ("#E57A1F", "#F7F7F7", "#4A98D0")  # Light enough for black text throughout.
HEAT = ("#FFF3E0", "#F5A33B", "#A33C00")


@dataclass(frozen=True)
class Mark:
    """A colour, and a shape that tells marks apart without it."""

    colour: str = GREY
    shape: int = 0


def marks(groups: Sequence[str]) -> dict[str, Mark]:
    """One mark for each of an attribute's groups, the same wherever they appear."""
    return {group: Mark(_COLOURS[n % len(_COLOURS)], (n + n // len(_COLOURS)) % 6) for n, group in enumerate(groups)}


ESTIMATOR_MARKS = {"adjusted": Mark("#7755CC", 0), "paper": Mark(GREY, 1), "none": Mark("#AA7744", 2)}
ESTIMATOR_MARKS |= {"anchored": Mark("#228833", 3), "learned": Mark("#44AA99", 4)}
METHOD_MARKS = {
    "yours": Mark("#D55E00", 3),
    "threshold": Mark("#E69F00", 4),
    "dropped": Mark("#999933", 2),
    "retrained": Mark("#3377AA", 5),
    "none": Mark(GREY, 1),
    "marginal": Mark("#7755CC", 0),
    "conditional": Mark("#CC6677", 1),
    **{
        f"{penalty}_{variant}": mark
        for penalty in ("marginal", "conditional")
        for variant, mark in {
            **dict.fromkeys(["with_group", "without_group", "linear"], Mark("#44AA99", 2)),
            "without_proxies": Mark("#AA4499", 4),
        }.items()
    },
    "erasure_paper": Mark("#88AACC", 4),
    "erasure_adjusted": Mark("#3377AA", 3),
    "augmentation_paper": Mark("#CCBB66", 4),
    "augmentation_adjusted": Mark("#AA7744", 3),
    "thresholds": Mark("#228833", 5),
}


@dataclass(frozen=True, eq=False)
class Forest:
    """Estimates with intervals, one on each line.

    `rows` has label, value, low, high and mark, and may have `panel` (side by side), `series` (named in a legend),
    `text` (written beside the estimate) and `reference` (ruled across its panel). `band` shades the tolerated range.
    """

    title: str
    rows: pd.DataFrame
    percent: bool = True
    band: tuple[float, float] | None = None

    @property
    def labels(self) -> list[str]:
        return list(self.rows.label.unique())

    @property
    def series(self) -> list[str]:
        return list(self.rows.series.unique()) if "series" in self.rows else []

    @property
    def in_points(self) -> bool:
        """Whether the estimates are differences of percentages, as they are where the band holds 0."""
        return self.percent and self.band is not None and self.band[0] <= 0

    @property
    def has_one_scale(self) -> bool:
        """Panels share their scale, unless that would squeeze one into a corner."""
        tops = self.rows.high.groupby(self.rows.panel).max().dropna() if "panel" in self.rows else []
        return len(tops) < 2 or bool(max(tops) <= 4 * min(tops))

    def panels(self) -> list[tuple[str, pd.DataFrame]]:
        """Each panel's defined rows, with `y`: the line's number, offset so that series do not overlap."""
        y = self.rows.label.map({label: line for line, label in enumerate(self.labels)})
        if self.series:
            y = y + (self.rows.series.map(self.series.index) - (len(self.series) - 1) / 2) * 0.3
        rows = self.rows.assign(y=y, panel=self.rows.get("panel", ""), series=self.rows.get("series", ""))
        rows = rows.assign(high=rows.high.replace(np.inf, np.nan), reference=rows.get("reference", False))
        return [(str(name), panel) for name, panel in rows.groupby("panel", sort=False)]


@dataclass(frozen=True, eq=False)
class Series:
    """`low` and `high` bound y. `labels` are written beside the points, and `ids` come back when points are selected.

    The kind "arrows" goes from each (x, y) to (x, `high`), and "band" shades from `low` to `high`. `hover` describes
    each point on a page. A "density" has a bubble for each cell of a grid, whose area is its share of the `counts`.
    """

    name: str
    kind: Literal["cloud", "density", "points", "line", "dashes", "joined", "arrows", "band", "crosses", "ring"]
    x: Sequence[float] | pd.Series
    y: Sequence[float] | pd.Series
    mark: Mark = Mark()
    low: pd.Series | None = None
    high: pd.Series | None = None
    labels: Sequence[str] | None = None
    ids: Sequence[int] | None = None
    hover: Sequence[str] | None = None
    counts: pd.Series | None = None


@dataclass(frozen=True, eq=False)
class Plot:
    """`percent` names the axes that show percentages: "", "x", "y" or "xy". A series without a name has no legend.

    `ticks` names places on the x axis.
    """

    title: str
    x_title: str
    y_title: str
    series: Sequence[Series]
    percent: str = ""
    ticks: Mapping[float, str] | None = None

    def bubbles(self, series: Series) -> np.ndarray:
        """The width of each of a density's bubbles, as a share of the widest in the plot."""
        most = max(other.counts.max() for other in self.series if other.counts is not None)
        return np.sqrt(np.asarray(series.counts, float) / most)


@dataclass(frozen=True, eq=False)
class Heat:
    """`cells` has x, y, value and text, and may have `hover`. Its index comes back when a cell is clicked.

    With a `limit`, values have a sign, and the colours run from minus that to plus that. A page outlines the cell
    that is `picked`.
    """

    title: str
    x_title: str
    y_title: str
    x: Sequence[str]
    y: Sequence[str]
    cells: pd.DataFrame
    limit: float | None = None
    percent: bool = True
    picked: Hashable = None

    @property
    def colours(self) -> tuple[str, ...]:
        return HEAT if self.limit is None else DIVERGING

    @property
    def span(self) -> tuple[float, float]:
        return (0, self.cells.value.max()) if self.limit is None else (-self.limit, self.limit)

    def placed(self) -> pd.DataFrame:
        """The cells with their `column` and `line`, and whether their colour is too `dark` for black text."""
        return self.cells.assign(
            column=self.cells.x.map(list(self.x).index),
            line=self.cells.y.map(list(self.y).index),
            dark=self.limit is None and self.cells.value > 0.7 * self.span[1],
        )

    def grid(self) -> np.ndarray:
        grid, cells = np.full((len(self.y), len(self.x)), np.nan), self.placed()
        grid[cells.line, cells.column] = cells.value
        return grid


Chart = Forest | Plot | Heat
