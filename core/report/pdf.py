"""The report's blocks, in order: the summary, each analysis's sections, and the record."""

from dataclasses import dataclass
from datetime import date

from ..analyses import registered
from ..analyses.base import Audited, Section
from ..errors import InputError, listing
from ..render.pdf import pdf
from ..results.blocks import Block, Blocks, Text
from .record import record
from .summary import summary

SECTIONS: dict[str, Section] = {
    key: own for analysis in registered().values() for key, own in analysis.sections.items()
}


@dataclass(frozen=True)
class Cover:
    """The keywords of `Audit.to_pdf`."""

    dated: date
    title: str = "Fairness audit"
    auditor: str = ""
    notes: str = ""
    sections: list[str] | None = None
    include_rows: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.dated, date):
            raise InputError(f"The report's date must be a datetime.date, not {self.dated!r}.")


def possible_sections(audit: Audited) -> list[str]:
    return [key for key, section in SECTIONS.items() if any(name.endswith(section.table) for name in audit.tables)]


def render(audit: Audited, cover: Cover) -> bytes:
    chosen = list(SECTIONS) if cover.sections is None else cover.sections
    if unknown := set(chosen) - set(SECTIONS):
        raise InputError(f"The report has no section {listing(unknown)}. Choose among {listing(SECTIONS, 20)}.")
    blocks: list[Block] = [summary(audit)]
    if cover.notes.strip():
        blocks += [Text("section", "Auditor's notes"), Text("paragraph", cover.notes.strip())]
    for key in possible_sections(audit):
        if key in chosen and (content := list(_said_once(SECTIONS[key].blocks(audit, cover.include_rows)))):
            blocks += [Text("section", SECTIONS[key].title), *content]
    return pdf([*blocks, *record(audit)], cover.title, cover.auditor, cover.dated)


def _said_once(blocks: Blocks) -> Blocks:
    """A section has a page's blocks for each attribute, and needs their notes only the first time."""
    said = set()
    for block in blocks:
        if not (isinstance(block, Text) and block.kind in ("note", "warning") and block in said):
            yield block
        said |= {block} if isinstance(block, Text) else set()
