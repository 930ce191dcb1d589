"""Blocks to plain text. Charts are left out."""

from collections.abc import Iterable, Iterator

from ..results.blocks import Block, Bullets, Detail, Listing, Notices, Summary, Text
from ..results.findings import Finding
from ..results.glossary import KEY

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
        case Detail(blocks):
            yield from (line for own in blocks for line in _lines(own))
        case Summary():
            yield from _summary(block)


def _label(finding: Finding) -> str:
    return f"{finding.reading[2:].upper()}  {finding.title}"


def _summary(block: Summary) -> Iterator[str]:
    yield from filter(None, [block.headline, block.support, block.lead and _label(block.lead), *block.caveats])
    parts = {
        "What a fix would cost": [*block.fix[:1], *(f"- {text}" for text in block.fix[1:])],
        "What to do next": [f"- {step.text}" for step in block.steps],
        "Also found": [line for one in block.others for line in (one.sentence, f"    {_label(one)}")],
        "Not assessed": [f"- {reason}" for reason in block.unassessed],
        "How this was measured": [f"{name}: {fact}" for name, fact in block.facts.items()],
    }
    for title, lines in parts.items():
        yield from ("", title, *(f"  {line}" for line in lines)) if lines else ()
    yield from (f"  {block.tally} {KEY}",) if block.tally else ()
