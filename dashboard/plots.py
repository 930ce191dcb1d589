"""The report's plots and heat maps, drawn with Plotly.

Each is described in plain dicts and checked once: Plotly's `add_` and `update_` methods check all of it at every call.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go

from evenhand.dashboard.escaping import plotly as literal
from evenhand.results.charts import Heat, Mark, Plot, Series
from evenhand.results.figures import shortened

_SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross")
_MODES = {"line": "lines", "dashes": "lines", "joined": "lines+markers"}
_OVERLAYS = {"crosses": {"symbol": "x-thin-open", "size": 11}, "ring": {"symbol": "circle-open", "size": 22}}
_ACCENT = "#D81B60"
_MARGIN = {"t": 36, "b": 56, "l": 88, "r": 30}  # Where labels need more, Plotly draws the whole chart a second time.
_TALLEST_HEAT = 480  # It fits under a page's opening in a window 800 pixels high.
_GREY, _CLEAR = "#808495", "rgba(0,0,0,0)"  # assets/dashboard.css turns text in this grey to the page's text colour.

Spec = dict[str, Any]

# In place of Streamlit's theme, in colours that suit both a light page and a dark page.
_LAYOUT: Spec = {
    "autosize": True,
    "datarevision": 1,
    "margin": _MARGIN,
    "font": {"family": '"Source Sans", sans-serif', "size": 12, "color": _GREY},
    "paper_bgcolor": _CLEAR,
    "plot_bgcolor": _CLEAR,
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
    # Along the top, the toolbar would cover the legend.
    "modebar": {"orientation": "v", "bgcolor": _CLEAR, "color": _GREY, "activecolor": _ACCENT},
}
_AXIS: Spec = {"automargin": True, "gridcolor": "rgba(128,128,128,0.2)", "ticklabelstandoff": 6}


class _FrozenFigure(go.Figure):
    """A figure that is not changed once it is built. Streamlit calls `to_dict`, a deep copy, at every rerun."""

    def to_dict(self) -> Spec:
        if "_as_dict" not in vars(self):
            self._as_dict: Spec = super().to_dict()
            self._as_dict["layout"].pop("template", None)
        return self._as_dict


def figure(chart: Plot | Heat, is_selectable: bool = False) -> go.Figure:
    """The chart as a figure that the browser draws once.

    Streamlit copies a figure after drawing it, and fills in `autosize`, `dragmode`, `clickmode` and its theme. Plotly
    draws the copy too, unless none of those changed, the data are in plain lists and `datarevision` is the same.
    """
    traces, layout = _plot(chart) if isinstance(chart, Plot) else _heat(chart)
    layout = _LAYOUT | layout | {axis: _AXIS | layout[axis] for axis in ("xaxis", "yaxis")}
    if is_selectable:
        layout["clickmode"] = "event" if layout.setdefault("dragmode", "pan") == "select" else "event+select"
    return _FrozenFigure(list(map(_with_lists, traces)), layout)


def _with_lists(part: Any) -> Any:
    """A trace with its arrays and Series as lists, which Plotly does not send as typed arrays."""
    if isinstance(part, dict):
        return {name: _with_lists(value) for name, value in part.items()}
    return part.tolist() if hasattr(part, "tolist") else part


def _short_label(text: object, most: int = 44) -> str:
    return literal(shortened(text, most))


def _marker(mark: Mark, size: int) -> Spec:
    return {"color": mark.colour, "symbol": _SHAPES[mark.shape], "size": size}


def _named_ticks(names: list[str]) -> Spec:
    return {
        "tickvals": list(range(len(names))),
        "ticktext": names,
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
    }


def _plot(chart: Plot) -> tuple[list[Spec], Spec]:
    traces = [_arrows(series) if series.kind == "arrows" else _trace(series) for series in chart.series]
    for trace, series in zip(traces, chart.series, strict=True):
        if series.kind == "density":
            trace["marker"] |= {"size": 34 * chart.bubbles(series), "opacity": 0.45, "line": {"width": 0}}
            trace.update(hovertext=series.counts, hovertemplate="%{hovertext} rows")
    x_axis, y_axis = (
        {
            "title": {"text": title, "standoff": 10},
            "tickformat": "~%" if axis in chart.percent else None,
            "zeroline": False,
        }
        for axis, title in (("x", _short_label(chart.x_title, 90)), ("y", _short_label(chart.y_title, 60)))
    )
    ticks = {"tickvals": list(chart.ticks), "ticktext": list(chart.ticks.values())} if chart.ticks else {}
    y_range = _range(values for series in chart.series for values in (series.y, series.low, series.high))
    height = (
        560
        if any(series.labels for series in chart.series)
        else 420
        if any(series.ids for series in chart.series)
        else 380
    )
    return traces, {
        "xaxis": x_axis | ticks | {"showgrid": False, "range": _range(series.x for series in chart.series)},
        "yaxis": y_axis | {"hoverformat": ".1%" if "y" in chart.percent else ".3f", "range": y_range},
        "height": height,
        # Streamlit ignores clicks while dragging selects, so only clouds are selected by a box.
        "dragmode": "select" if any(series.kind == "cloud" for series in chart.series) else "zoom",
    }


def _range(arrays: Iterable[Any]) -> list[float]:
    """Limits that enclose the finite values. A copy that Plotly does not draw would lose limits that it had chosen."""
    values = np.concatenate([[], *(np.asarray(array, float) for array in arrays if array is not None)])
    if not len(values := values[np.isfinite(values)]):
        return [0, 1]
    padding = 0.06 * np.ptp(values) or 1
    return [float(values.min() - padding), float(values.max() + padding)]


def _arrows(series: Series) -> Spec:
    """Arrows as a single line with gaps. As annotations, each would make the browser lay out the page again."""
    x, y, ends = (np.asarray(values, float) for values in (series.x, series.y, series.high))
    heads = np.repeat(np.where(ends > y, "arrow-up", "arrow-down"), 3)
    return {
        "x": np.repeat(x, 3).tolist(),
        "y": np.column_stack([y, ends, np.full(len(x), np.nan)]).ravel().tolist(),
        "mode": "lines+markers",
        "line": {"color": _ACCENT, "width": 1.8},
        "marker": {"symbol": heads, "size": [0, 10, 0] * len(x), "color": _ACCENT, "opacity": 1, "line": {"width": 0}},
        "unselected": {"marker": {"opacity": 1}},
        "showlegend": False,
        "hoverinfo": "skip",
    }


def _trace(series: Series) -> Spec:
    x, y, colour, cloud = np.asarray(series.x), np.asarray(series.y), series.mark.colour, series.kind == "cloud"
    if series.kind == "band":
        return {
            "x": np.r_[x, np.flip(x)],
            "y": np.r_[series.high, np.flip(np.asarray(series.low))],
            "mode": "none",
            "fill": "toself",
            "fillcolor": colour,
            "opacity": 0.18,
            "hoverinfo": "skip",
            "showlegend": False,
        }
    trace: Spec = {
        "x": x,
        "y": y,
        "name": _short_label(series.name),
        "showlegend": bool(series.name),
        "mode": _MODES.get(series.kind, "markers"),
        "marker": _marker(series.mark, 5 if cloud else 8) | {"opacity": 0.55 if cloud else 1},
        "line": {"color": colour, "dash": "dash" if series.kind == "dashes" else "solid"},
    }
    if series.low is not None and series.high is not None:
        trace["error_y"] = {
            "array": series.high - y,
            "arrayminus": y - series.low,
            "width": 0,
            "thickness": 1,
            "color": colour,
        }
    if series.labels:
        trace.update(
            mode="markers+text",
            text=[_short_label(label, 24) for label in series.labels],
            textposition=_label_positions(series),
            textfont={"size": 11},
            cliponaxis=False,
        )
    if series.ids is not None:
        trace.update(customdata=[[int(line)] for line in series.ids], hovertemplate="Row %{customdata[0]}")
    if series.hover:
        trace.update(hovertext=list(map(literal, series.hover)), hovertemplate="%{hovertext}: %{y}<extra></extra>")
    if series.kind in _OVERLAYS:
        trace.update(marker=_OVERLAYS[series.kind] | {"color": _ACCENT, "line": {"width": 2}}, hoverinfo="skip")
    return trace


def _label_positions(series: Series) -> list[str]:
    """For each label, the side of its point on which it is farthest from other points and earlier labels."""
    points = np.column_stack([series.x, series.y])
    points = points / np.maximum(np.ptp(points, axis=0), 1e-9) / [0.07, 0.04]  # About one label's width and height.
    offsets = {
        f"{up} {along}": np.array([dx, dy])
        for up, dy in (("middle", 0), ("top", 0.8), ("bottom", -0.8))
        for along, dx in (("right", 0.6), ("left", -0.6))
    }
    occupied, sides = list(points), []
    for index, point in enumerate(points):
        others = np.delete(np.array(occupied), index, axis=0)
        clearance = {side: np.abs(others - point - step).max(1).min(initial=1) for side, step in offsets.items()}
        if point[0] > np.quantile([points[:, 0].min(), points[:, 0].max()], 0.75):  # It would run off a narrow chart.
            clearance = {side: free for side, free in clearance.items() if side.endswith("left")}
        sides.append(max(clearance, key=clearance.__getitem__))
        occupied.append(point + offsets[sides[-1]])
    return sides


def _wrap_interval(text: str) -> str:
    """Break an interval over two lines, so that it fits a cell on a phone."""
    return literal(text.replace(" to ", " to\n"))


def _heat(chart: Heat) -> tuple[list[Spec], Spec]:
    cells, is_labelled = chart.placed(), len(chart.x) <= (8 if chart.limit is None else 6)
    height = min(max(100 + 70 * len(chart.y), 300), _TALLEST_HEAT)
    colours = {
        "type": "heatmap",
        "z": chart.grid(),
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "skip",
        "colorscale": list(chart.colours),
        "zmin": chart.span[0],
        "zmax": chart.span[1],
        "showscale": not is_labelled,
        "colorbar": {"tickformat": "~%" if chart.percent else None, "thickness": 12, "outlinewidth": 0},
    }
    # Plotly cannot select a heat map's cells, so an invisible point lies on each, and a click goes to the nearest.
    points = {
        "x": list(cells.column),
        "y": list(cells.line),
        "mode": "markers+text" if is_labelled else "markers",
        "marker": {"size": 4, "color": _CLEAR},
        "text": (cells.text if len(chart.x) <= 3 else cells.text.str.partition("\n")[0]).map(_wrap_interval),
        "textfont": {"color": np.where(cells.dark, "white", "black").tolist(), "size": 11},
        "hovertext": cells.get("hover", cells.y + " taken for " + cells.x + "\n" + cells.text).map(literal),
        "hoverinfo": "text",
        "customdata": [[int(index)] for index in cells.index],
        "unselected": {"textfont": {"color": "black"}},
    }
    is_blank = np.ones((len(chart.x), len(chart.y)), bool)
    is_blank[cells.column, cells.line] = False
    blanks = dict(zip("xy", is_blank.nonzero(), strict=True)) | {"mode": "none", "hoverinfo": "none"}
    x_axis, y_axis = (
        _named_ticks(["<br>→ ".join(_short_label(part, 24) for part in name.split(" → ", 1)) for name in names])
        | {"title": {"text": title, "standoff": 10}}
        for title, names in ((chart.x_title, chart.x), (chart.y_title, chart.y))
    )
    longest = max((min(len(part), 24) for name in chart.y for part in name.split(" → ", 1)), default=0)
    return [colours, points, blanks], {
        "showlegend": False,
        "margin": _MARGIN | {"t": 8, "b": 70, "l": max(_MARGIN["l"], 60 + 6 * longest)},
        "xaxis": x_axis | {"range": [-0.5, len(chart.x) - 0.5]},
        "yaxis": y_axis | {"range": [len(chart.y) - 0.5, -0.5]},
        "height": height,
        "hoverdistance": -1,
        "shapes": [
            {"type": "rect", "x0": x - 0.49, "x1": x + 0.49, "y0": y - 0.49, "y1": y + 0.49, "line": {"color": _ACCENT}}
            for x, y in cells.loc[cells.index == chart.picked, ["column", "line"]].to_numpy()
        ],
    }
