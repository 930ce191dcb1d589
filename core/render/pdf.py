"""Blocks to a PDF, set by Typst. Users' text reaches assets/report.typ only as data, never as markup."""

import atexit
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import typst

from ..errors import Notice, counted
from ..results.blocks import Block, Bullets, Listing, Marked, Notices, PageOne, SideBySide, Text
from ..results.charts import Forest, Heat, Plot
from ..results.figures import shortened
from ..results.scorecard import Scorecard
from .code import TOO_LONG, folded
from .safe_text import LINE, NAME, PROSE, code_point, legible, legible_parts
from .svg import svg

_LINES_IN_A_CHART = 22
_WIDEST_COLUMN, _SHORT_NAME, _LETTERS_IN_A_LINE = 26, 14, 112
_LETTERS_IN_A_CELL = 1_000  # A row is never split, so it has to fit on a page.
_MOST_CODE_LINES = 1_200  # As many as the tallest page that a PDF may have will hold.
# Each letter of a long word is set in a box of its own, at a cost of 2 kB. Scripts that use no spaces are not.
_LONG_WORD = re.compile(f"[^\\s\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7af]{{{NAME},}}")

Item = dict[str, Any]
_NO_FONT = (
    "A letter that no font on this machine has is written as its code point, such as [U+4E2D]. "
    "Install a font for that script."
)


@cache
def _fonts() -> typst.Fonts:
    """The system's fonts and Matplotlib's DejaVu, without its font of last resort, which draws any letter as a box."""
    folder = tempfile.mkdtemp(prefix="evenhand-fonts-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name in ("DejaVuSans", "DejaVuSans-Bold"):
        shutil.copy(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), folder)
    return typst.Fonts(font_paths=[folder])


def _typeset(source: bytes, content: str, dated: date) -> bytes:
    moment = datetime.combine(dated, time(), UTC)
    return typst.compile(
        source,
        sys_inputs={"report": content},
        font_paths=_fonts(),
        pdf_standards=["a-2b"],
        timestamp=moment,
        pdf_tags=False,
    )


def pdf(blocks: Iterable[Block], title: str, auditor: str, dated: date) -> bytes:
    """PDF/A refuses a letter that no font has, where a plain PDF would print a blank box."""
    template = (files("evenhand.assets") / "report.typ").read_bytes()
    items = [_safe(item) for block in blocks for item in _items(block)]

    def content(*more: Item) -> str:
        head = {"title": legible(title, NAME), "auditor": legible(auditor, NAME), "date": dated.isoformat()}
        return json.dumps(head | {"blocks": [*items, *more]}, ensure_ascii=False)

    try:
        return _typeset(template, content(), dated)
    except typst.TypstError:
        report = content({"kind": "note", "text": _NO_FONT})
        missing = {
            letter
            for letter in set(report)
            if not (letter.isascii() and letter.isprintable()) and not _has_glyph(letter, dated)
        }
        if not missing:
            raise
        spelled = re.sub(f"[{re.escape(''.join(missing))}]", code_point, report)
        return _typeset(template, spelled, dated)


def _has_glyph(letter: str, dated: date) -> bool:
    try:
        _typeset(b"#sys.inputs.report", letter, dated)
    except typst.TypstError:
        return False
    return True


def _safe(value: Any, is_prose: bool = False) -> Any:
    """Every text on its way to the template passes here. Charts and code have been made safe in their own ways."""
    match value:
        case str():
            text = legible(value, PROSE if is_prose else LINE, is_prose)
            return _LONG_WORD.sub(lambda word: shortened(word[0], NAME), text)
        case list() | tuple():
            return [_safe(item) for item in value]
        case dict():
            is_prose = value.get("kind") == "paragraph"
            return {key: item if key in ("svg", "lines") else _safe(item, is_prose) for key, item in value.items()}
    return value


def _items(block: Block) -> Iterator[Item]:
    match block:
        case Text("code", text):
            lines = folded(text).split("\n") if len(text) <= PROSE else []
            is_printable = 0 < len(lines) <= _MOST_CODE_LINES
            yield {"kind": "code", "lines": lines} if is_printable else {"kind": "note", "text": TOO_LONG}
        case Text(kind, text):
            yield {"kind": "paragraph" if kind == "warning" else kind, "text": text}
        case Notices(items) if items:  # A reader of the report has no flag to type.
            yield {"kind": "section", "text": counted(len(items), "notice")}
            yield {"kind": "bullets", "items": [Notice.of(item).text for item in items]}
        case Bullets(items):
            yield {"kind": "bullets", "items": list(items)}
        case Listing(shown=shown) if len(shown):
            yield _table(block)
        case SideBySide(charts):
            yield from (item for chart in charts for item in _items(chart))
        case PageOne():
            yield _page_one(block)
        case Forest(title, rows):  # With more lines than fit on a page, it continues in further charts.
            for start in range(0, len(block.labels), _LINES_IN_A_CHART):
                part = replace(block, rows=rows[rows.label.isin(block.labels[start : start + _LINES_IN_A_CHART])])
                yield {"kind": "chart", "caption": f"{title}, continued" if start else title, "svg": svg(part)}
        case Plot(title) | Heat(title):
            yield {"kind": "chart", "caption": title, "svg": svg(block)}


def _page_one(page: PageOne) -> Item:
    summary = page.summary
    return {
        "kind": "summary",
        **{name: getattr(summary, name) for name in ("scope", "opening", "headline", "support")},
        **{name: getattr(summary, name) for name in ("answers", "caveats", "unassessed")},
        "lead": summary.lead and {"verdict": summary.lead.verdict, "reading": summary.lead.reading},
        "picture": summary.picture and next(_items(summary.picture)),
        "scorecard": summary.scorecard and _scorecard(summary.scorecard),
        "opinion": [[heading, {"kind": "paragraph", "text": text}] for heading, text in page.opinion],
        "continued": page.continued,
    }


def _scorecard(card: Scorecard) -> Item:
    lines = [
        {
            "label": line.label,
            "cells": [[cell.standing.name.lower(), cell.standing.label, cell.figure, cell.note] for cell in line.cells],
        }
        for line in card.lines
    ]
    return {"checks": card.checks, "rows": lines, "key": card.key}


def _table(block: Listing) -> Item:
    """A table item, whose caption says when rows are cut. Columns without names get no header."""
    cells, caption = block.shown.iloc[: block.most], block.caption
    if len(cells) < len(block.shown):
        caption += f" These are the first {len(cells):,} of {len(block.shown):,} rows; the JSON has them all."
    rows = [
        [legible_parts(cell.parts if isinstance(cell, Marked) else [str(cell)], _LETTERS_IN_A_CELL) for cell in row]
        for row in np.where(cells.isna(), "", cells.to_numpy(object))
    ]
    names = [legible(name, NAME) for name in cells]
    longest = [
        max(*(sum(map(len, row[column])) for row in rows), *(len(word) + 1 for word in name.split()), 3)
        for column, name in enumerate(names)
    ]
    widths = [(min(size, _WIDEST_COLUMN) if size < 150 else 70) + 3 for size in longest]
    # A narrow first column of names keeps room for them, however wide the others are.
    widths[0] = max(widths[0], sum(widths) * min(widths[0], _SHORT_NAME) // _LETTERS_IN_A_LINE)
    return {
        "kind": "table",
        "caption": caption.strip(),
        "header": [name for name, header in zip(names, cells, strict=True) if isinstance(header, str)],
        "rows": rows,
        "widths": widths,
    }
