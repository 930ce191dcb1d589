"""The report's charts, drawn with Plotly."""

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from evenhand.dashboard.escaping import plotly as literal
from evenhand.report.charts import GREY, Chart, Forest, Heat, Mark, Plot, Series
from evenhand.report.figures import shortened

_SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross")
_MODES = {"line": "lines", "dashes": "lines", "joined": "lines+markers"}
_OVERLAYS = {"crosses": {"symbol": "x-thin-open", "size": 11}, "ring": {"symbol": "circle-open", "size": 22}}
_ACCENT = "#D81B60"
_MOST_ARROWS = 60


def figure(chart: Chart) -> go.Figure:
    drawn = _forest(chart) if isinstance(chart, Forest) else _plot(chart) if isinstance(chart, Plot) else _heat(chart)
    legend = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "itemsizing": "constant"}
    return drawn.update_layout(margin={"t": 28, "b": 10, "l": 10, "r": 10}, legend=legend)


def _short(text: object, most: int = 44) -> str:
    return literal(shortened(text, most))


def _marker(mark: Mark, size: int) -> dict[str, object]:
    return {"color": mark.colour, "symbol": _SHAPES[mark.shape], "size": size}


def _forest(chart: Forest) -> go.Figure:
    panels, number = chart.panels(), ".1%" if chart.percent else ".3f"
    drawn = make_subplots(
        1, len(panels), shared_yaxes=True, subplot_titles=[name for name, _ in panels], horizontal_spacing=0.04
    )
    for column, (_, rows) in enumerate(panels, 1):
        for (series, mark), own in rows.groupby(["series", "mark"], sort=False):
            errors = {
                "array": own.high - own.value,
                "arrayminus": own.value - own.low,
                "color": mark.colour,
                "width": 0,
            }
            hover = (
                f"%{{text}}: %{{x:{number}}} (%{{customdata[0]:{number}}} to "
                f"%{{customdata[1]:{number}}})<extra></extra>"
            )
            drawn.add_scatter(
                x=own.value,
                y=own.y,
                mode="markers",
                marker=_marker(mark, 9),
                error_x=errors,
                name=series,
                showlegend=bool(series) and column == 1,
                text=own.label.map(literal),
                customdata=own[["low", "high"]],
                hovertemplate=hover,
                row=1,
                col=column,
            )
        for y in rows.y[rows.value.isna()]:
            across = "x domain" if column == 1 else f"x{column} domain"
            drawn.add_annotation(
                text="undefined", x=0.5, y=y, xref=across, yref="y", showarrow=False, font={"color": GREY}
            )
    if chart.band:
        drawn.add_vrect(*chart.band, fillcolor=GREY, opacity=0.18, line_width=0)
    lines = len(chart.labels)
    drawn.update_annotations(font_size=13)
    drawn.update_xaxes(
        tickformat="~%" if chart.percent else None, showgrid=True, zeroline=bool(chart.band), fixedrange=True
    )
    drawn.update_yaxes(
        tickvals=list(range(lines)),
        ticktext=[_short(label, 60) for label in chart.labels],
        range=[lines - 0.5, -0.5],
        zeroline=False,
        showgrid=False,
        fixedrange=True,
    )
    return drawn.update_layout(height=80 + (40 + 40 * lines if chart.series else 30 * lines))


def _plot(chart: Plot) -> go.Figure:
    drawn = go.Figure([_trace(series) for series in chart.series if series.kind != "arrows"])
    for series in (series for series in chart.series if series.kind == "arrows"):
        ends = np.asarray(series.high)[:_MOST_ARROWS]
        for x, y, end in zip(series.x, series.y, ends, strict=False):
            drawn.add_annotation(
                x=x, y=end, ax=x, ay=y, axref="x", ayref="y", text="", arrowhead=2, arrowwidth=1.8, arrowcolor=_ACCENT
            )
        drawn.add_scatter(
            x=list(series.x)[:_MOST_ARROWS], y=ends, mode="markers", opacity=0, showlegend=False, hoverinfo="skip"
        )
    drawn.update_xaxes(
        title=_short(chart.x_title, 90), tickformat="~%" if "x" in chart.percent else None, zeroline=False
    )
    drawn.update_yaxes(
        title=_short(chart.y_title, 60), tickformat="~%" if "y" in chart.percent else None, zeroline=False
    )
    drawn.update_yaxes(hoverformat=".1%" if "y" in chart.percent else ".3f")
    if chart.ticks:
        drawn.update_xaxes(tickvals=list(chart.ticks), ticktext=list(chart.ticks.values()))
    clouds = any(series.kind == "cloud" for series in chart.series)
    height = (
        560 if any(series.labels for series in chart.series) else 460 if any(own.ids for own in chart.series) else 380
    )
    # Streamlit ignores clicks while dragging selects, so only clouds are selected by a box.
    return drawn.update_layout(height=height, dragmode="select" if clouds else "zoom")


def _trace(series: Series) -> go.Scatter:
    if series.kind == "band":
        outline = {"x": np.r_[series.x, np.flip(series.x)], "y": np.r_[series.high, np.flip(np.asarray(series.low))]}
        return go.Scatter(
            **outline,
            mode="none",
            fill="toself",
            fillcolor=series.mark.colour,
            opacity=0.18,
            hoverinfo="skip",
            showlegend=False,
        )
    trace = go.Scatter(
        x=list(series.x),
        y=list(series.y),
        name=_short(series.name),
        showlegend=bool(series.name),
        mode=_MODES.get(series.kind, "markers"),
        marker=_marker(series.mark, 5 if series.kind == "cloud" else 8)
        | {"opacity": 0.55 if series.kind == "cloud" else 1},
        line={"color": series.mark.colour, "dash": "dash" if series.kind == "dashes" else "solid"},
    )
    if series.low is not None and series.high is not None:
        y = np.asarray(series.y)
        trace.error_y = {
            "array": series.high - y,
            "arrayminus": y - series.low,
            "width": 0,
            "thickness": 1,
            "color": series.mark.colour,
        }
    if series.labels:
        trace.update(
            mode="markers+text",
            text=[_short(label, 24) for label in series.labels],
            textposition=_sides(series),
            textfont_size=11,
            cliponaxis=False,
        )
    if series.ids is not None:
        trace.update(customdata=[[int(line)] for line in series.ids], hovertemplate="Row %{customdata[0]}")
    if series.hover:
        trace.update(hovertext=list(map(literal, series.hover)), hovertemplate="%{hovertext}: %{y}<extra></extra>")
    if series.kind in _OVERLAYS:
        trace.update(marker=_OVERLAYS[series.kind] | {"color": _ACCENT, "line_width": 2}, hoverinfo="skip")
    return trace


def _sides(series: Series) -> list[str]:
    """For each label, the side of its point on which it is farthest from other points and earlier labels."""
    points = np.column_stack([series.x, series.y])
    points = points / np.maximum(np.ptp(points, axis=0), 1e-9) / [0.07, 0.04]  # About one label's width and height.
    offsets = {
        f"{up} {along}": np.array([dx, dy])
        for up, dy in (("middle", 0), ("top", 0.8), ("bottom", -0.8))
        for along, dx in (("right", 0.6), ("left", -0.6))
    }
    taken, sides = list(points), []
    for own, point in enumerate(points):
        others = np.delete(np.array(taken), own, axis=0)
        room = {side: np.abs(others - point - step).max(1).min(initial=1) for side, step in offsets.items()}
        sides.append(max(room, key=room.__getitem__))
        taken.append(point + offsets[sides[-1]])
    return sides


def _heat(chart: Heat) -> go.Figure:
    cells, few = chart.placed(), len(chart.x) <= (8 if chart.limit is None else 6)
    height = min(max(130 + 70 * len(chart.y), 300), 720)
    scale = {
        "colorscale": list(chart.colours),
        "zmin": chart.span[0],
        "zmax": chart.span[1],
        "colorbar": {"tickformat": "~%" if chart.percent else None, "thickness": 12},
    }
    drawn = go.Figure(go.Heatmap(z=chart.grid(), xgap=2, ygap=2, hoverinfo="skip", **scale))
    # Plotly cannot select a heat map's cells, so an invisible point lies on each.
    drawn.add_scatter(
        x=list(cells.column),
        y=list(cells.line),
        mode="markers+text" if few else "markers",
        marker={"symbol": "square", "size": (height - 130) / len(chart.y), "color": "rgba(0,0,0,0)"},
        text=cells.text.map(literal),
        textfont={"color": np.where(cells.dark, "white", "black").tolist()},
        hovertext=cells.get("hover", cells.y + " taken for " + cells.x + "\n" + cells.text).map(literal),
        hoverinfo="text",
        customdata=[[int(index)] for index in cells.index],
        unselected={"textfont": {"color": "black"}},
    )
    for update, title, names in (
        (drawn.update_xaxes, chart.x_title, chart.x),
        (drawn.update_yaxes, chart.y_title, chart.y),
    ):
        update(
            title=title,
            tickvals=list(range(len(names))),
            ticktext=["<br>→ ".join(_short(part, 24) for part in name.split(" → ", 1)) for name in names],
            showgrid=False,
            zeroline=False,
            fixedrange=True,
        )
    drawn.update_xaxes(range=[-0.5, len(chart.x) - 0.5])
    return drawn.update_yaxes(range=[len(chart.y) - 0.5, -0.5]).update_layout(height=height, hoverdistance=60)
