"""Blocks to Streamlit. All text is escaped."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import cycle
from typing import Any

import streamlit as st

from evenhand.dashboard import plots
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.workspace import current
from evenhand.data.output import csv_bytes
from evenhand.errors import Notice
from evenhand.results.blocks import Beside, Block, Bullets, Listing, Notices, Summary, Text
from evenhand.results.charts import Chart, Forest, Heat, Plot
from evenhand.results.figures import VERDICTS

MOST_ROWS = 1_000
_FIRST_FINDINGS = 5
_COLOURS = {"flagged": "red", "inconclusive": "orange", "clear": "green", "not_applicable": "gray"}
_CONTROLS = {  # Where a visitor finds the setting that a notice names.
    "missing": "Data, under Tolerances, weights and reading",
    "frequency_weights": "Data, under Tolerances, weights and reading",
    "encoding": "Data, under Tolerances, weights and reading",
    "merge": "Data, under Who is compared",
    "bands": "Data, under Who is compared",
    "max_gap": "Retraining",
}
_KINDS = {"csv": "text/csv"} | {kind: f"application/{kind}" for kind in ("pdf", "json", "toml")}

Pick = Callable[[list[int]], None]
"""Receives the ids of the points or cells that are picked, or the index of a table's row."""


def draw(blocks: Iterable[Block], key: str = "", head: Any = None, on_select: Pick | None = None) -> None:
    """The text that the blocks open with goes into `head`, a container above the page's controls."""
    for number, block in enumerate(blocks):
        head = head if isinstance(block, Text) else None
        match block:
            case Text("code", text):
                st.code(text, language=None, wrap_lines=True)
            case Text(kind, text):
                _text(head or st, kind, markdown(text))
            case Notices(items) if items:
                with st.expander(f"Notices ({len(items)})", expanded=block.urgent, icon=":material/info:"):
                    draw([Bullets([_worded(Notice.of(own)) for own in items])])
            case Bullets(items):
                st.markdown("\n".join(f"- {markdown(own)}" for own in items))
            case Listing():
                _table(block, f"{key} {block.name}", on_select if block.selects else None)
            case Beside(charts, count) if charts:
                for place, (chart, column) in enumerate(zip(charts, cycle(st.columns(count)))):
                    with column:
                        draw([chart], f"{key} {number} {place}", on_select=on_select)
            case Summary():
                _summary(block)
            case Forest() | Plot() | Heat():
                _chart(block, f"{key} {number}", on_select)


def picker(name: str) -> Pick:
    """It keeps the first thing picked as the choice `name`."""
    choices = current().choices
    return lambda ids: choices.update({name: ids[0]} if ids else {})


def _text(place: Any, kind: str, text: str) -> None:
    if kind in ("section", "subsection"):
        place.subheader(text, anchor=False)
    elif kind == "warning":
        place.warning(text, icon=":material/warning:")
    else:
        (place.caption if kind == "note" else place.markdown)(f"**{text}**" if kind == "lead" else text)


def _worded(notice: Notice) -> str:
    return f"{notice.text} (See {_CONTROLS[notice.setting]}.)" if notice.setting in _CONTROLS else notice.text


def _summary(block: Summary) -> None:
    facts = " ".join(f"{name}: {fact.rstrip('.')}." for name, fact in block.facts.items())
    draw([Text("lead", block.headline), Text("note", f"{facts} {block.key}")])
    first, more = st.container(border=True), len(block.findings) - _FIRST_FINDINGS
    rest = st.expander(f"More verdicts ({more})") if more > 0 else first
    for number, one in enumerate(block.findings):
        badge = f":{_COLOURS[one.verdict]}-badge[{VERDICTS[one.verdict]}]"
        (first if number < _FIRST_FINDINGS else rest).markdown(
            f"{badge} **{markdown(one.title)}**  \n{markdown(one.sentence)}"
        )
    if block.unassessed:
        with st.expander(f"What could not be assessed ({len(block.unassessed)})"):
            draw([Bullets(block.unassessed)])


def _chart(chart: Chart, key: str, on_select: Pick | None) -> None:
    def picked() -> None:
        assert on_select is not None
        on_select(
            [point["customdata"][0] for point in st.session_state[key].selection.points if point.get("customdata")]
        )

    st.caption(markdown(chart.title))
    config = {"displaylogo": False, "displayModeBar": "hover"}
    st.plotly_chart(
        plots.figure(chart), key=key, on_select=picked if on_select else "ignore", config=config, alt=chart.title
    )


def _table(block: Listing, key: str, on_select: Pick | None) -> None:
    head = block.shown.head(MOST_ROWS)

    def picked() -> None:
        assert on_select is not None
        on_select([head.index[row] for row, _ in st.session_state[key].selection.cells])

    if block.caption:
        st.caption(markdown(block.caption))
    prose = [column for column in head if head[column].astype("str").str.len().mean() > 90]
    st.dataframe(
        head,
        hide_index=True,
        key=key,
        on_select=picked if on_select else "ignore",
        selection_mode="single-cell",
        row_height=84 if prose else None,
        column_config={column: st.column_config.TextColumn(width=640) for column in prose},
        alt=block.name,
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        content = partial(csv_bytes, block.shown if block.data is None else block.data)
        # Streamlit drops a file that is made on the click at the next reruns, which a progress bar keeps causing.
        download(
            "CSV",
            content() if current().is_working else content,
            f"{block.name}.csv",
            key=f"csv.{key}",
            type="tertiary",
        )
        if len(head) < len(block.shown):
            st.caption(f"The first {len(head):,} of {len(block.shown):,} rows are shown; the download has all.")


def download(label: str, content: Any, name: str, **style: Any) -> None:
    kind = _KINDS.get(name.rpartition(".")[2], "application/zip")
    st.download_button(label, content, name, kind, on_click="ignore", icon=":material/download:", **style)
