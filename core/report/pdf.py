"""The report's blocks, in order: summary, evidence, what was tried, limits, sign-off, and an appendix."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

import pandas as pd

from ..analyses import registered
from ..analyses.base import Audited, Section
from ..errors import InputError, listing
from ..render.page import page
from ..render.pdf import pdf
from ..results.blocks import Block, Blocks, Bullets, Detail, Listing, Notices, PageOne, SideBySide, Summary, Text
from ..results.charts import Forest, Heat, Plot
from ..results.figures import metric_name
from ..results.glossary import MEANINGS, TERMS
from .annotations import check_annotations, comment_blocks
from .page_one import count_words, page_one
from .record import limits, record
from .summary import summary

SECTIONS: dict[str, Section] = {
    key: section for analysis in registered().values() for key, section in analysis.sections.items()
}
_PARTS = {"evidence": "Evidence", "tried": "What was tried"}
_SIGN_OFF = Text("signature", "I have reviewed this report, its data and its limits.")


@dataclass(frozen=True)
class Cover:
    """The keywords of `Audit.to_pdf` and `Audit.to_hiring_summary`."""

    dated: date
    title: str = "Fairness audit"
    auditor: str = ""
    notes: str = ""
    conclusion: str = ""
    recommendations: str = ""
    lead: str = ""
    comments: Mapping[str, str] = field(default_factory=dict)
    sections: list[str] | None = None
    include_rows: bool = False
    tool: str = ""
    distribution_date: date | str = ""
    data_source: str = ""
    omission_reason: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.dated, date):
            raise InputError(f"The report's date must be a datetime.date, not {self.dated!r}.")


def possible_sections(audit: Audited) -> list[str]:
    return [key for key, section in SECTIONS.items() if any(name.endswith(section.table) for name in audit.tables)]


def report_blocks(audit: Audited, cover: Cover) -> list[Block]:
    chosen = list(SECTIONS) if cover.sections is None else cover.sections
    if unknown := set(chosen) - set(SECTIONS):
        raise InputError(f"The report has no section {listing(unknown)}. Choose among {listing(SECTIONS, 20)}.")
    parts: dict[str, list[Block]] = {"evidence": [], "tried": [], "appendix": []}
    for section in (SECTIONS[key] for key in possible_sections(audit) if key in chosen):
        blocks = [Text("section", section.title), *section.blocks(audit, cover.include_rows)]
        body, detail = ([], blocks) if section.part == "appendix" else _split_detail(blocks)
        parts[section.part] += body
        parts["appendix"] += detail
    check_annotations(audit)
    overview = summary(audit)
    parts["evidence"][:0] = _overview(overview)
    if (fix := [Text("paragraph", text) for text in overview.fix]) and fix[0] not in parts["tried"]:
        parts["tried"] += fix  # Leaving out a fix's section does not hide its drawbacks.
    blocks = [*first_page(overview, cover), *_notes(cover), Text("part", "Auditor's comments"), *comment_blocks(audit)]
    for name, title in _PARTS.items():
        blocks += [Text("part", title), *parts[name]]
    left_out = [SECTIONS[key].title for key in possible_sections(audit) if key not in chosen]
    return _assembled([*blocks, *limits(audit, left_out)], parts["appendix"], record(audit))


def first_page(overview: Summary, cover: Cover) -> Blocks:
    return page_one(overview, _opinion(cover), count_words(cover.title, cover.auditor))


def _opinion(cover: Cover) -> list[tuple[str, str]]:
    texts = {"Auditor's conclusion": cover.conclusion, "Recommendations": cover.recommendations}
    return [(heading, text.strip()) for heading, text in texts.items() if text.strip()]


def _overview(overview: Summary) -> Blocks:
    """What page one has no room for. The auditor cannot leave it out."""
    yield Text("section", "What was measured")
    yield Listing("facts", pd.DataFrame(list(overview.facts.items()), dtype=object))
    if card := overview.scorecard:
        yield Text("section", "The scorecard in full")
        yield Listing("scorecard", card.table(with_intervals=True), caption=card.key)


def signed(blocks: list[Block], record: list[Block], cover: Cover) -> bytes:
    """Any other blocks as a report: their body, the sign-off, and an appendix that ends in the `record`."""
    body, detail = _split_detail(blocks)
    opinion = [block for name, text in _opinion(cover) for block in (Text("section", name), Text("paragraph", text))]
    return typeset(_assembled([*body, *opinion, *_notes(cover)], detail, record), cover)


def _assembled(body: list[Block], detail: list[Block], record: Iterable[Block]) -> list[Block]:
    blocks = list(_unfolded([*body, _SIGN_OFF, Text("appendix", "Appendix"), *detail]))
    return _tidied([*blocks, *_glossary(blocks), *record])


def typeset(blocks: list[Block], cover: Cover, as_html: bool = False) -> bytes:
    return (page if as_html else pdf)(blocks, cover.title, cover.auditor, cover.dated)


def _notes(cover: Cover) -> list[Block]:
    return [Text("part", "Auditor's notes"), Text("paragraph", cover.notes.strip())] if cover.notes.strip() else []


def _glossary(blocks: Iterable[Block]) -> Blocks:
    """The terms that the blocks use."""
    text = " ".join(str(word) for block in blocks for word in _texts(block)).lower()
    terms = {metric_name(metric): meaning for metric, meaning in MEANINGS.items()} | TERMS
    used = sorted(item for item in terms.items() if re.search(rf"\b{item[0].lower()}s?\b", text))
    yield from (Text("section", "Glossary"), Listing("glossary", pd.DataFrame(used)))


def _texts(block: Block) -> Iterable[object]:
    match block:
        case Text(text=text) | Forest(title=text) | Plot(title=text) | Heat(title=text):
            return [text]
        case Bullets(items) | Notices(items):
            return items
        case Listing(shown=shown):
            return [block.caption, *shown.columns, *shown.to_numpy().ravel()]
        case SideBySide(charts):
            return [chart.title for chart in charts]
        case PageOne(summary=overview):
            return [overview.headline, overview.support, *overview.answers]
    return []


def _split_detail(blocks: Iterable[Block]) -> tuple[list[Block], list[Block]]:
    """The body and the detail. Both get every heading."""
    blocks = list(blocks)
    detail = [block for block in blocks if isinstance(block, Detail) or _depth(block) is not None]
    return [block for block in blocks if not isinstance(block, Detail)], detail


def _depth(block: Block) -> int | None:
    depths = {"part": 0, "appendix": 0, "signature": 0, "section": 1, "subsection": 2}
    return depths.get(block.kind) if isinstance(block, Text) else None


def _unfolded(blocks: Iterable[Block]) -> Blocks:
    for block in blocks:
        yield from _unfolded(block.blocks) if isinstance(block, Detail) else [block]


def _tidied(blocks: Iterable[Block]) -> list[Block]:
    """Without empty tables, a note that was made before, or a heading that has nothing under it."""
    seen: set[Text] = set()
    kept: list[Block] = []
    for block in _unfolded(blocks):
        if (isinstance(block, Listing) and block.shown.empty) or (isinstance(block, Bullets) and not block.items):
            continue
        if isinstance(block, Text) and block.kind in ("note", "warning"):
            if block in seen:
                continue
            seen.add(block)
        if (depth := _depth(block)) is not None:
            while kept and kept[-1] is not _SIGN_OFF and (last := _depth(kept[-1])) is not None and last >= depth:
                kept.pop()
        kept.append(block)
    return kept
