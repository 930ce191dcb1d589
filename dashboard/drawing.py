"""Blocks to Streamlit. All text is escaped."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import cycle, takewhile
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import streamlit as st

from evenhand import Audit
from evenhand.dashboard import plots, widgets
from evenhand.dashboard.downloads import download
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.sessions import current
from evenhand.data.output import csv_bytes
from evenhand.errors import Notice
from evenhand.render import html
from evenhand.render.safe_text import PROSE
from evenhand.results.blocks import Block, Bullets, Detail, Listing, Notices, SideBySide, Text
from evenhand.results.charts import Forest, Heat, Plot

MOST_ROWS = 1_000
_CACHE_SIZE = 60
_STATIC = Bullets | Forest | Notices
_RENDERED: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
FOLDS = {
    "groups": "Groups: reference, merging and bands",
    "words": "Your words, for plain findings",
    "inputs": "What the model reads, to learn why",
    "like": "Like with like: controls, segments, time, units, a challenger, subgroups",
    "reading": "Tolerances, weights and reading",
}
FOLD_OF = {  # Where on the Data page a visitor finds the setting that a notice or a step names.
    **dict.fromkeys(["exclude", "missing", "not_missing", "frequency_weights", "encoding"], "reading"),
    **dict.fromkeys(["merge", "bands"], "groups"),
    **dict.fromkeys(["features", "twin_text", "edit", "budget"], "inputs"),
    **dict.fromkeys(["control", "unit", "no_unit"], "like"),
}

_Composed = TypeVar("_Composed")
Pick = Callable[[list[int]], None]
"""Receives the ids of the points or cells that are picked, or the index of a table's row."""


def composed(compose: Callable[..., _Composed], audit: Audit, *choices: Hashable) -> _Composed:
    """`compose(audit, *choices)`, cached until the audit changes. A generator of blocks is returned as a list."""
    state, cache = (audit, audit.results, audit.settings, audit.report.get("lead")), current().composed
    if cache.get("state") != state:
        cache.update(state=state, call=lru_cache(_CACHE_SIZE)(partial(_compose, audit)))
    return cast(_Composed, cache["call"](compose, *choices))


def _compose(audit: Audit, compose: Callable[..., Any], *choices: Hashable) -> Any:
    result = compose(audit, *choices)
    return list(result) if isinstance(result, Iterator) else result


def _render_cached(render: Callable[[Any], Any], block: Any) -> Any:
    """`render(block)`, cached for the lifetime of a table or a chart."""
    if not isinstance(block, Listing | Forest | Plot | Heat):
        return render(block)
    return _RENDERED[block] if block in _RENDERED else _RENDERED.setdefault(block, render(block))


def _markup(block: Block, is_selectable: bool) -> str:
    """The part of a block that takes no input, as HTML. `_widgets` draws the rest below it."""
    match block:
        case Text("code" | "warning"):
            return ""
        case Text("lead", text):
            return f"<p class='eh-lead'>{html.escaped(text, PROSE)}</p>"
        case Text() | Bullets() | Forest():
            return str(_render_cached(html.block_html, block))
        case Notices(items) if items:
            bullets = html.block_html(Bullets([_notice_text(Notice.of(item)) for item in items]))
            state = " open" if block.urgent else ""
            return f"<details{state}><summary>Notices ({len(items)})</summary>{bullets}</details>"
        case Listing(shown=shown) if len(shown) and not (is_selectable and block.selects):
            return str(_render_cached(html.block_html, block))
        case Listing(shown=shown, caption=caption) if len(shown):
            if len(shown) > MOST_ROWS:
                caption += f" The first {MOST_ROWS:,} of {len(shown):,} rows are shown."
            return html.block_html(Text("note", caption)) if caption else ""
        case Plot() | Heat():
            return html.block_html(Text("note", block.title))
    return ""


def _has_widgets(block: Block) -> bool:
    return block.kind in ("code", "warning") if isinstance(block, Text) else not isinstance(block, _STATIC)


def draw(blocks: Iterable[Block], key: str = "", head: Any = None, on_select: Pick | None = None) -> None:
    """Draw blocks. Their opening text goes into `head`, a container above the page's controls, if one is given.

    The browser's time grows with the number of Streamlit elements, so adjacent static blocks share an HTML element.
    """
    blocks = list(blocks)
    if head is not None:
        opening = list(takewhile(lambda block: isinstance(block, Text) and block.kind != "section", blocks))
        with head:
            draw(opening)
        blocks = blocks[len(opening) :]
    markup = ""
    for number, block in enumerate(blocks):
        markup += _markup(block, on_select is not None)
        if _has_widgets(block):
            write(markup)
            markup = ""
            _widgets(block, f"{key} {number}", on_select)
    write(markup)


def picture_first(blocks: Iterable[Block], head: Any) -> list[Block]:
    """Draw the lead sentence and at most one caveat into `head`. Returns the other blocks, the first picture first.

    The caveat is the first warning or, with none, a note that directly follows the lead.
    """
    blocks = list(blocks)
    leads = [block for block in blocks[:1] if _is_text(block, "lead")]
    caveats = [block for block in blocks if _is_text(block, "warning")]
    caveats += [block for block in blocks[len(leads) :][:1] if _is_text(block, "note")]
    with head:
        draw(top := leads + caveats[:1])
    pictures = [block for block in blocks if isinstance(block, Forest | Plot | Heat | SideBySide)][:1]
    return pictures + [block for block in blocks if block not in top + pictures]


def _is_text(block: Block, kind: str) -> bool:
    return isinstance(block, Text) and block.kind == kind


def write(markup: str) -> None:
    """Draw trusted HTML, such as that of `render.html`, in which users' text is already escaped."""
    if markup:
        st.html(f"<div class='eh'>{markup}</div>")


def _widgets(block: Block, key: str, on_select: Pick | None) -> None:
    match block:
        case Text("code", text):
            st.code(text, language=None, wrap_lines=True)
        case Text("warning", text):
            st.warning(markdown(text), icon=":material/warning:")
        case Listing(shown=shown) if len(shown):
            _table(block, f"{key} {block.name}", on_select if block.selects else None)
        case SideBySide(charts, count) if charts:
            for position, (chart, column) in enumerate(zip(charts, cycle(st.columns(count)))):
                with column:
                    draw([chart], f"{key} {position}", on_select=on_select)
        case Detail(parts, title) if title:
            with widgets.fold(title, title) as is_open:
                draw(parts if is_open else [], key, on_select=on_select)
        case Detail(parts):
            draw(parts, key, on_select=on_select)
        case Plot() | Heat():
            _chart(block, key, on_select)


def picker(name: str) -> Pick:
    """A selection callback that stores the first selected id as the choice `name`."""
    workspace = current()
    return lambda ids: workspace.choices.update({name: ids[0]} if ids else {})


def picked_elsewhere(key: str = "") -> None:
    """Clear the selection of every chart and grid but `key`, by changing their widget keys."""
    versions = st.session_state.setdefault("turns", {})
    versions |= {other: version + 1 for other, version in versions.items() if other != key}


def draw_selectable(blocks: Iterable[Block], key: str) -> list[int]:
    """Draw blocks, and return the ids of the points that are selected in their charts. A new chart has none."""
    draw(blocks, key, on_select=lambda _: None)
    names = [f"{chart} {version}" for chart, version in st.session_state.get("turns", {}).items()]
    states = [st.session_state[name] for name in names if name.startswith(f"{key} ") and name in st.session_state]
    return [point for state in states for point in _point_ids(state.selection)]


def _point_ids(selection: Any) -> list[int]:
    return [point["customdata"][0] for point in selection.points if point.get("customdata")]


def _selection_arguments(key: str, read: Callable[[Any], list[int]], on_select: Pick | None) -> dict[str, Any]:
    if on_select is None:
        return {"key": key}
    name = f"{key} {st.session_state.setdefault('turns', {}).setdefault(key, 0)}"

    def on_change() -> None:
        picked_elsewhere(key)
        on_select(read(st.session_state[name].selection))

    return {"key": name, "on_select": on_change}


def _notice_text(notice: Notice) -> str:
    places = {setting: f"Data, under '{FOLDS[fold]}'" for setting, fold in FOLD_OF.items()}
    places |= dict.fromkeys(["max_gap", "allow_proxies"], "Retraining")
    return f"{notice.text} (See {places[notice.setting]}.)" if notice.setting in places else notice.text


def _chart(chart: Plot | Heat, key: str, on_select: Pick | None) -> None:
    config = {"displaylogo": False, "displayModeBar": "hover"}
    figure = _render_cached(partial(plots.figure, is_selectable=on_select is not None), chart)
    selection = _selection_arguments(key, _point_ids, on_select)
    st.plotly_chart(figure, theme=None, config=config, alt=chart.title, **selection)


def _table(block: Listing, key: str, on_select: Pick | None) -> None:
    if on_select:
        _grid(block, key, on_select)
    content = partial(csv_bytes, block.shown if block.data is None else block.data)
    download(f"CSV of {block.name}", content, f"{block.name}.csv", key, type="tertiary")


def _grid(block: Listing, key: str, on_select: Pick) -> None:
    """Draw a selectable grid and, for phones, an HTML table, which can reflow."""
    head = block.shown.head(MOST_ROWS)
    marked = head.copy()
    marked.insert(0, " ", ["▶" if index == block.picked else "" for index in head.index])
    st.dataframe(
        marked,
        hide_index=True,
        selection_mode="single-cell",
        column_config={" ": st.column_config.TextColumn(width=30)},
        alt=block.name,
        **_selection_arguments(key, lambda selection: [head.index[row] for row, _ in selection.cells], on_select),
    )
    write(
        f"<details class='eh-narrow'><summary>Every column</summary>{_render_cached(html.block_html, block)}</details>"
    )
