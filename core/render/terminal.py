"""Blocks to plain text. Charts are left out."""

from collections.abc import Iterable, Iterator

from ..results.blocks import Block, Bullets, Listing, Notices, Summary, Text
from ..results.figures import VERDICTS

_WIDEST_TABLE = 132


def plain(blocks: Iterable[Block]) -> str:
    return "\n".join(line for block in blocks for line in _lines(block)).strip()


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Text(kind, text):
            yield f"\n{text}" if kind in ("section", "subsection", "lead") else text
        case Notices(items) | Bullets(items):
            yield from ("", *(f"{'Notice:' if isinstance(block, Notices) else '-'} {own}" for own in items))
        case Listing(shown=shown) if len(shown):
            text = shown.to_string(index=False)
            if text.index("\n") > _WIDEST_TABLE:  # It would wrap, so each row is written out.
                rows = ([f"{name}: {cell}" for name, cell in row.items() if cell] for row in shown.to_dict("records"))
                text = "\n".join(f"{first}\n    {'; '.join(rest)}" for first, *rest in rows)
            yield from ("", *filter(None, [block.caption]), text)
        case Summary(headline, facts, findings, key, unassessed):
            yield from (headline, *(f"{name}: {fact}" for name, fact in facts.items()), "")
            yield from (f"{VERDICTS[one.verdict][2:].upper()}  {one.title}\n    {one.sentence}" for one in findings)
            yield from ("", key) if findings else ()
            yield from (f"Not assessed: {reason}" for reason in unassessed)
