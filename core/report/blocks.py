"""The pieces of a PDF, as the data that assets/report.typ sets. Users' text is only ever data there, never markup."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import pandas as pd

from ..errors import InputError
from ..render.svg import svg
from ..results.charts import Chart, Forest

Block = dict[str, Any]
Blocks = Iterator[Block]
_LINES_IN_A_CHART = 22
_WIDEST_COLUMN = 26


@dataclass(frozen=True)
class Options:
    dated: date
    title: str = "Fairness audit"
    auditor: str = ""
    notes: str = ""
    sections: list[str] | None = None
    include_rows: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.dated, date):
            raise InputError(f"The report's date must be a datetime.date, not {self.dated!r}.")


def text(kind: str, content: str) -> Block:
    """`kind` is section, subsection, lead, paragraph, note or code."""
    return {"kind": kind, "text": content}


def bullets(items: Iterable[str]) -> Block:
    return {"kind": "bullets", "items": list(items)}


def table(frame: pd.DataFrame, caption: str = "", most: int | None = None, header: bool = True) -> Blocks:
    """A table that shows `most` rows at most, and says so when there are more."""
    if frame.empty:
        return
    shown = frame.head(most or len(frame)).astype(object).fillna("").map(str)
    if len(shown) < len(frame):
        caption = f"{caption} These are the first {len(shown):,} of {len(frame):,} rows; the JSON has them all.".strip()
    longest = [max(*map(len, shown[name]), *(len(word) + 1 for word in str(name).split()), 3) for name in shown]
    yield {
        "kind": "table",
        "caption": caption,
        "header": list(map(str, shown.columns)) if header else [],
        "rows": shown.to_numpy().tolist(),
        "widths": [(min(size, _WIDEST_COLUMN) if size < 150 else 70) + 3 for size in longest],
    }


def chart(content: Chart) -> Blocks:
    """A forest with more lines than fit on a page continues in further charts."""
    parts = [content]
    if isinstance(content, Forest):
        labels = content.labels
        pages = [labels[start : start + _LINES_IN_A_CHART] for start in range(0, len(labels), _LINES_IN_A_CHART)]
        parts = [replace(content, rows=content.rows[content.rows.label.isin(page)]) for page in pages]
    for number, part in enumerate(parts):
        yield {"kind": "chart", "caption": part.title + (", continued" if number else ""), "svg": svg(part)}
