"""Charts as vector graphics for the PDF. Text stays text, so that Typst sets it in a font that has its letters."""

import io
import textwrap
import threading
import warnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox

from ..results.charts import GREY, Chart, Forest, Heat, Mark, Plot
from ..results.figures import UNDEFINED, WITHHELD, is_withheld, shortened
from .safe_text import legible

_WIDTH = 6.8
_SHAPES = "osD^vP"
_LOCK = threading.Lock()  # Matplotlib's settings are global.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "evenhand",
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
}


def svg(chart: Chart) -> str:
    with _LOCK, matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = (
            _forest(chart) if isinstance(chart, Forest) else _plot(chart) if isinstance(chart, Plot) else _heat(chart)
        )
        out = io.StringIO()
        figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})
    return out.getvalue()


def _label(text: str, width: int = 30, lines: int = 2) -> str:
    """The text, wrapped to at most `lines` lines. A wide (East Asian) letter takes the room of two."""
    text = legible(text, lines * width)
    width = width // 2 if any(letter >= "\u2e80" for letter in text) else width
    return "\n".join(textwrap.wrap(shortened(text, int(0.85 * lines * width)), width))


def _legend(figure: Figure, entries: dict[str, Mark]) -> None:
    if entries:
        handles = [
            Line2D([], [], color=mark.colour, marker=_SHAPES[mark.shape], markersize=4) for mark in entries.values()
        ]
        figure.legend(
            handles, [_label(name, 36) for name in entries], loc="outside lower center", ncols=min(len(entries), 3)
        )


def _forest(chart: Forest) -> Figure:
    labels, panels = [_label(label) for label in chart.labels], chart.panels()
    line = 0.27 if chart.series or any("\n" in label for label in labels) else 0.19
    is_written = len(panels) == 1 and "text" in chart.rows and not chart.series
    height = 0.7 + 0.25 * bool(chart.series) + 0.14 * chart.in_points + line * len(labels)
    figure = Figure((_WIDTH, height), layout="constrained")
    row_of_axes = figure.subplots(1, len(panels), sharex=chart.has_one_scale, sharey=True, squeeze=False)[0]
    for axes, (name, rows) in zip(row_of_axes, panels, strict=True):
        for row in rows.itertuples():
            if np.isnan(row.value):
                absent = WITHHELD if is_withheld(row._asdict()) else UNDEFINED
                axes.text(0.02, row.y, absent, transform=axes.get_yaxis_transform(), va="center", color=GREY)
            else:
                axes.plot([row.low, row.value, row.high], [row.y] * 3, color=row.mark.colour, linewidth=1.3)
                axes.plot(row.value, row.y, _SHAPES[row.mark.shape], color=row.mark.colour, markersize=4)
            if row.reference:
                axes.axvline(row.value, color=GREY, linewidth=0.7, linestyle="--")
                if not is_written:
                    axes.annotate("reference", (row.value, row.y), (3, 3), textcoords="offset points", fontsize=5.5)
            if is_written:
                text = legible(row.text, 70) + (", the reference" if row.reference else "")
                axes.text(1.02, row.y, text, transform=axes.get_yaxis_transform(), va="center")
        axes.plot(0, 0, linestyle="none")  # A scale that leaves out 0 makes any gap look wide.
        if chart.band:
            axes.axvspan(*chart.band, color=GREY, alpha=0.15, linewidth=0)
        axes.set(title=_label(name, 72 // len(panels) - 2, len(panels) + 1), ylim=(len(labels) - 0.5, -0.5))
        axes.set_yticks(range(len(labels)), labels)
        axes.xaxis.set_major_locator(MaxNLocator(4 if len(panels) > 1 else 8, steps=[1, 2, 5, 10]))
        axes.grid(axis="x", alpha=0.25)
        if chart.percent:
            unit = "" if chart.in_points else "%"
            axes.xaxis.set_major_formatter(
                lambda share, _, unit=unit: f"{round(100 * share, 6) + 0:g}{unit}".replace("-", "−")
            )
        if chart.in_points:
            axes.set_xlabel("Percentage points")
    _legend(figure, dict(zip(chart.rows.series, chart.rows.mark, strict=True)) if chart.series else {})
    return figure


def _plot(chart: Plot) -> Figure:
    named = {series.name: series.mark for series in chart.series if series.name and series.kind != "crosses"}
    labelled = any(series.labels for series in chart.series)
    figure = Figure((_WIDTH, (4.4 if labelled else 2.7) + 0.2 * ((len(named) + 2) // 3)), layout="constrained")
    axes = figure.subplots()
    for series in chart.series:
        colour, shape = series.mark.colour, _SHAPES[series.mark.shape]
        if series.kind == "arrows":
            for x, y, end in zip(series.x, series.y, np.asarray(series.high), strict=True):
                axes.annotate("", (x, end), (x, y), arrowprops={"arrowstyle": "->", "linewidth": 0.8})
                axes.update_datalim([(x, end)])
            continue
        if series.kind == "density":
            areas = (17 * chart.bubbles(series)) ** 2
            axes.scatter(series.x, series.y, areas, color=colour, marker=shape, alpha=0.55, linewidths=0)
            continue
        if series.kind == "band":
            axes.fill_between(
                series.x, np.asarray(series.low), np.asarray(series.high), color=colour, alpha=0.15, linewidth=0
            )
            continue
        if series.kind in ("crosses", "ring"):
            style, size = ("x", 6) if series.kind == "crosses" else ("o", 11)
            axes.plot(
                series.x, series.y, style, color="black", markersize=size, markerfacecolor="none", markeredgewidth=0.8
            )
            continue
        if series.low is not None and series.high is not None:
            axes.vlines(series.x, series.low, series.high, color=colour, linewidth=0.7, alpha=0.5)
        style = {"cloud": shape, "points": shape, "line": "-", "dashes": "--", "joined": f"-{shape}"}[series.kind]
        faint = series.kind == "cloud"
        axes.plot(
            series.x,
            series.y,
            style,
            color=colour,
            linewidth=1.2,
            markersize=2.2 if faint else 3.5,
            markeredgewidth=0,
            alpha=0.45 if faint else 1,
        )
    axes.set(xlabel=legible(chart.x_title, 100), ylabel=_label(chart.y_title, 44))
    axes.grid(alpha=0.25)
    if chart.ticks:
        axes.set_xticks(list(chart.ticks), [legible(name, 24) for name in chart.ticks.values()])
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in chart.percent:
            axis.set_major_formatter(PercentFormatter(1))
    _legend(figure, named)
    if labelled:
        _place_labels(figure, axes, chart)
    return figure


def _place_labels(figure: Figure, axes: Axes, chart: Plot) -> None:
    """Put each point's label at the nearest spot that no other label or point has taken."""
    axes.margins(0.1)
    figure.draw_without_rendering()
    points = [point for part in chart.series if part.labels for point in zip(part.x, part.y, part.labels, strict=True)]
    taken = [Bbox.from_bounds(x - 2, y - 2, 4, 4) for x, y in axes.transData.transform([point[:2] for point in points])]
    spots = [(side * 4, lift) for lift in (0, 7, -7, 14, -14, 21, -21, 30, -30) for side in (1, -1)]
    for x, y, label in (point for point in points if point[2]):
        for dx, dy in spots:
            text = axes.annotate(
                _label(shortened(label, 24)),
                (x, y),
                (dx, dy),
                textcoords="offset points",
                fontsize=6.5,
                ha="left" if dx > 0 else "right",
                va="center",
            )
            text.set_in_layout(False)
            box = text.get_window_extent()
            if not box.count_overlaps(taken) or (dx, dy) == spots[-1]:
                break
            text.remove()
        taken.append(box)
        if abs(dy) > 7:
            axes.annotate(
                "", (x, y), (dx, dy), textcoords="offset points", arrowprops={"arrowstyle": "-", "linewidth": 0.3}
            )


def _heat(chart: Heat) -> Figure:
    many = len(chart.x) > 6
    written = len(chart.x) <= (10 if chart.limit is None else 6)
    figure = Figure((_WIDTH, min(1.0 + 0.9 * many + 0.4 * len(chart.y), 6.5)), layout="constrained")
    axes = figure.subplots()
    colours, scale = LinearSegmentedColormap.from_list("heat", chart.colours), Normalize(*chart.span)
    for cell in chart.placed().itertuples():
        corner = (cell.column - 0.5, cell.line - 0.5)
        axes.add_patch(Rectangle(corner, 1, 1, facecolor=colours(scale(cell.value)), edgecolor="white"))
        if written:
            ink = "white" if cell.dark else "black"
            axes.text(
                cell.column,
                cell.line,
                "\n".join(legible(line, 30) for line in cell.text.split("\n")[:3]),
                ha="center",
                va="center",
                color=ink,
            )
    axes.set(
        xlabel=legible(chart.x_title, 100),
        ylabel=legible(chart.y_title, 60),
        xlim=(-0.5, len(chart.x) - 0.5),
        ylim=(len(chart.y) - 0.5, -0.5),
    )
    names = [
        [_label(shortened(name, 24) if many else name, 30 if many else 16) for name in labels]
        for labels in (chart.x, chart.y)
    ]
    axes.set_xticks(range(len(chart.x)), names[0], rotation=90 if many else 0)
    axes.set_yticks(range(len(chart.y)), names[1])
    bar = figure.colorbar(
        matplotlib.cm.ScalarMappable(scale, colours), ax=axes, format=PercentFormatter(1) if chart.percent else None
    )
    if bar.solids:
        bar.solids.set_rasterized(False)
    return figure
