"""Blocks to HTML, for a notebook. The dashboard takes its prose, tables and interval charts from here too.

Both reflow to any width, so that no label overlaps and no column is cut off. All text is escaped.
"""

import base64
from collections.abc import Iterable
from dataclasses import replace
from html import escape
from importlib.resources import files

import numpy as np
import pandas as pd

from ..errors import Notice
from ..results.blocks import Block, Bullets, Detail, Listing, Marked, Notices, PageOne, SideBySide, Summary, Text
from ..results.charts import Forest, Heat, Mark, Plot
from ..results.figures import decimal, estimate, percent, points, shortened
from ..results.findings import Finding
from ..results.glossary import MEANINGS
from ..results.scorecard import Cell, Scorecard
from .code import TOO_LONG, folded
from .safe_text import LINE, NAME, PROSE, legible, legible_parts, spelled

STYLE = (files("evenhand.assets") / "blocks.css").read_text(encoding="utf-8")
_TAGS = {"section": "h3", "subsection": "h3", "lead": "h4"}
MOST_GROUPS = 8
_MOST_ROWS, _VISIBLE_ROWS = 200, 12
_PROSE = 60


def document(blocks: Iterable[Block]) -> str:
    return f"<style>{STYLE}</style><div class='evenhand'>{''.join(map(block_html, blocks))}</div>"


def escaped(text: object, most: int = LINE) -> str:
    """Every text on its way into the markup passes here."""
    return escape(legible(text, most, lines=True))


def _tag(name: str, text: object, kind: str = "", most: int = LINE) -> str:
    attribute = f" class={kind!r}" if kind else ""
    return f"<{name}{attribute}>{escaped(text, most)}</{name}>"


def _code(text: str) -> str:
    """A browser wraps it without harm, so it is folded only to write its control characters as escapes."""
    text = text if len(text) > PROSE or spelled(text) == text.replace("\t", "") else folded(text)
    return _tag("pre", text, most=PROSE) if len(text) <= PROSE else _tag("p", TOO_LONG, "eh-note")


def _bullets(items: Iterable[str]) -> str:
    return f"<ul>{''.join(_tag('li', item) for item in items)}</ul>"


def block_html(block: Block) -> str:
    """One block, without the style."""
    match block:
        case Text("code", text):
            return _code(text)
        case Text(kind, text):
            css_class = "eh-note" if kind == "note" else ""
            return _tag(_TAGS.get(kind, "p"), text, css_class, PROSE if kind == "paragraph" else LINE)
        case Notices(items) if items:
            return f"<details><summary>Notices ({len(items)})</summary>{_bullets(map(_for_python, items))}</details>"
        case Bullets(items):
            return _bullets(items)
        case Listing():
            return table(block)
        case SideBySide(parts) | Detail(parts):
            return "".join(map(block_html, parts))
        case Summary():
            steps = _bullets(_for_python(step.text) for step in block.steps)
            card = block.scorecard and block.scorecard.folded(MOST_GROUPS)
            next_steps = _tag("h3", "What to do next") + steps if block.steps else ""
            return _summary(replace(block, scorecard=card)) + next_steps + summary_details(block)
        case PageOne(summary, opinion, _):
            return _summary(summary) + "".join(_labelled(*part) for part in opinion)
        case Forest():
            return _forest(block)
        case Plot() | Heat():
            from .svg import svg

            source = f"data:image/svg+xml;base64,{base64.b64encode(svg(block).encode()).decode()}"
            return f"{_tag('p', block.title, 'eh-note')}<img alt='{escaped(block.title)}' src='{source}'>"
    return ""


def _for_python(text: str) -> str:
    notice = Notice.of(text)
    return f"{notice.text[:-1]} ({notice.setting}=)." if notice.setting else notice.text


def _verdict(finding: Finding) -> str:
    meaning = escaped(MEANINGS.get(finding.metric, ""))
    name = f"<abbr title='{meaning}'>{escaped(finding.title)}</abbr>"
    return f"{_tag('b', finding.reading, f'eh-{finding.verdict}')} <span class='eh-note'>{name}</span>"


def _labelled(label: str, text: str) -> str:
    return f"<p>{_tag('b', f'{label}.', most=NAME)} {escaped(text)}</p>"


def lead(block: Summary) -> str:
    """The headline, with what comes before it and the words under it."""
    opening = "".join(_tag("p", text, "eh-opening") for text in block.opening)
    support = f"<p>{escaped(block.support)} {_verdict(block.lead) if block.lead else ''}</p>"
    return opening + _tag("p", block.headline, "eh-headline") + support


def answers(block: Summary) -> str:
    """The answers to the user's questions, the caveats, and what was not assessed."""
    parts = [_labelled(*answer) for answer in block.answers] + [_tag("p", caveat) for caveat in block.caveats]
    return "".join(parts) + (_labelled("Not assessed", " ".join(block.unassessed)) if block.unassessed else "")


def summary_details(block: Summary) -> str:
    """What a client need not read."""
    fix = _tag("h3", "More on the fix") + _bullets(block.fix) if block.fix else ""
    facts = _bullets(f"{name}: {fact}" for name, fact in block.facts.items())
    audited = _tag("p", f"Audited: {block.facts['Audited']}.", "eh-note")
    return f"{audited}{fix}<details><summary>How this was measured</summary>{facts}</details>"


def _summary(block: Summary) -> str:
    picture = block_html(block.picture) if block.picture else ""
    card = scorecard(block.scorecard) if block.scorecard else ""
    return _tag("p", block.scope) + lead(block) + picture + card + answers(block)


def scorecard(card: Scorecard, name: str = "") -> str:
    """With a `name`, a cell that has evidence is a button, whose value is that name, its line and its column."""

    def written(cell: Cell, value: str) -> str:
        parts = [
            _tag("b", cell.standing.label),
            escaped(cell.figure, NAME),
            cell.note and _tag("small", cell.note, most=NAME),
        ]
        content = " ".join(filter(None, parts))
        content = f"<button type='button' value='{value}'>{content}</button>" if name and cell.source else content
        return f"<td class='eh-is-{cell.standing.name.lower()}' title='{escaped(cell.estimate, NAME)}'>{content}</td>"

    head = "".join(f"<th scope='col'>{escaped(check, NAME)}</th>" for check in card.checks)
    body = "".join(
        f"<tr><th scope='row'>{escaped(line.label, NAME)}</th>"
        + "".join(written(cell, f"{name} {row} {column}") for column, cell in enumerate(line.cells))
        + "</tr>"
        for row, line in enumerate(card.lines)
    )
    table = f"<table><thead><tr><td></td>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f"<div class='eh-scorecard' tabindex='0'>{table}</div>{_tag('p', card.key, 'eh-note', NAME)}"


def _cell(cell: object) -> str:
    parts = legible_parts(cell.parts if isinstance(cell, Marked) else [str(cell)])
    return "".join(_tag("mark", part) if place % 2 else escaped(part) for place, part in enumerate(parts))


def table(block: Listing, most: int = _MOST_ROWS) -> str:
    """In a narrow place, each row becomes a card."""
    shown = block.shown.head(most)
    names = [escaped(name, NAME) if isinstance(name, str) else "" for name in shown]
    cells = [["" if pd.isna(cell) else cell for cell in row] for row in shown.to_numpy(object).tolist()]
    opens = [
        f"<td data-name='{name}'{' data-prose' if any(len(str(row[column])) > _PROSE for row in cells) else ''}>"
        for column, name in enumerate(names)
    ]
    body = "".join(
        f"<tr>{''.join(f'{start}{_cell(cell)}</td>' for start, cell in zip(opens, row, strict=True))}</tr>"
        for row in cells
    )
    head = f"<thead><tr>{''.join(f'<th>{name}</th>' for name in names)}</tr></thead>" if any(names) else ""
    cut = f" The first {len(shown):,} of {len(block.shown):,} rows are shown." if len(shown) < len(block.shown) else ""
    caption = _tag("p", block.caption + cut, "eh-note") if block.caption or cut else ""
    scrolls = " eh-scrolls" if len(shown) > _VISIBLE_ROWS else ""
    return f"{caption}<div class='eh-table{scrolls}' tabindex='0'><table>{head}<tbody>{body}</tbody></table></div>"


def _dot(mark: Mark, place: str = "") -> str:
    return f"<i class='eh-dot eh-shape-{mark.shape}' style='background:{mark.colour};{place}'></i>"


def _forest(chart: Forest) -> str:
    """Each label has a line of its own above its estimates, and the panels wrap."""
    marks = dict(zip(chart.rows.series, chart.rows.mark, strict=True)) if chart.series else {}
    legend = "".join(f"<span>{_dot(mark)} {escaped(name, NAME)}</span>" for name, mark in marks.items())
    unit = ", in percentage points" if chart.in_points else ""
    legend += f"<span>Dot: the estimate{unit}. Bar: its 95% interval.</span>"
    shared = _ticks(chart.rows, chart.band) if chart.has_one_scale else None
    panels = "".join(
        _panel(chart, name, _lines(rows), _ticks(rows, chart.band) if shared is None else shared)
        for name, rows in chart.panels()
    )
    return (
        f"<figure class='eh-forest'>{_tag('figcaption', chart.title)}"
        f"<div class='eh-panels'>{panels}</div><div class='eh-legend eh-note'>{legend}</div></figure>"
    )


def _lines(rows: pd.DataFrame) -> list[dict]:
    """A panel's rows as dicts, from the top down. `to_dict` would build a Series for each column."""
    names = rows.columns.tolist()
    return sorted((dict(zip(names, row, strict=True)) for row in rows.to_numpy(object)), key=lambda row: row["y"])


def _ticks(rows: pd.DataFrame, band: tuple[float, float] | None) -> np.ndarray:
    """At most six round numbers that enclose the intervals, the band and 0."""
    ends = np.r_[rows.value, rows.low, rows.high, band or (), 0, 1e-3].astype(float)
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    unit = 10 ** np.floor(np.log10((high - low) / 5))
    spans = ((np.floor(low / step), np.ceil(high / step), step) for step in unit * np.array([1, 2, 2.5, 5, 10, 20]))
    return next(np.arange(first, last + 1) * step for first, last, step in spans if last - first <= 5)


def _has_reference_line(row: dict) -> bool:
    return bool(row["reference"]) and not np.isnan(row["value"])


def _panel(chart: Forest, name: str, rows: list[dict], ticks: np.ndarray) -> str:
    def at(value: float) -> str:
        return f"left:{100 * (value - ticks[0]) / np.ptp(ticks):.2f}%"

    def span(low: float, high: float) -> str:
        return f"{at(low)};width:{100 * (high - low) / np.ptp(ticks):.2f}%"

    behind = f"<i class='eh-band' style='{span(*chart.band)}'></i>" if chart.band else ""
    behind += "".join(f"<i class='eh-rule' style='{at(row['value'])}'></i>" for row in rows if _has_reference_line(row))
    lines, last = [_tag("b", name)] if name else [], None
    for row in rows:
        full = estimate(row, points if chart.in_points else percent if chart.percent else decimal)
        label = (
            shortened(row["label"], 90) + (" (reference)" if row["reference"] else "") if row["label"] != last else ""
        )
        last, mark, drawn = row["label"], row["mark"], ""
        if not np.isnan(row["value"]):
            low, high = (
                ticks[end] if np.isnan(limit) else limit for end, limit in ((0, row["low"]), (-1, row["high"]))
            )
            drawn = f"<i class='eh-bar' style='background:{mark.colour};{span(low, high)}'></i>"
            drawn += _dot(mark, at(row["value"]))
        lines.append(
            f"<div class='eh-line'>{_tag('span', label)}{_tag('span', row.get('text') or full, 'eh-note')}</div>"
            f"<div class='eh-track' title='{full}'>{behind}{drawn}</div>"
        )
    unit = "" if chart.in_points else "%"
    names = (
        f"{round(100 * tick, 6) + 0:g}{unit}" if chart.percent else f"{round(tick, 6) + 0:,.12g}" for tick in ticks
    )
    axis = "".join(f"<span style='{at(tick)}'>{text}</span>" for tick, text in zip(ticks, names, strict=True))
    return f"<div class='eh-panel'>{''.join(lines)}<div class='eh-axis eh-note'>{axis}</div></div>"
