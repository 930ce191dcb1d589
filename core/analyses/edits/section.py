"""Real edits in the report."""

from ...results.blocks import Block, Blocks, Detail, Text
from ...results.words import opened
from ..base import Audited
from .blocks import moves, opening_blocks, shift_chart, shift_table, view_findings, views
from .name_blocks import has_names, name_blocks
from .row_blocks import largest_blocks, pair_blocks


def edit_section(audit: Audited, include_rows: bool) -> Blocks:
    """The body has the charts of the first two edits, and the largest single edits of each."""
    said: list[Block] = []
    for number, (view, title) in enumerate(views(audit).items()):
        if not view_findings(audit, view):
            yield from (Text("subsection", opened(title)), *pair_blocks(audit, view)) if moves(audit, view) else ()
            continue
        opening = [block for block in opening_blocks(audit, view) if block not in said]
        said += opening[2:]
        yield from (Text("subsection", opened(title)), *opening)
        chart = shift_chart(audit, view, 6)
        yield chart if number < 2 else Detail([chart])
        yield from largest_blocks(audit, view, include_rows, 3)
        yield Detail([shift_table(audit, view), *pair_blocks(audit, view)])
        if has_names(audit, view) and view != ("names", "gender"):
            yield Detail(list(name_blocks(audit, view)))
