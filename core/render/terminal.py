"""Blocks to plain text. Charts are left out."""

from collections.abc import Iterable, Iterator

import pandas as pd

from ..results.blocks import Block, Bullets, Detail, Listing, Marked, Notices, Summary, Text
from ..results.findings import Finding
from .safe_text import NAME, legible

_WIDEST_TABLE, _MOST_GROUPS = 132, 12


def plain(blocks: Iterable[Block]) -> str:
    """No text can start a line of its own, or an escape sequence."""
    return "\n".join(legible(line) for block in blocks for line in _lines(block)).strip()


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Text(kind, text):
            yield from ("", text) if kind in ("section", "subsection", "lead") else (text,)
        case Notices(items) | Bullets(items):
            yield from ("", *(f"{'Notice:' if isinstance(block, Notices) else '-'} {item}" for item in items))
        case Listing(shown=shown) if len(shown):
            yield from ("", *filter(None, [block.caption]), *_table(shown))
        case Detail(blocks):
            yield from (line for part in blocks for line in _lines(part))
        case Summary():
            yield from _summary(block)


def _table(shown: pd.DataFrame) -> list[str]:
    shown = shown.map(lambda cell: legible(cell) if isinstance(cell, str | Marked) else cell)
    shown = shown.rename(columns=lambda name: legible(name, NAME))
    lines = shown.to_string(index=False).split("\n")
    if len(lines[0]) <= _WIDEST_TABLE:
        return lines
    # It would wrap, so each row is written out.
    rows = ([f"{name}: {cell}" for name, cell in row.items() if cell] for row in shown.to_dict("records"))
    return [line for first, *rest in rows for line in (first, f"    {'; '.join(rest)}")]


def _label(finding: Finding) -> str:
    return f"{finding.reading[2:].upper()}  {finding.title}"


def _summary(block: Summary) -> Iterator[str]:
    yield from filter(None, [*block.opening, block.headline, block.support, block.lead and _label(block.lead)])
    yield from (*(f"{name}: {text}" for name, text in block.answers), *block.caveats)
    card = block.scorecard and block.scorecard.without_minor_checks().folded(_MOST_GROUPS)
    parts = {
        "Scorecard": [*_table(card.table()), card.key] if card else [],
        "More on the fix": [f"- {text}" for text in block.fix],
        "What to do next": [f"- {step.text}" for step in block.steps],
        "Not assessed": [f"- {reason}" for reason in block.unassessed],
        "How this was measured": [f"{name}: {fact}" for name, fact in block.facts.items()],
    }
    for title, lines in parts.items():
        yield from ("", title, *(f"  {line}" for line in lines)) if lines else ()
